"""Recovers entries from a damaged lane, and from the rescue file of a session that could not write to its lane."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from recado_gateway.local_db import delete_database, is_damaged, storage_errors
from recado_gateway.spool.lanes import SpoolEntry, SpoolLane

_PAGE_BYTES = 4096
_PAGE_COUNT = slice(28, 32)  # in SQLite's header; 0 makes it go by the file's size
_PROBES = 10_000  # entry numbers tried beyond the readable ones, when damage hides an end of the lane

log = logging.getLogger(__name__)


def set_aside_if_damaged(path: Path) -> None:
    """Rename a damaged lane to `NAME.damaged`, so that a new one takes its place."""
    if is_damaged(path):
        log.warning("%s is damaged. Its readable entries move to a new file.", path)
        with storage_errors(path):
            for suffix in ("-wal", ""):
                with suppress(FileNotFoundError):
                    Path(f"{path}{suffix}").rename(f"{path}.damaged{suffix}")
        delete_database(path)


def salvage(path: Path, sound: SpoolLane, keep: Callable[[SpoolEntry], None]) -> bool:
    """Pass each readable entry to `keep`, and return whether that was all of them. `sound` is any undamaged lane."""
    with storage_errors(path):
        if not _has_schema(path):
            # Every lane has the same first page. VACUUM INTO copies it without our opening the file, which would
            # drop SQLite's locks on it.
            template = path.with_name("template.db")
            template.unlink(missing_ok=True)
            sound.run("VACUUM INTO ?", (str(template),))
            page = bytearray(template.read_bytes()[:_PAGE_BYTES])
            template.unlink()
            page[_PAGE_COUNT] = bytes(4)
            with path.open("r+b") as file:
                file.write(page)
        with closing(_open(path)) as database:
            ascending, is_whole = _numbers(database, "ASC")
            numbers = ascending if is_whole else _candidates(ascending, _numbers(database, "DESC")[0])
            for number in numbers:
                try:
                    rows = database.execute("SELECT * FROM entry WHERE number = ?", (number,)).fetchall()
                except sqlite3.DatabaseError:
                    is_whole = False
                    continue
                for entry in map(SpoolEntry._make, rows):
                    if isinstance(entry.payload, bytes) and None not in entry:
                        keep(entry)
                    else:
                        is_whole = False
            return is_whole


def _open(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    with suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA writable_schema = ON")  # or it refuses a file that is shorter than its header says
    return database


def _has_schema(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError), closing(_open(path)) as database:
        return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'entry'").fetchall())
    return False


def _numbers(database: sqlite3.Connection, order: str) -> tuple[list[int], bool]:
    """Return the entry numbers up to the first damage, and whether there was none."""
    numbers = []
    try:
        for (number,) in database.execute(f"SELECT number FROM entry ORDER BY number {order}"):
            numbers.append(number)
    except sqlite3.DatabaseError:
        return numbers, False
    return numbers, True


def _candidates(ascending: list[int], descending: list[int]) -> list[int]:
    """Add the numbers that may lie between the two readable ends."""
    after = range(ascending[-1], ascending[-1] + _PROBES) if ascending else ()
    before = range(descending[-1] - _PROBES, descending[-1]) if descending else ()
    return sorted({*ascending, *after, *before, *descending})
