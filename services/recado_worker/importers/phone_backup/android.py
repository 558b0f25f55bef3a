"""Android's `msgstore.db`, and the names in its `wa.db`."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from recado_core.events import (
    Alias,
    Attachment,
    ChatInfo,
    Contact,
    Edit,
    Event,
    Keep,
    Kind,
    Message,
    Quote,
    Reaction,
    Revoke,
    Vote,
    option_digest,
)
from recado_core.identifiers import is_group, is_person
from recado_core.storage.foreign_sqlite import columns_of, read_table
from recado_core.text.vcards import describe_vcard
from recado_worker.importers.phone_backup.increments import Increments
from recado_worker.importers.phone_backup.reading import (
    BackupContents,
    Related,
    alias_of,
    call_row,
    convert_or_count,
    coordinates,
    digest_from,
    first_of,
    jid_from,
    past_time,
    with_related,
)
from recado_worker.importers.rows import ConvertedRow, ImportedTranscript, attachment_of, chat_of

KINDS: Mapping[int, Kind] = {
    0: "text",
    1: "photo",
    2: "audio",
    3: "video",
    4: "contact",
    5: "location",
    9: "document",
    13: "video",
    14: "contact",
    16: "location",
    20: "sticker",
    42: "view_once",
    43: "view_once",
    66: "poll",
    81: "video",
    82: "view_once",
    92: "event",
    99: "album",
    106: "poll",
    **dict.fromkeys((23, 24, 25, 26, 27, 28, 30, 44, 45, 52, 54, 55, 57), "business"),
    **dict.fromkeys((32, 46, 49), "text"),  # answers to a business's buttons and lists
}
STYLES = {13: "gif", 81: "round"}
_LIVE_LOCATION = 16
_DELETED = (15, 64)
_SYSTEM = (-1, 7, 8, 10, 19, 36, 90)  # calls among them, which are read from the call log
_SYSTEM_STATUS = 6
_OUTCOMES = {5: "answered", 6: "answered", 4: "declined", 3: "failed"}

_MESSAGE = "_id chat_row_id from_me key_id sender_jid_row_id timestamp message_type text_data origin status starred"
# By a short name: a table whose rows belong to a message, and its columns after `message_row_id`.
_RELATED = {
    "media": (
        "message_media",
        "file_path mime_type media_duration media_key direct_path file_hash enc_file_hash file_length file_size "
        "media_name media_caption raw_transcription_text",
    ),
    "quote": (
        "message_quoted",
        "key_id text_data message_type from_me sender_jid_row_id chat_row_id parent_message_chat_row_id",
    ),
    "place": ("message_location", "latitude longitude place_name place_address url"),
    "card": ("message_vcard", "vcard"),
    "option": ("message_poll_option", "_id option_name"),
    "mention": ("message_mentions", "jid_row_id"),
    "link": ("message_text", "page_title description"),
    "template": ("message_template", "content_text_data footer_text_data"),
    "event": ("message_event", "name description location_name location_address start_time end_time is_canceled"),
    "forward": ("message_forwarded", ""),
    "edit": ("message_edit_info", "original_key_id edited_timestamp sender_timestamp"),
    "deletion": ("message_revoked", "revoked_key_id revoke_timestamp"),
    "timer": ("message_ephemeral", "duration expire_timestamp keep_in_chat"),
    "view_once": ("message_view_once_media", ""),
}
_CLEARING = (
    "chat_row_id deleted_message_row_id deleted_starred_message_row_id deleted_categories_message_row_id "
    "deleted_categories_starred_message_row_id deleted_message_categories"
)


class _AddOn(NamedTuple):
    parent_message_row_id: int
    from_me: Any
    sender_jid_row_id: Any
    timestamp: Any
    reaction: Any
    choices: Any  # the ids of a poll's options, with commas


def is_android(database: sqlite3.Connection) -> bool:
    return {"_id", "key_id", "chat_row_id", "timestamp", "message_type"} <= columns_of(database, "message")


class AndroidReader:
    source = "Android"
    knows_privacy = True

    def __init__(
        self, database: sqlite3.Connection, others: Sequence[sqlite3.Connection], increments: Increments
    ) -> None:
        self._database, self._others, self._increments = database, others, increments
        self._jids = {row.id: jid_from(row.raw_string) for row in self._table("jid", "_id raw_string")}
        columns = "_id jid_row_id subject chat_lock ephemeral_expiration"
        self._chats = {row.id: row for row in self._table("chat", columns)}
        self._clearings = {row.chat_row_id: row for row in read_table(database, "deleted_chat_job", _CLEARING)}

    def contents(self) -> BackupContents:
        contents = BackupContents()
        contents.calls = contents.rows = sum(1 for _ in read_table(self._database, "call_log", "jid_row_id"))
        if is_android(self._database):
            for chat_id, code, count, first, last in self._database.execute(
                """SELECT chat_row_id, message_type, count(*),
                       coalesce(min(nullif(timestamp + 0, 0)), 0) / 1000, coalesce(max(timestamp + 0), 0) / 1000
                   FROM message GROUP BY 1, 2"""
            ):
                contents.rows += count
                if code not in _SYSTEM:
                    contents.add(self._chat_jid(chat_id), count, first, last)
        return contents

    def aliases(self) -> Iterator[Alias]:
        for row in self._table("jid_map", "lid_row_id jid_row_id"):
            yield from alias_of(self._jids.get(row.jid_row_id), self._jids.get(row.lid_row_id))

    def names(self) -> Iterator[Event]:
        for chat in self._chats.values():
            if (jid := self._jids.get(chat.jid_row_id)) and (chat.chat_lock or (is_group(jid) and chat.subject)):
                yield ChatInfo(jid=jid, at=0, subject=str(chat.subject or "") or None, locked=bool(chat.chat_lock))
        for database in self._others:
            for row in read_table(database, "wa_contacts", "jid display_name wa_name"):
                saved, push = (str(name or "") or None for name in row[1:])
                if (jid := jid_from(row.jid)) and is_person(jid) and (saved or push):
                    yield Contact(jid=jid, at=0, saved_name=saved, push_name=push)

    def rows(self, counts: Counter[str]) -> Iterator[ConvertedRow]:
        read = partial(read_table, self._database, in_order=True)
        tables = {name: read(table, f"message_row_id {columns}") for name, (table, columns) in _RELATED.items()}
        for row, related in with_related(read("message", _MESSAGE), **tables, add_on=self._add_ons()):
            if row.id in self._increments.deleted_rows or (self._clearings and self._is_cleared(row)):
                counts["withheld"] += 1
                yield ConvertedRow([])
            elif row.chat_row_id != -1:  # the first row is a dummy
                yield convert_or_count(counts, self._convert, row, related)
        columns = "jid_row_id from_me call_id timestamp video_call duration call_result group_jid_row_id"
        for row in read_table(self._database, "call_log", columns):
            yield convert_or_count(counts, self._call, row)

    def _convert(self, row: Any, related: Related) -> ConvertedRow:
        if row.message_type in _SYSTEM or (row.status == _SYSTEM_STATUS and not row.message_type):
            return ConvertedRow([])
        authored = self._authored(self._chat_jid(row.chat_row_id), row, past_time(row.timestamp / 1000))
        kind = KINDS.get(row.message_type or 0, "unknown")
        if kind == "text" and not related:  # most rows
            return ConvertedRow([Message(**authored, id=row.key_id, text=row.text_data or "", origin="import")])
        edit, deletion = first_of(related, "edit"), first_of(related, "deletion")
        first_id = (deletion and deletion.revoked_key_id) or (edit and edit.original_key_id) or row.key_id
        if deletion or row.message_type in _DELETED:
            # Either id may be the one that was first sent.
            deletions = (Revoke(**authored, target=target) for target in dict.fromkeys([first_id, row.key_id]))
            return ConvertedRow([Message(**authored, id=first_id, origin="import"), *deletions])
        if kind == "view_once" or "view_once" in related:
            return ConvertedRow([Message(**authored, id=first_id, kind="view_once", origin="import")])

        media, timer = first_of(related, "media"), first_of(related, "timer")
        if kind == "audio" and (row.origin == 1 or (media and "PTT-" in str(media.file_path))):
            kind = "voice"
        text, detail = _content(kind, row, related)
        mentions = (self._jids.get(mention.jid_row_id) for mention in related.get("mention", ()))
        message = Message(
            **authored,
            id=first_id,
            kind=kind,
            text=text,
            detail=detail or None,
            mentions=list(filter(None, mentions)) or None,
            quote=self._quote(row, first_of(related, "quote")),
            forwarded="forward" in related,
            attachment=_attachment(kind, row, media),
            expires_in=_lifetime(timer, authored["at"]) if timer else 0,
            origin="import",
        )
        converted = ConvertedRow([message], str(media.file_path or "") if media and message.attachment else "")
        if kind in ("voice", "audio") and media and (heard := media.raw_transcription_text):
            converted.transcript = ImportedTranscript(str(heard), str(heard), engine="whatsapp", model="phone")
        if edit:
            at = (edit.sender_timestamp or edit.edited_timestamp or row.timestamp) // 1000
            converted.events.append(
                Edit(**authored | {"at": at}, target=first_id, text=text, mentions=message.mentions)
            )
        if timer and timer.keep_in_chat == 1:
            converted.events.append(Keep(**authored, target=first_id))
        converted.responses = list(self._responses(message, related))
        return converted

    def _table(self, table: str, columns: str) -> Iterator[Any]:
        """A table's rows, and then those that the increments changed."""
        yield from read_table(self._database, table, columns)
        yield from self._increments.changed_rows(table, columns)

    def _chat_jid(self, chat_id: object) -> str | None:
        chat = self._chats.get(chat_id)
        return self._jids.get(chat.jid_row_id) if chat else None

    def _authored(self, chat: str | None, row: Any, at: int) -> dict[str, Any]:
        chat = chat_of(chat or "")
        sender = self._jids.get(row.sender_jid_row_id) if is_group(chat) and not row.from_me else None
        return {"chat": chat, "sender": sender, "from_me": bool(row.from_me), "at": at}

    def _is_cleared(self, row: Any) -> bool:
        """Whether the owner has cleared this message, which the phone had yet to remove."""
        if not (job := self._clearings.get(row.chat_row_id)):
            return False
        everything, of_types = (job[2], job[4]) if row.starred else (job[1], job[3])
        is_of_type = f'"{row.message_type}"' in str(job.deleted_message_categories)
        return any(isinstance(last, int) and row.id <= last for last in (everything, is_of_type and of_types))

    def _quote(self, reply: Any, quoted: Any) -> Quote | None:
        if not (quoted and quoted.key_id):
            return None
        named = (quoted.chat_row_id, quoted.parent_message_chat_row_id)  # they differ for "Reply privately"
        chat_id = next((it for it in named if it in self._chats and it != reply.chat_row_id), reply.chat_row_id)
        source, chat = self._chats[chat_id], self._chat_jid(chat_id)
        # In a chat with a timer, an original that the backup lacks has disappeared.
        is_withheld = KINDS.get(quoted.message_type) == "view_once" or source.ephemeral_expiration
        sender = self._jids.get(quoted.sender_jid_row_id) or (chat if chat and is_person(chat) else None)
        return Quote(
            id=quoted.key_id,
            sender=None if quoted.from_me else sender,
            text="" if is_withheld else quoted.text_data or "",
            chat=chat if chat and is_group(chat) else None,
        )

    def _add_ons(self) -> Iterator[_AddOn]:
        """Yield reactions and votes, in the order of their messages."""
        if "parent_message_row_id" not in (present := columns_of(self._database, "message_add_on")):
            return iter(())
        reactions, votes = (
            f"SELECT message_add_on_row_id AS id, {value} AS value FROM {table} GROUP BY 1"
            if columns_of(self._database, table)
            else "SELECT NULL AS id, NULL AS value"
            for table, value in (
                ("message_add_on_reaction", "max(reaction)"),
                ("message_add_on_poll_vote_selected_option", "group_concat(message_poll_option_id)"),
            )
        )
        listed = ", ".join(f"a.{name}" if name in present else "NULL" for name in _AddOn._fields[:-2])
        query = f"""SELECT {listed}, reactions.value, votes.value FROM message_add_on a
            LEFT JOIN ({reactions}) reactions ON reactions.id = a._id LEFT JOIN ({votes}) votes ON votes.id = a._id
            WHERE typeof(parent_message_row_id) = 'integer' ORDER BY 1"""
        return map(_AddOn._make, self._database.execute(query))

    def _responses(self, message: Message, related: Related) -> Iterator[Event]:
        options = {option.id: str(option.option_name) for option in related.get("option", ())}
        for add_on in related.get("add_on", ()):
            authored = self._authored(message.chat, add_on, int(add_on.timestamp or 0) // 1000 or message.at)
            if add_on.reaction:
                yield Reaction(**authored, target=message.id, emoji=add_on.reaction)
            elif add_on.choices:
                chosen = (options.get(int(number)) for number in add_on.choices.split(","))
                yield Vote(**authored, target=message.id, choices=[option_digest(it) for it in chosen if it])

    def _call(self, row: Any) -> ConvertedRow:
        other, group = self._jids.get(row.jid_row_id), self._jids.get(row.group_jid_row_id)
        authored = {"chat": chat_of(group or other or ""), "sender": other, "from_me": bool(row.from_me)}
        return call_row(
            authored | {"at": past_time(row.timestamp / 1000)},
            str(row.call_id or "").removeprefix("call:"),
            bool(row.video_call),
            _OUTCOMES.get(row.call_result, "missed"),
            row.duration or 0,
        )


def _content(kind: Kind, row: Any, related: Related) -> tuple[str, dict[str, Any]]:
    """Return a message's text and detail, as the gateway would have made them."""
    parts: list[Any] = [row.text_data]
    detail: dict[str, Any] = {}
    if media := first_of(related, "media"):
        is_name = kind == "document" and row.text_data in (media.media_name, _file_name(media).rpartition(".")[0])
        parts = [media.media_caption or (None if is_name else row.text_data)]
    if kind == "text" and (link := first_of(related, "link")) and any(link[1:]):
        detail = {"preview": "\n".join(filter(None, link[1:]))}
    elif row.message_type in STYLES:
        detail = {"style": STYLES[row.message_type]}
    elif kind == "location" and (place := first_of(related, "place")):
        parts = [place.place_name, place.place_address, row.text_data, place.url]
        detail = coordinates(place.latitude, place.longitude, row.message_type == _LIVE_LOCATION)
    elif kind == "contact" and "card" in related:
        parts = [describe_vcard(card.vcard) for card in related["card"]]
        detail = {"count": len(parts)}
    elif kind == "poll":
        parts += [option.option_name for option in sorted(related.get("option", ()))]
        detail = {"options": len(parts) - 1}
    elif kind == "event" and (event := first_of(related, "event")):
        parts = [event.name, event.location_name, event.location_address, event.description]
        moments = {"start": int(event.start_time or 0) // 1000, "end": int(event.end_time or 0) // 1000}
        detail = {name: value for name, value in (moments | {"cancelled": event.is_canceled}).items() if value}
    elif kind == "business" and (template := first_of(related, "template")):
        parts += [part for part in template[1:] if part != row.text_data]
    elif kind == "unknown":
        detail = {"type": f"android_{row.message_type}"}
    return "\n".join(filter(None, parts)), detail


def _lifetime(timer: Any, sent_at: int) -> int:
    if (timer.expire_timestamp or 0) > 0:
        return max(int(timer.expire_timestamp) // 1000 - sent_at, 1)
    return int(timer.duration or 0)


def _attachment(kind: Kind, row: Any, media: Any) -> Attachment | None:
    if not media:
        return attachment_of(kind)
    return attachment_of(
        kind,
        mime=media.mime_type,
        file_name=(_file_name(media) or row.text_data) if kind == "document" else "",
        seconds=max(media.media_duration or 0, 0) if kind in ("voice", "audio", "video") else None,
        size=max(media.file_length or media.file_size or 0, 0),
        sha256=digest_from(media.file_hash),
        enc_sha256=digest_from(media.enc_file_hash),
        media_key=media.media_key,
        direct_path=media.direct_path,
    )


def _file_name(media: Any) -> str:
    return str(media.media_name or str(media.file_path or "").rpartition("/")[2])
