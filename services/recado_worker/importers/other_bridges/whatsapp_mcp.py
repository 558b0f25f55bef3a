"""whatsapp-mcp's `messages.db`, and what its forks add to it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from recado_core.events import Event, Message, Quote, Reaction, Revoke
from recado_core.identifiers import is_group, user_of
from recado_worker.importers.other_bridges.rows import KINDS, BridgeDatabases, BridgeFormat, Row, chat_name, select
from recado_worker.importers.rows import ConvertedRow, ImportedTranscript, attachment_of, chat_of, person_of

# Go's own spelling has a space before the offset, and the zone's name and a clock parsed after it.
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)?")


def _convert(source: BridgeDatabases, row: Row) -> ConvertedRow:
    chat, media_type = chat_of(row["chat_jid"]), row["media_type"] or ""
    authored: dict[str, Any] = {
        "chat": chat,
        "sender": _sender(source, row) if is_group(chat) else None,
        "from_me": bool(row["is_from_me"]),
        "at": _time(row["timestamp"]),
    }
    if media_type == "reaction":
        return ConvertedRow(
            [Reaction(**authored, target=row["target_message_id"] or row["filename"], emoji=row["content"] or "")]
        )
    message = Message(**authored, id=row["id"], kind=KINDS.get(media_type, "unknown"), origin="import")
    # Forks keep what was deleted, or was to be seen once. We do not.
    if row["deleted_at"]:
        return ConvertedRow([message, Revoke(**authored, target=row["id"])])
    if row["view_once"] or media_type == "view_once":
        return ConvertedRow([message.model_copy(update={"kind": "view_once"})])
    link = urlsplit(row["url"] or "")
    message = Message(
        **authored,
        id=row["id"],
        kind="notice" if media_type == "poll_vote" else message.kind,
        text=row["content"] or "",
        detail={"notice" if media_type == "poll_vote" else "type": media_type} if message.kind == "unknown" else None,
        quote=Quote(id=row["quoted_message_id"]) if row["quoted_message_id"] else None,
        attachment=attachment_of(
            message.kind,
            file_name=row["filename"] if media_type == "document" else "",  # the others' are made up
            size=row["file_length"],
            sha256=row["file_sha256"],
            enc_sha256=row["file_enc_sha256"],
            media_key=row["media_key"],
            direct_path=row["direct_path"] or link._replace(scheme="", netloc="").geturl(),
        ),
        origin="import",
    )
    # Made-up names collide, so a file counts only where there is a hash to check it by.
    if not (message.attachment and (sha256 := message.attachment.sha256)):
        return ConvertedRow([message])
    return ConvertedRow(
        [message], f"{row['chat_jid'].replace(':', '_')}/{row['filename']}", _transcript(source, sha256)
    )


def _time(written: Any) -> int:
    if isinstance(written, int | float):
        return int(written)
    found = _TIME.match(written)
    if not found:
        raise ValueError
    moment = datetime.fromisoformat(found[1] + (found[2] or ""))
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _sender(source: BridgeDatabases, row: Row) -> str | None:
    written = str(row["sender"] or "")
    if written == user_of(row["chat_jid"]):
        return None  # the group's own id stands where its history named nobody
    if "@" in written:
        return person_of(written)
    return person_of(f"{written}@{row['sender_server']}") if row["sender_server"] else source.address_of(written)


def _transcript(source: BridgeDatabases, sha256: bytes) -> ImportedTranscript | None:
    for other in source.others:
        for note in select(other, "media_notes", "WHERE sha256 = ? AND key = 'transcript'", [sha256.hex()]):
            if isinstance(note["value"], str):
                return ImportedTranscript(note["value"], note["value"])
    return None


def _names(source: BridgeDatabases) -> Iterator[Event]:
    for chat in select(source.database, "chats"):
        if chat["name"] not in source.owner_names:
            yield from chat_name(chat["jid"], chat["name"])


WHATSAPP_MCP = BridgeFormat(
    "whatsapp-mcp",
    "messages",
    {"id", "chat_jid", "content", "timestamp", "is_from_me"},
    _convert,
    _names,
)
