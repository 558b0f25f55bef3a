"""The archives that the reading benchmark asks: the corpus in Postgres, and the same lines in SQLite.

Set BENCH_DATA to a folder to keep them between runs. They are made anew each day, or if schema or corpus change.
"""

import hashlib
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from recado_core import archive
from recado_core.config.stored_preferences import choose_preferences
from recado_core.db import schema
from recado_core.db.connection import connect, scalar
from recado_core.people import tokens
from recado_core.render.lines import format_content, load_lines
from recado_core.search import terms
from recado_core.text.words import words_of
from recado_launcher.embedded_servers import Postgres
from tests.bench import corpus
from tests.support.servers import AGENT_TOKEN, PASSWORD
from tests.support.waiting import wait_for

_BATCH = 5000
# Its ids rise with time, which lets FTS5 stop at the newest hits.
_SQLITE_SCHEMA = """
    CREATE TABLE message (id INTEGER PRIMARY KEY, number INTEGER, at INTEGER, author TEXT, content TEXT, words TEXT);
    CREATE VIRTUAL TABLE message_words USING fts5(words, content=message, content_rowid=id);
"""


@dataclass(frozen=True)
class Dataset:
    size: int
    postgres: Postgres
    sqlite: Path

    def url(self, service=None):
        return self.postgres.url(schema.role_of(service) if service else "postgres", PASSWORD, f"corpus{self.size}")


@contextmanager
def datasets(sizes):
    with tempfile.TemporaryDirectory(prefix="recado-bench-") as temporary:
        Path(temporary).chmod(0o711)
        folder = _folder_in(Path(os.environ.get("BENCH_DATA", temporary)).absolute())
        postgres = Postgres.prepare(folder / "postgres", Path(temporary), PASSWORD)
        with subprocess.Popen([*postgres.command, "--fsync=off"], **postgres.process_options()) as process:
            try:
                with wait_for(lambda: _try_connecting(postgres), "Postgres") as admin:
                    schema.create_roles(admin, dict.fromkeys(schema.SEARCH_PATHS, PASSWORD))
                    made = [Dataset(size, postgres, folder / f"corpus{size}.db") for size in sizes]
                    for dataset in made:
                        if not dataset.sqlite.exists():
                            _load(admin, dataset)
                yield made
            finally:
                process.send_signal(signal.SIGINT)


def _folder_in(parent):
    sources = [Path(module.__file__).read_bytes() for module in (corpus, terms)] + [_SQLITE_SCHEMA.encode()]
    today = datetime.now(UTC).date().isoformat().encode()
    digest = hashlib.sha256(b"".join([today, *sources, *schema.migrations().values()])).hexdigest()
    folder = parent / f"reading-{digest[:12]}"
    for stale in set(parent.glob(f"reading-{'[0-9a-f]' * 12}")) - {folder}:
        shutil.rmtree(stale)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _try_connecting(postgres):
    with suppress(psycopg.OperationalError):
        return connect(postgres.url("postgres", PASSWORD, "postgres"))


def _load(admin, dataset):
    """Through the archive's own writer."""
    print(f"Loading {dataset.size:,} messages…", flush=True)
    admin.execute(f"DROP DATABASE IF EXISTS corpus{dataset.size}")
    admin.execute(f"CREATE DATABASE corpus{dataset.size}")
    with connect(dataset.url()) as owner, connect(dataset.url("ingest")) as ingest:
        schema.migrate(owner)
        tokens.set_main_token(owner, AGENT_TOKEN)
        choose_preferences(owner, {"locale": "en", "transcribe_days": 0})
        events = corpus.events(dataset.size)
        while batch := list(itertools.islice(events, _BATCH)):
            with archive.writing(ingest):
                archive.store(ingest, batch)
        owner.execute("VACUUM ANALYZE")
        _copy_to_sqlite(owner, dataset.sqlite)


def _copy_to_sqlite(connection, path):
    """With each line's author and content ready to print, which spares the rivals all joins."""
    draft = path.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as rival:
        rival.executescript(_SQLITE_SCHEMA)
        for start in range(1, scalar(connection, "SELECT max(id) FROM message") + 1, _BATCH):
            lines = load_lines(connection, range(start, start + _BATCH))
            rival.executemany("INSERT INTO message VALUES (?, ?, ?, ?, ?, ?)", sorted(map(_row_of, lines)))
        rival.executescript(
            """INSERT INTO message_words (message_words) VALUES ('rebuild');
               INSERT INTO message_words (message_words) VALUES ('optimize'); ANALYZE"""
        )
    draft.rename(path)


def _row_of(line):
    author = f"{line.sender} → {line.chat.label}" if line.from_me or line.chat.is_group else line.sender
    words = " ".join(words_of(f"{line.text} {line.file_name}"))
    at = int(line.at.timestamp())
    return at << 24 | line.number, line.number, at, author, format_content(line), f" {words} "
