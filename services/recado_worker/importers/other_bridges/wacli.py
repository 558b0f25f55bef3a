"""wacli's `wacli.db`."""

from collections.abc import Iterator
from typing import Any

from recado_core.events import Contact, Edit, Event, Message, Quote, Reaction, Revoke
from recado_worker.importers.other_bridges.rows import KINDS, BridgeDatabases, BridgeFormat, Row, chat_name, select
from recado_worker.importers.rows import ConvertedRow, attachment_of, chat_of, person_of


def _convert(source: BridgeDatabases, row: Row) -> ConvertedRow:
    authored: dict[str, Any] = {
        "chat": chat_of(row["chat_jid"]),
        "sender": person_of(row["sender_jid"]),
        "from_me": bool(row["from_me"]),
        "at": row["ts"],
    }
    if row["deleted_for_me"]:
        return ConvertedRow([])
    if row["reaction_to_id"]:
        return ConvertedRow([Reaction(**authored, target=row["reaction_to_id"], emoji=row["reaction_emoji"] or "")])
    if row["revoked"]:
        return ConvertedRow(
            [Message(**authored, id=row["msg_id"], origin="import"), Revoke(**authored, target=row["msg_id"])]
        )
    kind = KINDS.get(row["media_type"] or "", "unknown")
    message = Message(
        **authored,
        id=row["msg_id"],
        kind=kind,
        text="" if kind == "voice" else row["media_caption"] or row["text"] or "",
        detail={"type": row["media_type"]} if kind == "unknown" else None,
        quote=Quote(id=row["quoted_msg_id"]) if row["quoted_msg_id"] else None,
        attachment=attachment_of(
            kind,
            mime=row["mime_type"],
            file_name=row["filename"] if kind == "document" else "",
            size=row["file_length"],
            sha256=row["file_sha256"],
            enc_sha256=row["file_enc_sha256"],
            media_key=row["media_key"],
            direct_path=row["direct_path"],
        ),
        origin="import",
    )
    _, media, inner = str(row["local_path"] or "").rpartition("/media/")
    converted = ConvertedRow([message], f"media/{inner}" if media else "")
    if row["edited"]:
        converted.events.append(Edit(**authored, target=message.id, text=message.text))
    return converted


def _names(source: BridgeDatabases) -> Iterator[Event]:
    for chat in select(source.database, "chats"):
        yield from chat_name(chat["jid"], chat["name"])
    for contact in select(source.database, "contacts"):
        if jid := person_of(str(contact["jid"])):
            yield Contact(
                jid=jid,
                at=0,
                saved_name=str(contact["full_name"] or "") or None,
                push_name=str(contact["push_name"] or ""),
            )


WACLI = BridgeFormat(
    "wacli",
    "messages",
    {"msg_id", "chat_jid", "ts", "from_me"},
    _convert,
    _names,
)
