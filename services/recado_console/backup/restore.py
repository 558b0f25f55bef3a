"""Restoring a backup: checked whole, then merged into the archive in one transaction."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo
from pydantic import BaseModel, ValidationError

from recado_console.backup.create import FORMAT, MANIFEST, MEDIA, TABLES, BackupManifest, BackupVersions
from recado_console.backup.merging import merge_backup
from recado_console.backup.staging import staged
from recado_console.backup.tables import DatabaseDump, dump_of, load_dump
from recado_core import archive
from recado_core.archive import files
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db import schema
from recado_core.db.connection import Connection, connect, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import format_phone
from recado_core.jobs import queue
from recado_core.storage.disk_space import check_room
from recado_core.storage.paths import file_path, scaled_image_path
from recado_core.storage.zips import CHUNK, chunks_of, is_intact, open_zip
from recado_core.text.formatting import format_time

_MEDIA_NAME = re.compile(rf"{MEDIA}(?P<name>(?P<hash>[0-9a-f]{{64}})(?P<scaled>\.jpg)?)")
_ROOM_PER_ROW_BYTE = 4  # rows, their staged copies, their indexes, and the write-ahead log


class RestoreReport(BaseModel):
    sentences: list[str]


def restore(path: Path, settings: Settings) -> RestoreReport:
    if not is_intact(path):
        raise _not_a_backup()
    media = settings.folder("media")
    media.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        source = stack.enter_context(open_zip(path, any_size=True))
        manifest = _read_manifest(source)
        connection = stack.enter_context(connect(settings.database_url))
        if not scalar(connection, "SELECT pg_try_advisory_lock(hashtext('restore'))"):
            raise Refusal(_("A backup, an export or another restore is running. Restore when it has ended."), 409)
        unpacked = Path(stack.enter_context(TemporaryDirectory(dir=media, suffix=".restoring")))
        _unpack_media(source, unpacked, settings)
        dump = DatabaseDump(manifest.columns, manifest.sequences, lambda table: chunks_of(source.open(TABLES + table)))
        try:
            if manifest.schema_version < max(schema.migrations()):
                dump = stack.enter_context(_upgraded(dump, manifest.schema_version, connection, settings))
            sentences = _load(connection, dump, manifest, unpacked, settings)
        except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.SyntaxError):
            raise _not_a_backup() from None
    return RestoreReport(sentences=sentences)


def _not_a_backup() -> Refusal:
    return Refusal(_("This file is not a Recado backup, or it is damaged or cut short. Nothing was changed."))


def _read_manifest(source: zipfile.ZipFile) -> BackupManifest:
    try:
        with source.open(MANIFEST) as file:
            text = file.read(CHUNK)
        versions, known = BackupVersions.model_validate_json(text), schema.migrations()
        if versions.format > FORMAT or versions.schema_version > max(known):
            sentence = _(
                "This backup was made by a newer Recado (schema {theirs}; this one knows {ours}). "
                "Upgrade Recado, then restore it. Nothing was changed."
            )
            raise Refusal(sentence.format(theirs=versions.schema_version, ours=max(known)))
        manifest = BackupManifest.model_validate_json(text)
        for table in manifest.columns:
            source.getinfo(TABLES + table)
    except (KeyError, ValidationError):
        raise _not_a_backup() from None
    if manifest.schema_version not in known:
        raise _not_a_backup()
    return manifest


def _unpack_media(source: zipfile.ZipFile, folder: Path, settings: Settings) -> None:
    sizes = (it.file_size * (_ROOM_PER_ROW_BYTE if it.filename.startswith(TABLES) else 1) for it in source.infolist())
    check_room(folder, sum(sizes), settings.min_free_mb)
    for entry in source.infolist():
        if named := _MEDIA_NAME.fullmatch(entry.filename):
            with source.open(entry) as packed, (folder / named["name"]).open("w+b") as file:
                shutil.copyfileobj(packed, file, CHUNK)
                file.seek(0)
                is_sound = named["scaled"] or hashlib.file_digest(file, "sha256").hexdigest() == named["hash"]
            if not is_sound:  # it had rotted before the backup was made: its message must not cost all the others
                (folder / named["name"]).unlink()


@contextmanager
def _upgraded(dump: DatabaseDump, version: int, connection: Connection, settings: Settings) -> Iterator[DatabaseDump]:
    """Load an older backup under its own schema in a scratch database, and take that through the migrations."""
    name = f"{connection.info.dbname}_restoring"
    drop = sql.SQL("DROP DATABASE IF EXISTS {}").format(sql.Identifier(name))
    connection.execute(drop)
    connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    try:
        connection.execute(sql.SQL("REVOKE ALL ON DATABASE {} FROM PUBLIC").format(sql.Identifier(name)))
        with connect(make_conninfo(settings.database_url, dbname=name)) as scratch:
            schema.migrate_tables(scratch, version)
            with scratch.transaction():
                load_dump(scratch, dump)
            schema.migrate(scratch)
            yield dump_of(scratch)
    finally:
        connection.execute(drop)


def _load(
    connection: Connection, dump: DatabaseDump, manifest: BackupManifest, media: Path, settings: Settings
) -> list[str]:
    with staged(connection, dump) as tables, archive.writing(connection):
        if queue.is_owner_job_running(connection):
            raise Refusal(_("Recado is importing or erasing a chat. Restore when that has ended."), 409)
        paired = scalar(connection, "SELECT account_phone FROM bridge")
        account = scalar(connection, "SELECT account_phone FROM backup_bridge")
        added = merge_backup(connection, tables)
        _record_gap(connection, manifest.taken_at)
        missing = _place_media(connection, media, settings)
        (counts,) = connection.execute(
            """SELECT coalesce(sum(message_count), 0) AS messages, count(*) FILTER (WHERE message_count > 0) AS chats,
                   (SELECT count(*) FROM file WHERE on_disk) AS files FROM chat"""
        )
        time = format_time(manifest.taken_at, load_preferences(connection).zone)
    sentences = [
        _("Restored the backup of {time}. Messages: {messages}. Chats: {chats}. Files: {files}.").format(
            time=time, **counts._asdict()
        ),
        _("Messages that it added: {count}. Those that were already here were kept.").format(count=added),
        _("Whoever was blocked, hidden or forgotten since stays so. Drafts that were waiting were cancelled."),
    ]
    if missing:
        sentences.append(_("Files that the backup lacks: {count}. Their messages were restored.").format(count=missing))
    if account and paired and account != paired:
        sentence = _("The backup is of {theirs}, but this server is paired with {ours}, whose messages will join it.")
        sentences.append(sentence.format(theirs=format_phone(account), ours=format_phone(paired)))
    return sentences


def _record_gap(connection: Connection, since: datetime) -> None:
    """Record the time between a backup and this newer server's first messages, so that reads do not call it quiet."""
    connection.execute(
        """INSERT INTO outage SELECT %(since)s, until, 'restored'
           FROM (SELECT coalesce(min(started_at), now()) AS until FROM lane_position) first_heard
           WHERE until - %(since)s > interval '10 minutes' AND (SELECT min(at) FROM migration) > %(since)s
           ON CONFLICT DO NOTHING""",
        {"since": since},
    )


def _place_media(connection: Connection, unpacked: Path, settings: Settings) -> int:
    """Move in the backup's files that the archive refers to. Returns how many of them are nowhere to be found."""
    present: list[bytes] = []
    missing: list[bytes] = []
    for file in connection.execute("SELECT sha256 FROM backup_file JOIN file USING (sha256) WHERE backup_file.on_disk"):
        for path in (file_path(settings, file.sha256), scaled_image_path(settings, file.sha256)):
            if (unpacked / path.name).exists():
                (unpacked / path.name).replace(path)
        (present if file_path(settings, file.sha256).exists() else missing).append(file.sha256)
    connection.execute("UPDATE file SET on_disk = true WHERE sha256 = ANY (%s) AND NOT on_disk", [present])
    files.mark_missing(connection, missing)
    return len(missing)
