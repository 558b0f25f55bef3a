"""Reading SQLite databases that other programs wrote, and that may be made to harm."""

import sqlite3
from collections import namedtuple
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MAX_VALUE_BYTES = 16 << 20
# A pass over a table takes under one step for each of its bytes. This stops a query that would compute for ever.
_STEPS_PER_BYTE, _STEPS_PER_CHECK = 50, 100_000


def open_foreign(copy: Path) -> sqlite3.Connection:
    """Open our own copy of a database, read-only and with limits. Past one, queries raise `sqlite3.DatabaseError`."""
    size = sum(path.stat().st_size for path in (copy, Path(f"{copy}-wal")) if path.exists())
    database = sqlite3.connect(f"{copy.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    _limit_steps(database, 100 + size * _STEPS_PER_BYTE // _STEPS_PER_CHECK)
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; PRAGMA query_only = ON")
    return database


def _limit_steps(database: sqlite3.Connection, most_checks: int) -> None:
    """Stop a statement that runs too long. The count starts anew with each, so any number of short ones may run."""
    checks = 0

    def start(_statement: str) -> None:
        nonlocal checks
        checks = 0

    def is_over() -> bool:
        nonlocal checks
        checks += 1
        return checks > most_checks

    database.set_trace_callback(start)
    database.set_progress_handler(is_over, _STEPS_PER_CHECK)


def columns_of(database: sqlite3.Connection, table: str) -> set[str]:
    """A table's stored columns. Views, virtual tables and generated columns are code, so they count as absent."""
    found = database.execute(
        """SELECT c.name FROM sqlite_master t, pragma_table_info(?1) c
           WHERE t.name = ?1 AND t.type = 'table' AND rootpage > 0""",
        [table],
    )
    return {name for (name,) in found}


def read_table(database: sqlite3.Connection, table: str, columns: str, *, in_order: bool = False) -> Iterator[Any]:
    """Yield named tuples of these columns, named in lower case and without a leading underscore.

    Versions differ, so a missing column is None, and a table without the first column is empty. `in_order` sorts by
    the first column, and leaves out rows where it is no integer.
    """
    names, present = columns.split(), columns_of(database, table)
    if names[0] not in present:
        return iter(())
    row: Any = namedtuple("row", [name.lstrip("_").lower() for name in names])  # type: ignore[misc]
    listed = ", ".join(name if name in present else "NULL" for name in names)
    order = f"WHERE typeof({names[0]}) = 'integer' ORDER BY 1" if in_order else ""
    return map(row._make, database.execute(f"SELECT {listed} FROM {table} {order}"))
