"""Importing a phone's backup: a preview, then its names, then its rows in batches, from where a last run stopped."""

import sqlite3
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

from recado_core.api.imports import ImportQuestion, JobReport
from recado_core.api.stream import BATCH_EVENTS
from recado_core.archive.files import DraftFile
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, scalar
from recado_core.events import Alias, Authored, ChatInfo, Contact, Event, Keep, Message
from recado_core.i18n import _
from recado_core.jobs.kinds import Priority
from recado_core.jobs.queue import owner_job
from recado_core.phone_backups.selection import INCREMENTS
from recado_core.storage.disk_space import check_room
from recado_core.text.formatting import format_number
from recado_core.vocabulary import stored as vocabulary
from recado_worker.importers.batch import BATCH_FILES, ImportContext, NeedsAnswer
from recado_worker.importers.bundle import Bundle
from recado_worker.importers.phone_backup.android import AndroidReader, is_android
from recado_worker.importers.phone_backup.android_legacy import LegacyAndroidReader, is_legacy_android
from recado_worker.importers.phone_backup.apple import AppleReader, is_apple
from recado_worker.importers.phone_backup.increments import Increments
from recado_worker.importers.phone_backup.media import MediaIndex
from recado_worker.importers.phone_backup.preview import describe_backup
from recado_worker.importers.phone_backup.reading import BackupReader
from recado_worker.importers.rows import ConvertedRow
from recado_worker.importers.storing import store_aliases, store_names, store_rows

_DATABASE_BYTES_PER_MESSAGE = 1500  # with indexes and embeddings

_Batch = tuple[list[ConvertedRow], dict[str, DraftFile], ExitStack]


def find_increments(bundle: Bundle) -> list[str]:
    """The upload's increments, oldest first."""
    found = (path for path in bundle.sizes if path.startswith(INCREMENTS) and path.endswith(".zip"))
    return sorted(found, key=lambda path: (len(path), path))


def is_phone_database(database: sqlite3.Connection) -> bool:
    return is_android(database) or is_legacy_android(database) or is_apple(database)


def import_phone_backup(
    context: ImportContext, databases: Sequence[sqlite3.Connection], yes: bool, preferences: Preferences, scratch: Path
) -> JobReport:
    connection, media = context.job.connection, MediaIndex(context.bundle)
    readers = _readers(context, databases, scratch)
    parts = [reader.contents() for reader in readers]
    names = [event for reader in readers for event in reader.names()]
    locked = len({event.jid for event in names if isinstance(event, ChatInfo) and event.locked})
    used = scalar(connection, "SELECT coalesce(sum(size), 0)::bigint FROM file WHERE on_disk")
    summary = describe_backup(parts, media, locked if readers[-1].knows_privacy else None, used, preferences)
    total, checkpoint = sum(part.rows for part in parts), owner_job(connection, context.job.lease.id).progress
    if not checkpoint:
        needed = max(media.size - used, 0) + total * _DATABASE_BYTES_PER_MESSAGE  # less, if they are here already
        check_room(context.job.settings.folder("media"), needed, context.job.settings.min_free_mb)
    if not yes:
        raise NeedsAnswer(ImportQuestion.to_confirm(f"{summary} {_('Import it?')}"))

    context.start(readers[-1].source)
    done = checkpoint.get("done", 0)
    context.counts.update(checkpoint.get("stored", {}))
    progress = {"summary": summary, "total": total}
    context.job.report(**progress, done=done, stored=context.counts)
    aliases = _UnusedAliases(alias for reader in readers for alias in reader.aliases())
    store_aliases(context, aliases.take(names))
    store_names(context, names)  # first, so that a locked chat is never seen

    corrections, left_out = vocabulary.load(connection).corrections(), Counter[str]()
    timers = {} if readers[-1].knows_privacy else _timers(connection)
    rows = islice(_rows(readers, media, left_out, None if preferences.keep_disappearing else timers), done, None)
    with closing(_batches(context, rows)) as batches:
        for batch, drafts, cleanup in batches:
            with cleanup:
                store_aliases(context, aliases.take(event for row in batch for event in row.all_events))
                with context.writing():
                    store_rows(context, batch, drafts, corrections, Priority.IDLE)
                    done += len(batch)
                    context.job.report(**progress, done=done, stored=context.counts)
    context.counts.update(left_out)
    if media.count or context.counts["added"]:
        context.notes.append(
            _("Transcribing and indexing go on in the background, newest first. The status says how long for.")
        )
    counts = {name: format_number(context.counts[name]) for name in ("added", "read")}
    headline = _("Imported {added} new messages, of {read} that the backup held.").format(**counts)
    return JobReport(sentences=[headline, *context.sentences()], counts=context.counts)


