"""wacli's `wacli.db`."""

from collections.abc import Iterator
from typing import Any

from recado_core.events import Contact, Edit, Event, Message, Quote, Reaction, Revoke
from recado_worker.importers.other_bridges.rows import (
    KINDS,
    Bridge,
    Item,
    Row,
    Source,
    attachment_of,
    chat_name,
    chat_of,
    person_of,
    select,
)


def _item(source: Source, row: Row) -> Item:
    authored: dict[str, Any] = {
        "chat": chat_of(row["chat_jid"]),
        "sender": person_of(row["sender_jid"]),
        "from_me": bool(row["from_me"]),
        "at": row["ts"],
    }
    if row["deleted_for_me"]:
        return Item([])
    if row["reaction_to_id"]:
        return Item([Reaction(**authored, target=row["reaction_to_id"], emoji=row["reaction_emoji"] or "")])
    if row["revoked"]:
        return Item([Message(**authored, id=row["msg_id"], origin="import"), Revoke(**authored, target=row["msg_id"])])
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
    item = Item([message], f"media/{inner}" if media else "")
    if row["edited"]:
        item.events.append(Edit(**authored, target=message.id, text=message.text))
    return item


def _names(source: Source) -> Iterator[Event]:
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


WACLI = Bridge(
    "wacli",
    "messages",
    {"msg_id", "chat_jid", "ts", "from_me"},
    _item,
    _names,
)
