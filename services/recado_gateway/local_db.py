"""SQLite files that keep nothing of what is deleted from them, and are started afresh when found damaged."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

BUSY_SECONDS = 30  # how long one process waits for the other's write

# Files are repaired only as the gateway starts, when nothing has them open. Setting this makes it start again.
damage_found = threading.Event()

log = logging.getLogger(__name__)


class StorageError(Exception):
    """One of the gateway's files cannot be read or written."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path
        self.name = "/".join(path.parts[-3 if path.parent.name == "spool" else -2 :])  # within the data folder


class LocalDatabase:
    """A connection for any thread. A write outlives its process at once, and a power cut after `flush`."""

    def __init__(self, path: Path, schema: str) -> None:
        self.path = path
        self._lock = threading.Lock()
        with storage_errors(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._connection.executescript(
                f"""PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                    PRAGMA secure_delete = ON; PRAGMA cache_size = 64; {schema}"""
            )

    def run(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock, storage_errors(self.path):
            return self._connection.execute(statement, values).fetchall()

    def erase(self, deletion: str, values: Sequence[object] = ()) -> None:
        """Delete rows, and their earlier copies in the write-ahead log."""
        self.run(deletion, values)
        self.run("PRAGMA wal_checkpoint(PASSIVE)")  # does the slow part without holding up a writer
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def flush(self) -> None:
        with storage_errors(self.path), Path(f"{self.path}-wal").open("rb") as wal:
            os.fsync(wal)


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Turn any failure of this file into a `StorageError`. One that a new start would repair asks for it."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if is_corruption(error) or isinstance(error, FileNotFoundError):
            damage_found.set()
        raise StorageError(path) from error


def is_corruption(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_damaged(path: Path) -> bool:
    """Check every page and index of a database, if there is one."""
    if not path.exists():
        return False
    with storage_errors(path), closing(sqlite3.connect(path, BUSY_SECONDS)) as database:
        database.text_factory = bytes
        try:
            return database.execute("PRAGMA integrity_check(1)").fetchall() != [(b"ok",)]
        except UnicodeDecodeError:  # the error's text quotes a damaged schema
            return True
        except sqlite3.Error as error:
            # SQLITE_ERROR is how it calls a header of an "unsupported file format".
            if is_corruption(error) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                return True
            raise


def discard_if_damaged(path: Path) -> Path:
    """Delete a damaged database whose content can be done without. Returns the path, to open."""
    if is_damaged(path):
        log.warning("%s was damaged, and starts empty.", path)
        delete_database(path)
    return path


def delete_database(path: Path) -> None:
    with storage_errors(path):
        for suffix in ("-wal", "-shm", "-journal", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
