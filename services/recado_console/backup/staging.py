"""A backup's rows in staging tables, and copying those that the database lacks into it.

All of it follows from the catalogue, so a new table needs no change here. Each `name` is staged as `backup_name`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import TopologicalSorter

from recado_console.backup.tables import DatabaseDump, check_columns, copy_rows, raise_sequences
from recado_core.db.connection import Connection, scalar

# References that are not foreign keys, for speed, by how their columns' names end.
_IMPLIED_REFERENCES = {"chat_id": "chat", "sender_id": "chat", "import_id": "import_run", "message_id": "message"}
_COLUMN_NAMES = """ARRAY(
    SELECT quote_ident(attname) FROM unnest({numbers}) WITH ORDINALITY AS listed (number, place)
    JOIN pg_attribute ON (attrelid, attnum) = ({table}, number) ORDER BY place
)"""
_FOREIGN_KEYS = f"""
    SELECT confrelid::regclass::text AS parent, {_COLUMN_NAMES.format(numbers="conkey", table="conrelid")} AS columns,
        {_COLUMN_NAMES.format(numbers="confkey", table="confrelid")} AS parent_columns
    FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'f'
"""
_UNIQUE_KEYS = f"""
    SELECT {_COLUMN_NAMES.format(numbers="indkey::int2[]", table="indrelid")} FROM pg_index
    WHERE indrelid = %s::regclass AND indisunique AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indexrelid
"""


@dataclass(frozen=True)
class ForeignKey:
    parent: str
    columns: list[str]
    parent_columns: list[str]


@dataclass(frozen=True)
class StagedTable:
    """Names are the catalogue's own, quoted where SQL needs that."""

    name: str
    columns: list[str]
    nullable: set[str]
    sequence: str | None  # of its column `id`, if each installation numbers its rows by itself
    key: list[str]  # the columns that tell the same row in any installation
    foreign_keys: Sequence[ForeignKey]

    @property
    def is_same_row(self) -> str:
        """The condition that pairs the rows named `today` and `backup`."""
        tests = (f"today.{it} {'IS NOT DISTINCT FROM' if it in self.nullable else '='} backup.{it}" for it in self.key)
        return " AND ".join(tests)

    def references_to(self, parent: str) -> set[str]:
        """Its columns that hold a number of that table's rows."""
        declared = {it.columns[0] for it in self.foreign_keys if (it.parent, it.parent_columns) == (parent, ["id"])}
        endings = tuple(ending for ending, table in _IMPLIED_REFERENCES.items() if table == parent)
        return declared | {column for column in self.columns if column.endswith(endings)}


@contextmanager
def staged(connection: Connection, dump: DatabaseDump) -> Iterator[dict[str, StagedTable]]:
    """Open a transaction with a dump in staging tables. Yields them, each after those that it refers to."""
    with connection.transaction():
        connection.execute("SET LOCAL search_path = public, staging")
        yield _stage(connection, dump)
        names = scalar(
            connection, "SELECT string_agg(quote_ident(tablename), ', ') FROM pg_tables WHERE schemaname = 'staging'"
        )
        connection.execute(f"DROP TABLE {names}")


def _stage(connection: Connection, dump: DatabaseDump) -> dict[str, StagedTable]:
    check_columns(connection, dump)
    tables = {}
    for qualified, columns in dump.columns.items():
        table = _describe(connection, qualified, columns)
        tables[table.name] = table
        empty = f"SELECT {', '.join(table.columns)} FROM {table.name} LIMIT 0"
        connection.execute(f"CREATE UNLOGGED TABLE staging.backup_{table.name} AS {empty}")
        copy_rows(connection, dump, qualified, into=f"backup_{table.name}")
        connection.execute(f"ANALYZE backup_{table.name}")
    raise_sequences(connection, dump)
    parents = {
        name: [parent for parent in tables if parent != name and name != "chat" and _refers(table, parent)]
        for name, table in tables.items()
    }
    return {name: tables[name] for name in TopologicalSorter(parents).static_order()}


def _refers(table: StagedTable, parent: str) -> bool:
    return bool(table.references_to(parent)) or any(key.parent == parent for key in table.foreign_keys)


