"""Storing the rows of another program's database. They keep WhatsApp's ids, so they merge with ours."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from recado_core import archive
from recado_core.archive import files
from recado_core.archive.attachments import VerifiedAttachment
from recado_core.db.connection import Connection, as_json
from recado_core.events import Authored, Contact, Event
from recado_core.identifiers import is_group
from recado_core.jobs.kinds import Priority
from recado_core.vocabulary.corrections import Corrections
from recado_worker.importers.batch import BATCH_MESSAGES, ImportContext
from recado_worker.importers.rows import ConvertedRow

_ALIASES_PER_BATCH = 25  # each may merge two chats
_SOUNDS = ("voice", "audio")


def store_aliases(context: ImportContext, aliases: Iterable[Event]) -> None:
    aliases = iter(aliases)
    while links := list(islice(aliases, _ALIASES_PER_BATCH)):
        with context.job.writing():  # off the record: chats that were merged cannot be parted again
            archive.store(context.job.connection, links)


def store_names(context: ImportContext, events: Iterable[Event]) -> None:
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


def store_rows(
    context: ImportContext,
    batch: Sequence[ConvertedRow],
    drafts: Mapping[str, files.DraftFile],
    corrections: Corrections,
    priority: Priority,
) -> None:
    """Store rows with their files, which are then read at that priority. Call it inside `context.writing`."""
    connection = context.job.connection
    hashes = [_resolve_hash(converted, drafts.get(converted.path)) for converted in batch]
    _adopt_what_is_stored(connection, batch)
    context.counts["added"] += archive.store(connection, [event for row in batch for event in row.all_events])
    context.counts["read"] += sum(bool(converted.message) for converted in batch)
    for converted, sha256 in zip(batch, hashes, strict=True):
        if sha256 and (heard := converted.transcript):
            context.counts["transcripts"] += files.store_transcript(
                connection, sha256, heard.raw, corrections.apply(heard.text), heard.language, heard.engine, heard.model
            )
    context.add_files(drafts.values(), priority)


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


def _adopt_what_is_stored(connection: Connection, batch: Sequence[ConvertedRow]) -> None:
    """Where the archive has a message, go by its author in a group, and by whether its audio is a voice note.

    The other program may name another address, or none, and either difference would keep the two from merging.
    """
    rows = [
        (converted, it)
        for converted in batch
        if (it := converted.message) and (it.kind in _SOUNDS or (is_group(it.chat) and not it.from_me))
    ]
    asked = ({"place": at, "jid": it.chat, "wa_id": it.id, "from_me": it.from_me} for at, (_, it) in enumerate(rows))
    known = connection.execute(
        """SELECT place, kind, (SELECT jid FROM chat WHERE id = sender_id) AS sender
           FROM json_to_recordset(%s) AS asked (place int, jid text, wa_id text, from_me boolean)
           JOIN address USING (jid), LATERAL (
               SELECT sender_id, kind FROM message
               WHERE (chat_id, wa_id, from_me) = (address.chat_id, asked.wa_id, asked.from_me) LIMIT 1
           ) stored""",
        [as_json(asked)],
    )
    for stored in known:
        converted, message = rows[stored.place]
        if message.kind in _SOUNDS and stored.kind in _SOUNDS:
            message.kind = stored.kind
        for event in converted.events:
            if isinstance(event, Authored):
                event.sender = stored.sender
