"""Importing another bridge's databases. They keep WhatsApp's ids, so their rows merge with ours."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from recado_core import archive
from recado_core.api.imports import SQLITE_MAGIC, Report
from recado_core.archive import files
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.errors import Refusal
from recado_core.events import Alias, Authored, Contact, Event
from recado_core.i18n import _
from recado_core.identifiers import is_group, parse_phone
from recado_core.vocabulary import stored as vocabulary
from recado_core.vocabulary.corrections import Corrections
from recado_worker.importers.batch import BATCH_FILES, BATCH_MESSAGES, Importer
from recado_worker.importers.bundle import Bundle, composed, folder_of
from recado_worker.importers.other_bridges.rows import Bridge, Item, NotAChat, Source, columns_of, person_of, select
from recado_worker.importers.other_bridges.wacli import WACLI
from recado_worker.importers.other_bridges.whatsapp_mcp import WHATSAPP_MCP
from recado_worker.importers.other_bridges.whatsapp_reader import WHATSAPP_READER

_MOST_DATABASES = 20
_LONGEST_PHONE = 13  # LIDs are longer
_ALIASES_A_BATCH = 25  # each may merge two chats


def find_databases(bundle: Bundle) -> list[str]:
    """Those that lie highest: any deeper are attachments."""
    named = (path for path in bundle.sizes if path.endswith((".db", ".sqlite", ".sqlite3")) or len(bundle.sizes) == 1)
    tried = sorted(named, key=lambda path: path.count("/"))[:_MOST_DATABASES]
    found = [path for path in tried if bundle.head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC]
    return [path for path in found if folder_of(path) == folder_of(found[0])]


def import_bridge(importer: Importer, paths: Sequence[str], scratch: Path) -> Report:
    try:
        with ExitStack() as stack:
            databases = [
                stack.enter_context(closing(_opened(importer.bundle, path, scratch / str(number))))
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
            for bridge, database in found:
                _import(importer, bridge, database, databases, folder_of(paths[0]))
    except sqlite3.DatabaseError:
        sentence = _(
            "The database is damaged, or was copied while in use. Stop the other bridge and import its folder again. "
            "Messages imported before the damage: {count}."
        )
        raise Refusal(sentence.format(count=importer.counts["added"])) from None
    sentence = _("Imported {added} new messages, of {read} that {bridge} held.")
    headline = sentence.format(added=importer.counts["added"], read=importer.counts["read"], bridge=found[0][0].name)
    return Report(sentences=[headline, *importer.sentences()], counts=importer.counts)


def _opened(bundle: Bundle, path: str, copy: Path) -> sqlite3.Connection:
    for ending in ("", "-wal"):
        if path + ending in bundle.sizes:
            bundle.copy(path + ending, copy.with_name(copy.name + ending))
    database = sqlite3.connect(copy)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.executescript("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON")
    return database


def _import(
    importer: Importer, bridge: Bridge, database: sqlite3.Connection, others: list[sqlite3.Connection], folder: str
) -> None:
    connection = importer.job.connection
    source = Source(database, others, lru_cache(maxsize=8192)(partial(_address_of, connection)))
    source.owner_names.add(scalar(connection, "SELECT account_name FROM bridge"))
    _store_all(importer, _aliases(others), _ALIASES_A_BATCH)
    _store_all(importer, bridge.names(source), BATCH_MESSAGES)
    _store_all(importer, _contacts(others), BATCH_MESSAGES)
    corrections = vocabulary.load(connection).corrections()
    (total,) = database.execute(f"SELECT count(*) FROM {bridge.table}").fetchone()
    batch: list[Item] = []
    with_media = 0
    for done, row in enumerate(select(database, bridge.table), 1):
        try:
            batch.append(item := bridge.item(source, row))
        except NotAChat:
            importer.counts["not_chats"] += 1
        except (ValueError, TypeError, AttributeError, OverflowError):  # SQLite lets any column hold anything
            importer.counts["unreadable"] += 1
        else:
            path = composed(f"{folder}{item.path}")
            item.path = path if item.path and path in importer.bundle.sizes else ""
            with_media += bool(item.path or item.transcript)
        if len(batch) >= BATCH_MESSAGES or with_media >= BATCH_FILES or done == total:
            _store(importer, batch, corrections)
            importer.job.report(done=done, total=total)
            batch, with_media = [], 0


def _store(importer: Importer, items: Sequence[Item], corrections: Corrections) -> None:
    connection = importer.job.connection
    with importer.drafts(item.path for item in items if item.path) as drafts:
        hashes = [_settle_hash(item, drafts.get(item.path)) for item in items]
        with importer.job.writing():
            _adopt_known_authors(connection, items)
            importer.counts["added"] += archive.store(connection, [event for item in items for event in item.events])
            for item, sha256 in zip(items, hashes, strict=True):
                if sha256 and (heard := item.transcript):
                    importer.counts["transcripts"] += files.store_transcript(
                        connection,
                        sha256,
                        heard.raw,
                        corrections.apply(heard.text),
                        heard.language,
                        heard.engine,
                        heard.model,
                    )
            importer.keep(drafts.values())
    importer.counts["read"] += sum(bool(item.message) for item in items)


def _settle_hash(item: Item, draft: files.Draft | None) -> bytes | None:
    """A file is kept under the hash of its bytes, so one that is not what its row claims finds no message."""
    if not (item.message and (attachment := item.message.attachment)):
        return None
    if not attachment.sha256 and draft:
        attachment.sha256 = draft.sha256
    elif not attachment.sha256 and item.transcript:  # which needs some hash to be filed under
        attachment.sha256 = hashlib.sha256(f"{item.message.chat} {item.message.id}".encode()).digest()
    return attachment.sha256


def _adopt_known_authors(connection: Connection, items: Sequence[Item]) -> None:
    """The other bridge may name a group message's author otherwise than we do, or not at all."""
    in_groups = {
        (it.chat, it.id): item for item in items if (it := item.message) and is_group(it.chat) and not it.from_me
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


def _store_all(importer: Importer, events: Iterable[Event], size: int) -> None:
    connection, events = importer.job.connection, iter(events)
    while batch := list(islice(events, size)):
        contacts = [event for event in batch if isinstance(event, Contact)]
        saved = (
            "SELECT address.jid FROM address JOIN chat ON id = chat_id WHERE address.jid = ANY (%s) AND saved_name > ''"
        )
        known = {row.jid for row in connection.execute(saved, [[contact.jid for contact in contacts]])}
        for contact in contacts:
            if contact.jid in known:
                contact.saved_name = None  # ours is newer
        with importer.job.writing():
            archive.store(connection, batch)


# Of a session store these two tables are read, and no other: the rest is secret keys.
def _aliases(databases: Iterable[sqlite3.Connection]) -> Iterator[Event]:
    for database in databases:
        for row in select(database, "whatsmeow_lid_map"):
            phone, lid = person_of(f"{row['pn']}@s.whatsapp.net"), person_of(f"{row['lid']}@lid")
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
    """whatsapp-mcp keeps a sender's digits without saying whether they are a phone number or a LID."""
    if not (digits.isascii() and digits.isdigit()):
        return None
    phone, lid = person_of(f"{digits}@s.whatsapp.net"), person_of(f"{digits}@lid")
    known: str | None = scalar(
        connection, "SELECT jid FROM address WHERE jid IN (%s, %s) ORDER BY jid DESC", [phone, lid]
    )
    return known or (phone if len(digits) <= _LONGEST_PHONE and parse_phone(f"+{digits}", "") else lid)