def _describe(connection: Connection, qualified: str, dumped: list[str]) -> StagedTable:
    name = scalar(connection, "SELECT %s::regclass::text", [qualified])
    attributes = connection.execute(
        """SELECT quote_ident(attname) AS name, attnotnull, pg_get_serial_sequence(%s, attname) AS sequence
           FROM pg_attribute WHERE attrelid = %s::regclass AND attname = ANY (%s) ORDER BY attnum""",
        [name, name, dumped],
    ).fetchall()
    columns = [it.name for it in attributes]
    sequence = next((it.sequence for it in attributes if it.name == "id"), None)
    portable = set(columns) - ({"id"} if sequence else set())
    keys = (key for (key,) in connection.execute(_UNIQUE_KEYS, [name]) if set(key) <= portable)
    return StagedTable(
        name,
        columns,
        {it.name for it in attributes if not it.attnotnull},
        sequence,
        next(keys, sorted(portable)),
        [ForeignKey(*row) for row in connection.execute(_FOREIGN_KEYS, [name])],
    )


def match_rows(connection: Connection, table: StagedTable, query: str = "") -> None:
    """Create `match_name (old, new)`: the backup's rows that the database has too, by their numbers in each."""
    query = (
        query
        or f"""SELECT backup.id, min(today.id) FROM backup_{table.name} backup
        JOIN {table.name} today ON {table.is_same_row} GROUP BY 1"""
    )
    connection.execute(f"CREATE UNLOGGED TABLE staging.match_{table.name} (old, new) AS {query}")
    connection.execute(f"ANALYZE match_{table.name}")


def renumber(connection: Connection, table: StagedTable, tables: Mapping[str, StagedTable]) -> None:
    """Give matched rows today's numbers, and the rest their own where those are free. References follow."""
    connection.execute(
        f"""CREATE UNLOGGED TABLE staging.number_{table.name} AS
            SELECT backup.id AS old,
                coalesce(new, CASE WHEN today.id IS NULL THEN backup.id END, nextval('{table.sequence}')) AS new
            FROM backup_{table.name} backup LEFT JOIN match_{table.name} ON old = backup.id
            LEFT JOIN {table.name} today ON today.id = backup.id ORDER BY backup.id"""
    )
    connection.execute(f"CREATE INDEX ON number_{table.name} (old); ANALYZE number_{table.name}")
    references = [(it.name, column) for it in tables.values() for column in it.references_to(table.name)]
    for name, column in [(table.name, "id"), *references]:
        connection.execute(
            f"""UPDATE backup_{name} backup
                SET {column} = (SELECT new FROM number_{table.name} WHERE old = backup.{column})
                WHERE {column} IS NOT NULL
                    AND NOT EXISTS (SELECT FROM number_{table.name} WHERE old = backup.{column} AND new = old)"""
        )


def overwrite(connection: Connection, table: StagedTable, condition: str, returning: str = "true") -> list[object]:
    """Replace today's rows with their copies in the backup, where the condition on `today` and `backup` holds."""
    columns = [column for column in table.columns if column not in ("id", "import_id")]
    is_same = "today.id = backup.id" if table.sequence else table.is_same_row
    rows = connection.execute(
        f"""UPDATE {table.name} today SET ({", ".join(columns)}) = ROW({", ".join(f"backup.{it}" for it in columns)})
            FROM backup_{table.name} backup WHERE {is_same} AND ({condition}) RETURNING {returning}"""
    )
    return [row[0] for row in rows]


def insert_missing(connection: Connection, table: StagedTable) -> int:
    """Add the backup's rows that the database lacks, but for those whose parent is gone. Returns how many."""
    is_same = "today.id = backup.id" if table.sequence else table.is_same_row
    conditions = [f"NOT EXISTS (SELECT FROM {table.name} today WHERE {is_same})"]
    for key in table.foreign_keys:
        own, theirs = ", ".join(f"backup.{it}" for it in key.columns), ", ".join(key.parent_columns)
        exists = f"EXISTS (SELECT FROM {key.parent} WHERE ({theirs}) = ({own}))"
        if key.parent != table.name:
            conditions.append(f"(ROW({own}) IS NULL OR {exists})" if table.nullable & set(key.columns) else exists)
    columns = ", ".join(table.columns)
    return connection.execute(
        f"""INSERT INTO {table.name} ({columns}) OVERRIDING SYSTEM VALUE
            SELECT {columns} FROM backup_{table.name} backup WHERE {" AND ".join(conditions)}
            {"ORDER BY id" if table.sequence else ""} ON CONFLICT DO NOTHING"""
    ).rowcount
