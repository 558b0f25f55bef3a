"""Importing another bridge's databases. They keep WhatsApp's ids, so their rows merge with ours."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from recado_core import archive
from recado_core.api.imports import SQLITE_MAGIC, JobReport
from recado_core.archive import files
from recado_core.archive.attachments import VerifiedAttachment
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.errors import Refusal
from recado_core.events import Alias, Authored, Contact, Event
from recado_core.i18n import _
from recado_core.identifiers import is_group, lid_jid, parse_phone, phone_jid
from recado_core.vocabulary import stored as vocabulary
from recado_core.vocabulary.corrections import Corrections
from recado_worker.importers.batch import BATCH_FILES, BATCH_MESSAGES, ImportContext
from recado_worker.importers.bundle import Bundle, folder_of, nfc
from recado_worker.importers.other_bridges.rows import (
    BridgeDatabases,
    BridgeFormat,
    ConvertedRow,
    NotAChat,
    columns_of,
    person_of,
    select,
)
from recado_worker.importers.other_bridges.wacli import WACLI
from recado_worker.importers.other_bridges.whatsapp_mcp import WHATSAPP_MCP
from recado_worker.importers.other_bridges.whatsapp_reader import WHATSAPP_READER

_MAX_DATABASES = 20
_MAX_PHONE_DIGITS = 13  # LIDs are longer
_ALIASES_PER_BATCH = 25  # each may merge two chats


def find_databases(bundle: Bundle) -> list[str]:
    """The SQLite files in the upload's top folder. Any deeper are attachments."""
    named = (path for path in bundle.sizes if path.endswith((".db", ".sqlite", ".sqlite3")) or len(bundle.sizes) == 1)
    tried = sorted(named, key=lambda path: path.count("/"))[:_MAX_DATABASES]
    found = [path for path in tried if bundle.head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC]
    return [path for path in found if folder_of(path) == folder_of(found[0])]


def import_bridge(context: ImportContext, paths: Sequence[str], scratch: Path) -> JobReport:
    try:
        with ExitStack() as stack:
            databases = [
                stack.enter_context(closing(_open_copy(context.bundle, path, scratch / str(number))))
                for number, path in enumerate(paths)
            ]
            found = [
                (bridge, database)
                for database in databases
                for bridge in (WHATSAPP_READER, WHATSAPP_MCP, WACLI)
                if bridge.columns <= columns_of(database, bridge.table)
            ]
            if not found:
                raise Refusal(
                    _(
                        "This database is not the mensagens.db of whatsapp-reader, the messages.db of whatsapp-mcp or "
                        "a wacli.db. Give the folder that holds one, with its -wal file."
                    )
                )
            context.start(found[0][0].name)
            for bridge, database in found:
                _import(context, bridge, database, databases, folder_of(paths[0]))
    except sqlite3.DatabaseError:
        sentence = _(
            "The database is damaged, or was copied while in use. Stop the other bridge and import its folder again. "
            "Messages imported before the damage: {count}."
        )
        raise Refusal(sentence.format(count=context.counts["added"])) from None
    sentence = _("Imported {added} new messages, of {read} that {bridge} held.")
    headline = sentence.format(added=context.counts["added"], read=context.counts["read"], bridge=found[0][0].name)
    return JobReport(sentences=[headline, *context.sentences()], counts=context.counts)


def _open_copy(bundle: Bundle, path: str, copy: Path) -> sqlite3.Connection:
    for ending in ("", "-wal"):
        if path + ending in bundle.sizes:
            bundle.copy(path + ending, copy.with_name(copy.name + ending))
    database = sqlite3.connect(copy)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON")
    return database


def _import(
    context: ImportContext,
    bridge: BridgeFormat,
    database: sqlite3.Connection,
    others: list[sqlite3.Connection],
    folder: str,
) -> None:
    connection = context.job.connection
    source = BridgeDatabases(database, others, lru_cache(maxsize=8192)(partial(_address_of, connection)))
    source.owner_names.add(scalar(connection, "SELECT account_name FROM bridge"))
    aliases = _aliases(others)
    while links := list(islice(aliases, _ALIASES_PER_BATCH)):
        with context.job.writing():  # off the record: chats that were merged cannot be parted again
            archive.store(connection, links)
    _store_names(context, chain(bridge.names(source), _contacts(others)))
    corrections = vocabulary.load(connection).corrections()
    (total,) = database.execute(f"SELECT count(*) FROM {bridge.table}").fetchone()
    batch: list[ConvertedRow] = []
    with_media = 0
    for done, row in enumerate(select(database, bridge.table), 1):
        try:
            batch.append(converted := bridge.convert(source, row))
        except NotAChat:
            context.counts["not_chats"] += 1
        except (ValueError, TypeError, AttributeError, OverflowError):  # SQLite lets any column hold anything
            context.counts["unreadable"] += 1
        else:
            path = nfc(f"{folder}{converted.path}")
            converted.path = path if converted.path and path in context.bundle.sizes else ""
            with_media += bool(converted.path or converted.transcript)
        if len(batch) >= BATCH_MESSAGES or with_media >= BATCH_FILES or done == total:
            _store(context, batch, corrections)
            context.job.report(done=done, total=total)
            batch, with_media = [], 0


