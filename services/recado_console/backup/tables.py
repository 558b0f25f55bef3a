"""A database's rows and sequences, out and in. Tables are found in the catalogue, so new ones need no change here."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from psycopg import sql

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
    "backlog_rate",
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


def load_dump(connection: Connection, dump: DatabaseDump) -> None:
    """Replace the rows of a scratch database, inside a transaction."""
    check_columns(connection, dump)
    connection.execute("SET LOCAL session_replication_role = replica")  # rows come in no order that foreign keys allow
    connection.execute(sql.SQL("TRUNCATE {} CASCADE").format(_listed(dump.columns)))
    for table in dump.columns:
        copy_rows(connection, dump, table, into=table)
    raise_sequences(connection, dump)


def check_columns(connection: Connection, dump: DatabaseDump) -> None:
    """Refuse a dump unless its names are the catalogue's own. Its rows travel as data, so nothing in it can run."""
    given, known = (
        {name: sorted(it) for name, it in tables.items()} for tables in (dump.columns, _columns(connection))
    )
    if given != known:
        raise Refusal(_("The tables in this backup are not those of the version that it names. Nothing was changed."))


def copy_rows(connection: Connection, dump: DatabaseDump, table: str, into: str) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(_named(into), _listed(dump.columns[table]))
    with connection.cursor().copy(statement) as copy:
        for chunk in dump.rows_of(table):
            copy.write(chunk)


def raise_sequences(connection: Connection, dump: DatabaseDump) -> None:
    """Move each sequence past the dump's, so that numbers that an agent has seen are never used again."""
    sequences = _sequences(connection)
    for name, value in dump.sequences.items():
        if name in sequences and value > sequences[name]:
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
