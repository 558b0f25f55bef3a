"""The backup file: a zip of a manifest, each table's rows and the media."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field

from recado_console.backup.tables import dump_of
from recado_core.config.settings import Settings
from recado_core.db import schema
from recado_core.db.connection import Connection, connect, scalar
from recado_core.storage.atomic_write import atomic_write
from recado_core.storage.paths import file_path, scaled_image_path, upgrade_copy_path
from recado_core.storage.zips import Member, chunks_of, stream_zip

FORMAT = 1
MANIFEST, TABLES, MEDIA = "recado-backup.json", "tables/", "media/"


class BackupVersions(BaseModel):
    """The manifest's fields that every release writes, so that any other can tell which made it."""

    format: int
    schema_version: int


class BackupManifest(BackupVersions):
    taken_at: AwareDatetime
    columns: dict[str, list[str]]
    sequences: dict[str, Annotated[int, Field(ge=0, lt=2**62)]]


@contextmanager
def snapshot(settings: Settings) -> Iterator[Connection]:
    """Yield a connection that sees one moment. It is not pooled, since a slow download may keep it for long."""
    with connect(settings.database_url) as connection:
        # A restore moves files in before it commits, and one heavy job at a time is enough.
        connection.execute("SELECT pg_advisory_lock_shared(hashtext('restore'))")
        with connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield connection


def stream_backup(settings: Settings) -> Generator[bytes]:
    with snapshot(settings) as connection, closing(_members(connection, settings)) as members:
        yield from stream_zip(members)


def save_before_upgrade(connection: Connection, settings: Settings) -> Path | None:
    """Back up the database, without media, if migrations are about to change it. Returns the file."""
    has_schema = scalar(connection, "SELECT to_regclass('migration')")
    if not has_schema or scalar(connection, "SELECT max(version) FROM migration") >= max(schema.migrations()):
        return None
    path = upgrade_copy_path(settings)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with connection.transaction(), atomic_write(path) as file:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        with closing(_tables(connection)) as members:
            file.writelines(stream_zip(members))
    return path


def count_unfetched(connection: Connection) -> int:
    """How many messages have a file that is not on this server, and so in no backup."""
    count: int = scalar(connection, "SELECT count(*) FROM media WHERE NOT on_disk")
    return count


def file_member(name: str, path: Path) -> Iterator[Member]:
    """Yield a file as a zip member, or nothing if its message was deleted since the snapshot was taken."""
    with suppress(FileNotFoundError):
        yield Member(name, chunks_of(path.open("rb")), compress=False)


def _tables(connection: Connection) -> Generator[Member]:
    dump = dump_of(connection)
    manifest = BackupManifest(
        format=FORMAT,
        schema_version=scalar(connection, "SELECT max(version) FROM migration"),
        taken_at=scalar(connection, "SELECT now()"),
        columns=dict(dump.columns),
        sequences=dict(dump.sequences),
    )
    yield Member(MANIFEST, [manifest.model_dump_json(indent=2).encode()])
    for table in dump.columns:
        with closing(dump.rows_of(table)) as rows:  # an unfinished COPY would keep the connection from closing
            yield Member(TABLES + table, rows)


def _members(connection: Connection, settings: Settings) -> Generator[Member]:
    yield from _tables(connection)
    with connection.cursor("files") as files:
        for file in files.execute("SELECT sha256 FROM file WHERE on_disk ORDER BY sha256"):
            for path in (file_path(settings, file.sha256), scaled_image_path(settings, file.sha256)):
                yield from file_member(MEDIA + path.name, path)
