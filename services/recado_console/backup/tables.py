"""A database's rows and sequences, out and in. Tables are found in the catalogue, so new ones need no change here."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from psycopg import errors, sql
from tenacity import retry, retry_if_exception_type, stop_after_delay

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.tokens import MAIN_TOKEN
from recado_core.storage.zips import CHUNK

# These belong to an installation and not to its archive: a backup leaves them out, and a restore leaves them be.
# Keep the name of one that is dropped or renamed, since older backups are loaded under their own schema.
LEFT_ALONE = (
    "migration",
    "lane_position",
    "job",
    "speech_engine",
    "sign_in",
    "alert",
    "preview",
    "look_up",
    "automatic_reply",
    "webhook",
    "oauth_request",
    "oauth_grant",
    "oauth_access",
)
_LOCK_SECONDS = 60
_SECRET_COLUMNS = {("preference", "pinned")}  # it comes from the environment
_ROWS = {"token": sql.SQL("name <> {}").format(MAIN_TOKEN)}


@dataclass(frozen=True)
class DatabaseDump:
    """A database's rows and sequences. Each table and sequence is named `schema.name`."""

    columns: Mapping[str, list[str]]
    sequences: Mapping[str, int]
    rows_of: Callable[[str], Generator[bytes]]  # in COPY's text format


def dump_of(connection: Connection) -> DatabaseDump:
    columns = _columns(connection)
    return DatabaseDump(columns, _sequences(connection), partial(_rows_of, connection, columns))


@retry(retry=retry_if_exception_type(errors.LockNotAvailable), stop=stop_after_delay(_LOCK_SECONDS), reraise=True)
def lock_all(connection: Connection) -> None:
    """Lock every table. Readers take them in any order, so it starts over before Postgres would see a deadlock."""
    with connection.transaction():
        connection.execute("SET LOCAL lock_timeout = '200ms'")
        connection.execute(sql.SQL("LOCK {}").format(_listed(_columns(connection))))
        connection.execute("SET LOCAL lock_timeout = 0")


def load_dump(connection: Connection, dump: DatabaseDump) -> None:
    """Replace the tables' rows, inside a transaction. Names must be the catalogue's, so nothing in a dump can run."""
    tables, sequences = _columns(connection), _sequences(connection)
    if {name: set(columns) for name, columns in dump.columns.items()} != {
        name: set(columns) for name, columns in tables.items()
    }:
        raise Refusal(_("The tables in this backup are not those of the version that it names. Nothing was changed."))
    # The rows hold what triggers would count again, and come in no order that foreign keys would allow.
    connection.execute("SET LOCAL session_replication_role = replica")
    # A table that one left alone refers to cannot be truncated. Such tables are small.
    referred = connection.execute(
        """SELECT DISTINCT target.relnamespace::regnamespace || '.' || target.relname AS name
           FROM pg_constraint JOIN pg_class source ON source.oid = conrelid
           JOIN pg_class target ON target.oid = confrelid
           WHERE source.relname = ANY (%s)""",
        [list(LEFT_ALONE)],
    )
    emptied = {row.name for row in referred} & tables.keys()
    for table in emptied:
        connection.execute(sql.SQL("DELETE FROM {}").format(_named(table)))
    connection.execute(sql.SQL("TRUNCATE {}").format(_listed(tables.keys() - emptied)))
    for table, columns in dump.columns.items():
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(_named(table), _listed(columns))
        with connection.cursor().copy(statement) as copy:
            for chunk in dump.rows_of(table):
                copy.write(chunk)
    for name, value in dump.sequences.items():
        if name in sequences and value > sequences[name]:  # numbers that an agent has seen are never used again
            connection.execute("SELECT setval(%s, %s)", [name, value])


def _columns(connection: Connection) -> dict[str, list[str]]:
    rows = connection.execute(
        """SELECT nspname AS schema, relname AS name, array_agg(attname::text ORDER BY attnum) AS columns
           FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
           JOIN pg_attribute ON attrelid = pg_class.oid
           WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema)' AND relname <> ALL (%s)
               AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
           GROUP BY 1, 2 ORDER BY 1, 2""",
        [list(LEFT_ALONE)],
    )
    return {
        f"{row.schema}.{row.name}": [column for column in row.columns if (row.name, column) not in _SECRET_COLUMNS]
        for row in rows
    }


def _sequences(connection: Connection) -> dict[str, int]:
    return dict(
        connection.execute("SELECT schemaname || '.' || sequencename, coalesce(last_value, 0) FROM pg_sequences")
    )


def _rows_of(connection: Connection, columns: Mapping[str, list[str]], table: str) -> Generator[bytes]:
    statement = sql.SQL("COPY (SELECT {} FROM {} WHERE {}) TO STDOUT").format(
        _listed(columns[table]), _named(table), _ROWS.get(table.partition(".")[2], sql.SQL("true"))
    )
    rows = bytearray()
    with connection.cursor().copy(statement) as copy:
        for row in copy:
            rows += row
            if len(rows) >= CHUNK:
                yield bytes(rows)
                rows.clear()
    yield bytes(rows)


def _named(name: str) -> sql.Identifier:
    return sql.Identifier(*name.split("."))


def _listed(names: Iterable[str]) -> sql.Composable:
    return sql.SQL(", ").join(map(_named, names))
