"""Finding the SQLite databases in an upload, and opening copies of them."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from recado_core.api.imports import SQLITE_MAGIC
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.storage.foreign_sqlite import open_foreign
from recado_worker.importers.batch import ImportContext
from recado_worker.importers.bundle import Bundle, folder_of

_MAX_DATABASES = 20


def find_databases(bundle: Bundle) -> list[str]:
    """The SQLite files in the upload's top folder. Any deeper are attachments."""
    named = (path for path in bundle.sizes if path.endswith((".db", ".sqlite", ".sqlite3")) or len(bundle.sizes) == 1)
    tried = sorted(named, key=lambda path: path.count("/"))[:_MAX_DATABASES]
    found = [path for path in tried if bundle.head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC]
    return [path for path in found if folder_of(path) == folder_of(found[0])]


@contextmanager
def open_databases(context: ImportContext, paths: Sequence[str], scratch: Path) -> Iterator[list[sqlite3.Connection]]:
    """Damage is a refusal, also when it shows only as rows are read."""
    try:
        with ExitStack() as stack:
            databases = []
            for number, path in enumerate(paths):
                for ending in ("", "-wal"):
                    if path + ending in context.bundle.sizes:
                        context.bundle.copy(path + ending, scratch / f"{number}{ending}")
                databases.append(stack.enter_context(closing(open_foreign(scratch / str(number)))))
            yield databases
    except sqlite3.DatabaseError:
        sentence = _(
            "The database is damaged, or was copied while in use. Stop the program that writes it, and import its "
            "folder again. Messages imported before the damage: {count}."
        )
        raise Refusal(sentence.format(count=context.counts["added"])) from None