def _readers(context: ImportContext, databases: Sequence[sqlite3.Connection], scratch: Path) -> list[BackupReader]:
    """Return what there is to read, the newest first."""
    main = next(filter(is_phone_database, databases), None)
    if main and is_apple(main):
        return [AppleReader(main, databases)]
    copies = {path: scratch / f"increment-{number}" for number, path in enumerate(find_increments(context.bundle))}
    for path, copy in copies.items():
        context.bundle.copy(path, copy)
    own = context.job.connection.execute("SELECT address.jid FROM address JOIN chat ON id = chat_id WHERE is_self")
    increments = Increments(list(copies.values()), [row.jid for row in own])
    if not main:
        return [increments]
    return [
        increments,
        (LegacyAndroidReader if is_legacy_android(main) else AndroidReader)(main, databases, increments),
    ]


class _UnusedAliases:
    """Links between numbers and LIDs, each held until it matters: a phone knows those of every group's every member."""

    def __init__(self, aliases: Iterable[Alias]) -> None:
        self._waiting: dict[str, list[tuple[str, str]]] = {}
        for alias in aliases:
            for jid in (pair := (alias.phone, alias.lid)):
                self._waiting.setdefault(jid, []).append(pair)

    def take(self, events: Iterable[Event]) -> list[Alias]:
        """Return those that concern these events, and have not been taken yet."""
        if not self._waiting:
            return []
        jids: set[str | None] = set()
        for event in events:
            if isinstance(event, Contact | ChatInfo):
                jids.add(event.jid)
            elif isinstance(event, Authored):
                jids.update((event.chat, event.sender))
            if isinstance(event, Message) and (event.mentions or event.quote):
                jids.update(event.mentions or (), [event.quote.sender] if event.quote else ())
        pairs = {pair for jid in filter(None, jids) for pair in self._waiting.pop(jid, ())}
        return [Alias(phone=phone, lid=lid) for phone, lid in sorted(pairs)]


def _timers(connection: Connection) -> dict[str, Any]:
    """The timers for disappearing messages that WhatsApp has told us of, by address."""
    rows = connection.execute(
        """SELECT address.jid, timer, extract(epoch FROM timer_set_at)::bigint AS since
           FROM chat JOIN address ON chat_id = id WHERE timer > 0 AND timer_set_at > 'epoch'"""
    )
    return {row.jid: row for row in rows}


def _rows(
    readers: Sequence[BackupReader], media: MediaIndex, counts: Counter[str], timers: Mapping[str, Any] | None
) -> Iterator[ConvertedRow]:
    """Yield every row, with its file's path in the upload. Unless `timers` is None, what has disappeared is emptied."""
    for reader in readers:
        find_file = media.by_proof if isinstance(reader, Increments) else media.by_path
        for row in reader.rows(counts):
            if message := row.message:
                if (
                    timers
                    and (chat := timers.get(message.chat))
                    and message.at >= chat.since
                    and message.kind != "call"
                ):
                    message.expires_in = chat.timer
                if timers is not None and message.expires_in and _has_disappeared(message, row):
                    authored = message.model_dump(include={"chat", "sender", "from_me", "at", "id", "origin"})
                    row = ConvertedRow([Message(**authored, kind="disappeared")])
                    counts["withheld"] += 1
                elif message.kind == "view_once" or (len(row.events) > 1 and row.events[1].type == "revoke"):
                    row.path = ""
                    counts["withheld"] += 1
                elif message.attachment:
                    row.path = find_file(row)
                    counts["files_lacking"] += not row.path
                    if row.path:
                        row.transcript = None  # ours knows the owner's vocabulary
            yield row


def _has_disappeared(message: Message, row: ConvertedRow) -> bool:
    is_kept = any(isinstance(event, Keep) and event.is_kept for event in row.events)
    return message.at + message.expires_in <= time.time() and not is_kept and message.kind not in ("call", "notice")


def _batches(context: ImportContext, rows: Iterator[ConvertedRow]) -> Generator[_Batch]:
    """Yield batches with copies of their files. A thread makes the next while Postgres stores this one."""

    def prepare() -> _Batch:
        batch, paths = [], []
        for row in islice(rows, BATCH_EVENTS):
            batch.append(row)
            if row.path or row.transcript or (row.message and row.message.kind == "call"):  # these take longer
                paths.append(row.path)
                if len(paths) == BATCH_FILES:
                    break
        with ExitStack() as stack:
            return batch, stack.enter_context(context.drafts(filter(None, paths))), stack.pop_all()

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(prepare)
        try:
            while (ready := coming.result())[0]:
                coming = thread.submit(prepare)
                yield ready
        finally:
            if not coming.exception():
                coming.result()[2].close()