def _store(context: ImportContext, batch: Sequence[ConvertedRow], corrections: Corrections) -> None:
    connection = context.job.connection
    with context.drafts(converted.path for converted in batch if converted.path) as drafts:
        hashes = [_resolve_hash(converted, drafts.get(converted.path)) for converted in batch]
        with context.writing():
            _adopt_known_authors(connection, batch)
            context.counts["added"] += archive.store(
                connection, [event for converted in batch for event in converted.events]
            )
            for converted, sha256 in zip(batch, hashes, strict=True):
                if sha256 and (transcript := converted.transcript):
                    context.counts["transcripts"] += files.store_transcript(
                        connection,
                        sha256,
                        transcript.raw,
                        corrections.apply(transcript.text),
                        transcript.language,
                        transcript.engine,
                        transcript.model,
                    )
            context.add_files(drafts.values())
    context.counts["read"] += sum(bool(converted.message) for converted in batch)


def _resolve_hash(converted: ConvertedRow, draft: files.DraftFile | None) -> bytes | None:
    """Give the attachment a hash and return it. A file that is not what its row claims then finds no message."""
    if not (converted.message and (attachment := converted.message.attachment)):
        return None
    if not attachment.sha256 and draft:
        attachment.sha256 = draft.sha256
    elif not attachment.sha256 and converted.transcript:  # which needs some hash to be filed under
        attachment.sha256 = hashlib.sha256(f"{converted.message.chat} {converted.message.id}".encode()).digest()
    if converted.transcript or (draft and draft.sha256 == attachment.sha256):
        converted.message.attachment = VerifiedAttachment(**vars(attachment))
    return attachment.sha256


def _adopt_known_authors(connection: Connection, batch: Sequence[ConvertedRow]) -> None:
    """Use the stored author of known group messages: the other bridge may name another address, or none."""
    in_groups = {
        (it.chat, it.id): converted
        for converted in batch
        if (it := converted.message) and is_group(it.chat) and not it.from_me
    }
    known = connection.execute(
        """SELECT asked.jid, asked.wa_id, (SELECT jid FROM chat WHERE id = sender_id) AS sender
           FROM json_to_recordset(%s) AS asked (jid text, wa_id text) JOIN address USING (jid), LATERAL (
               SELECT sender_id FROM message
               WHERE (chat_id, wa_id, from_me) = (address.chat_id, asked.wa_id, false) LIMIT 1
           ) stored""",
        [as_json({"jid": jid, "wa_id": wa_id} for jid, wa_id in in_groups)],
    )
    for row in known:
        for event in in_groups[row.jid, row.wa_id].events:
            if isinstance(event, Authored):
                event.sender = row.sender


def _store_names(context: ImportContext, events: Iterable[Event]) -> None:
    connection, events = context.job.connection, iter(events)
    while batch := list(islice(events, BATCH_MESSAGES)):
        contacts = [event for event in batch if isinstance(event, Contact)]
        saved = (
            "SELECT address.jid FROM address JOIN chat ON id = chat_id WHERE address.jid = ANY (%s) AND saved_name > ''"
        )
        known = {row.jid for row in connection.execute(saved, [[contact.jid for contact in contacts]])}
        for contact in contacts:
            if contact.jid in known:
                contact.saved_name = None  # ours is newer
        with context.writing():
            archive.store(connection, batch)


# Of a session store these two tables are read, and no other: the rest is secret keys.
def _aliases(databases: Iterable[sqlite3.Connection]) -> Iterator[Event]:
    for database in databases:
        for row in select(database, "whatsmeow_lid_map"):
            phone, lid = person_of(phone_jid(row["pn"])), person_of(lid_jid(row["lid"]))
            if phone and lid:
                yield Alias(phone=phone, lid=lid)


def _contacts(databases: Iterable[sqlite3.Connection]) -> Iterator[Event]:
    for database in databases:
        for row in select(database, "whatsmeow_contacts"):
            if jid := person_of(str(row["their_jid"])):
                saved, business, push = (
                    str(row[f"{name}_name"] or "") or None for name in ("full", "business", "push")
                )
                yield Contact(jid=jid, at=0, saved_name=saved, business_name=business, push_name=push)


def _address_of(connection: Connection, digits: str) -> str | None:
    """The JID for bare digits, which whatsapp-mcp keeps without saying whether they are a number or a LID."""
    if not (digits.isascii() and digits.isdigit()):
        return None
    phone, lid = person_of(phone_jid(digits)), person_of(lid_jid(digits))
    known: str | None = scalar(
        connection, "SELECT jid FROM address WHERE jid IN (%s, %s) ORDER BY jid DESC", [phone, lid]
    )
    return known or (phone if len(digits) <= _MAX_PHONE_DIGITS and parse_phone(f"+{digits}", "") else lid)
