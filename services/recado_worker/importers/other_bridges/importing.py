"""Importing another bridge's databases. They keep WhatsApp's ids, so their rows merge with ours."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain

from recado_core.api.imports import JobReport
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.events import Alias, Contact, Event
from recado_core.i18n import _
from recado_core.identifiers import lid_jid, parse_phone, phone_jid
from recado_core.jobs.kinds import Priority
from recado_core.storage.foreign_sqlite import columns_of
from recado_core.text.formatting import format_number
from recado_core.vocabulary import stored as vocabulary
from recado_worker.importers.batch import BATCH_FILES, BATCH_MESSAGES, ImportContext
from recado_worker.importers.bundle import nfc
from recado_worker.importers.other_bridges.rows import BridgeDatabases, BridgeFormat, select
from recado_worker.importers.other_bridges.wacli import WACLI
from recado_worker.importers.other_bridges.whatsapp_mcp import WHATSAPP_MCP
from recado_worker.importers.other_bridges.whatsapp_reader import WHATSAPP_READER
from recado_worker.importers.rows import UNREADABLE_ROW, ConvertedRow, NotAChat, person_of
from recado_worker.importers.storing import store_aliases, store_names, store_rows

_MAX_PHONE_DIGITS = 13  # LIDs are longer


def import_bridge(context: ImportContext, databases: list[sqlite3.Connection], folder: str) -> JobReport:
    found = [
        (bridge, database)
        for database in databases
        for bridge in (WHATSAPP_READER, WHATSAPP_MCP, WACLI)
        if bridge.columns <= columns_of(database, bridge.table)
    ]
    if not found:
        raise Refusal(
            _(
                "This database is not WhatsApp's msgstore.db or ChatStorage.sqlite, the mensagens.db of "
                "whatsapp-reader, the messages.db of whatsapp-mcp or a wacli.db. Give the folder that holds one, with "
                "its -wal file."
            )
        )
    context.start(found[0][0].name)
    for bridge, database in found:
        _import(context, bridge, database, databases, folder)
    sentence = _("Imported {added} new messages, of {read} that {bridge} held.")
    counts = {name: format_number(context.counts[name]) for name in ("added", "read")}
    headline = sentence.format(**counts, bridge=found[0][0].name)
    return JobReport(sentences=[headline, *context.sentences()], counts=context.counts)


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
    store_aliases(context, _aliases(others))
    store_names(context, chain(bridge.names(source), _contacts(others)))
    corrections = vocabulary.load(connection).corrections()
    (total,) = database.execute(f"SELECT count(*) FROM {bridge.table}").fetchone()
    batch: list[ConvertedRow] = []
    with_media = 0
    for done, row in enumerate(select(database, bridge.table), 1):
        try:
            batch.append(converted := bridge.convert(source, row))
        except NotAChat:
            context.counts["not_chats"] += 1
        except UNREADABLE_ROW:
            context.counts["unreadable"] += 1
        else:
            path = nfc(f"{folder}{converted.path}")
            converted.path = path if converted.path and path in context.bundle.sizes else ""
            with_media += bool(converted.path or converted.transcript)
        if len(batch) >= BATCH_MESSAGES or with_media >= BATCH_FILES or done == total:
            with context.drafts(row.path for row in batch if row.path) as drafts, context.writing():
                store_rows(context, batch, drafts, corrections, Priority.HISTORY)
            context.job.report(done=done, total=total)
            batch, with_media = [], 0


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
