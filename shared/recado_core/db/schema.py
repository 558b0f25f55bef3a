"""Database roles, the numbered migrations of tables, and the current views, functions and grants."""

from collections.abc import Mapping
from importlib.resources import files

from psycopg import sql

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal

# Unqualified `message` and `chat` mean the first that the role's path finds: tables, or the agent's views of them.
SEARCH_PATHS = {
    "ingest": "public",
    "worker": "public",
    "mcp": "agent, public",
    "guard": "agent, public",
    "console": "public",
}
_FILES = files("recado_core.db")
_LAST_MIGRATION_WITH_DEFINITIONS = 8  # these also create views and functions, and need each other's


def role_of(service: str) -> str:
    return f"recado_{service}"


def migrations() -> dict[int, bytes]:
    """The migration scripts by number, in order."""
    return {int(name[:4]): script for name, script in _scripts("migrations").items()}


def definitions() -> list[bytes]:
    """The scripts that create the current views, functions, triggers and grants, in order."""
    return list(_scripts("sql").values())


def _scripts(folder: str) -> dict[str, bytes]:
    return dict(sorted((it.name, it.read_bytes()) for it in (_FILES / folder).iterdir() if it.name.endswith(".sql")))


def create_roles(admin: Connection, passwords: Mapping[str, str]) -> None:
    for service, path in SEARCH_PATHS.items():
        role = sql.Identifier(role_of(service))
        if not scalar(admin, "SELECT 1 FROM pg_roles WHERE rolname = %s", [role_of(service)]):
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN").format(role))
        admin.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(role, passwords[service]))
        admin.execute(sql.SQL("ALTER ROLE {} SET search_path = {}").format(role, sql.SQL(path)))
        # Statements take milliseconds, which compiling would multiply.
        admin.execute(sql.SQL("ALTER ROLE {} SET jit = off").format(role))
    # A restore migrates an older backup in a scratch database, and loads rows with triggers off.
    admin.execute("ALTER ROLE recado_console CREATEDB")
    admin.execute("GRANT SET ON PARAMETER session_replication_role TO recado_console")


def migrate(admin: Connection) -> None:
    """Apply the missing migrations and then all definitions, all or nothing. The database's owner may do it."""
    with admin.transaction():
        migrate_tables(admin, max(migrations()))
        for script in definitions():
            admin.execute(script)


def migrate_tables(admin: Connection, up_to: int) -> None:
    """Apply the missing migrations up to that number, leaving no views, triggers or grants."""
    known = migrations()
    with admin.transaction():
        admin.execute("SELECT pg_advisory_xact_lock(hashtext('migrations'))")
        admin.execute("CREATE TABLE IF NOT EXISTS migration (version int PRIMARY KEY, at timestamptz DEFAULT now())")
        applied = {row[0] for row in admin.execute("SELECT version FROM migration")}
        if unknown := applied - known.keys():
            raise Refusal(
                f"This data was written by a newer Recado (schema {max(unknown)}; this one knows {max(known)}). "
                "Upgrade Recado and start it again. Nothing was changed."
            )
        missing = {version: script for version, script in known.items() if version <= up_to and version not in applied}
        _apply(admin, {version: it for version, it in missing.items() if version <= _LAST_MIGRATION_WITH_DEFINITIONS})
        # Compose can run setup beside live services. It gives way, and tries again, before a reader would deadlock.
        admin.execute("SET LOCAL lock_timeout = '500ms'")
        admin.execute((_FILES / "drop_definitions.sql").read_bytes())
        admin.execute("SET LOCAL lock_timeout = 0")
        _apply(admin, {version: it for version, it in missing.items() if version > _LAST_MIGRATION_WITH_DEFINITIONS})


def _apply(admin: Connection, scripts: Mapping[int, bytes]) -> None:
    for version, script in scripts.items():
        admin.execute(script)
        admin.execute("INSERT INTO migration (version) VALUES (%s)", [version])
