"""whatsapp-reader's `mensagens.db`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from recado_core.events import Event, Kind, Message
from recado_core.identifiers import is_group
from recado_core.text.folding import fold
from recado_worker.importers.other_bridges.rows import BridgeDatabases, BridgeFormat, Row, chat_name, select
from recado_worker.importers.rows import ConvertedRow, ImportedTranscript, attachment_of, chat_of, person_of

_KINDS: Mapping[str, Kind] = {
    "": "text",
    "audio": "voice",
    "imagem": "photo",
    "video": "video",
    "documento": "document",
    "figurinha": "sticker",
}
# Where each type of WhatsApp's media message has these. Its own definitions come only with the gateway's library.
_KEY_NAMES = ("media_key", "sha256", "enc_sha256", "direct_path")
_KEY_FIELDS = {
    "voice": (7, 3, 8, 9),
    "photo": (8, 4, 9, 11),
    "video": (6, 3, 11, 13),
    "document": (7, 4, 9, 10),
    "sticker": (4, 2, 3, 8),
}


def _convert(source: BridgeDatabases, row: Row) -> ConvertedRow:
    kind = _KINDS.get(fold(row["midia"] or ""), "unknown")
    message = Message(
        id=row["id"],
        chat=chat_of(row["conversa"]),
        sender=person_of(row["remetente"]),
        from_me=bool(row["de_mim"]),
        at=row["em"],
        kind=kind,
        text=row["texto"] or "",
        detail={"type": row["midia"]} if kind == "unknown" else None,
        origin="import",
    )
    if kind not in _KEY_FIELDS:
        return ConvertedRow([message])
    media, transcript = (_related_row(source, table, row) for table in ("midias", "transcricoes"))
    if media.get("estado") == "ignorada":
        return ConvertedRow([message.model_copy(update={"kind": "view_once", "text": ""})])
    keys = _keys_in(media.get("anexo"), kind)
    message.attachment = attachment_of(
        kind,
        **keys | {"sha256": keys.get("sha256") or bytes.fromhex(media.get("sha256") or "")},
        mime=media.get("mime"),
        seconds=media.get("segundos"),
        size=media.get("tamanho"),
        file_name=message.text if kind == "document" else "",
    )
    if kind == "document":
        message.text = ""
    elif kind == "voice" and media.get("voz") == 0:
        message.kind = "audio"
    converted = ConvertedRow([message], media.get("arquivo") or "")
    if transcript.get("estado") == "feita":
        text, *about = (str(transcript[name] or "") for name in ("texto", "idioma", "motor", "modelo"))
        converted.transcript = ImportedTranscript(str(transcript["bruto"] or text), text, *about)
    return converted


def _related_row(source: BridgeDatabases, table: str, row: Row) -> Row:
    return next(select(source.database, table, "WHERE mensagem = ? AND conversa = ?", (row["id"], row["conversa"])), {})


def _keys_in(protobuf: bytes | None, kind: str) -> dict[str, Any]:
    try:
        found: Any = UnknownFieldSet(Empty.FromString(protobuf or b""))
    except (DecodeError, TypeError):
        return {}
    fields = {field.field_number: field.data for field in found}
    return {name: fields.get(number) for name, number in zip(_KEY_NAMES, _KEY_FIELDS[kind], strict=True)}


def _names(source: BridgeDatabases) -> Iterator[Event]:
    """Yield the chats' names, but for those that only name whoever wrote last: the owner, or a group's member."""
    chats = list(select(source.database, "conversas"))
    uses = Counter(chat["nome"] for chat in chats)
    people = {chat["nome"] for chat in chats if not is_group(str(chat["jid"]))}
    people |= {row["push_name"] for other in source.others for row in select(other, "whatsmeow_contacts")}
    for chat in chats:
        name = chat["nome"]
        is_anothers = (
            name in people if is_group(str(chat["jid"])) else uses[name] > 1 and _owner_wrote_last(source, chat)
        )
        if not is_anothers and name not in source.owner_names:
            yield from chat_name(chat["jid"], name)


def _owner_wrote_last(source: BridgeDatabases, chat: Row) -> bool:
    last = select(source.database, "mensagens", "WHERE conversa = ? ORDER BY em DESC LIMIT 1", [chat["jid"]])
    return any(row["de_mim"] for row in last)


WHATSAPP_READER = BridgeFormat(
    "whatsapp-reader",
    "mensagens",
    {"id", "conversa", "de_mim", "em"},
    _convert,
    _names,
)
