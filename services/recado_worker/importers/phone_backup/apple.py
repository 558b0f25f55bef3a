"""`ChatStorage.sqlite`, and the databases beside it, of WhatsApp on an iPhone or a Mac."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from recado_core.events import (
    Alias,
    Attachment,
    ChatInfo,
    Contact,
    Event,
    Kind,
    Message,
    Quote,
    Reaction,
    Revoke,
    Vote,
    option_digest,
)
from recado_core.identifiers import is_group, is_person, lid_jid, looks_like_number, phone_jid
from recado_core.phone_backups.protobuf import bytes_at, number_at, text_at, values_at
from recado_core.storage.foreign_sqlite import columns_of, read_table
from recado_core.text.characters import without_formatting
from recado_core.text.vcards import describe_vcard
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
from recado_worker.importers.rows import ConvertedRow, attachment_of, chat_of

_EPOCH = 978_307_200  # 2001, from which Apple counts
_KINDS: Mapping[int, Kind] = {
    0: "text",
    1: "photo",
    2: "video",
    3: "audio",
    4: "contact",
    5: "location",
    7: "text",  # with a link
    8: "document",
    11: "video",
    15: "sticker",
    38: "view_once",
    39: "view_once",
    46: "poll",
    53: "view_once",
    54: "video",
    59: "call",
}
_STYLES = {11: "gif", 54: "round"}
_LINK, _DELETED, _CALL = 7, 14, 59
_SYSTEM = (6, 10, 28, 66)

_MESSAGE = "Z_PK ZCHATSESSION ZSTANZAID ZISFROMME ZMESSAGEDATE ZMESSAGETYPE ZTEXT ZGROUPMEMBER ZFROMJID"
_MEDIA = (
    "ZMESSAGE ZMEDIALOCALPATH ZVCARDSTRING ZVCARDNAME ZTITLE ZLATITUDE ZLONGITUDE ZMOVIEDURATION ZFILESIZE "
    "ZMEDIAORIGIN ZAUTHORNAME ZMEDIAKEY ZMETADATA"
)
_CALL_COLUMNS = (
    "Z_PK Z1CALLEVENTS ZDATE ZDURATION ZOUTCOME ZGROUPJIDSTRING ZGROUPCALLCREATORUSERJIDSTRING ZCALLIDSTRING"
)


def is_apple(database: sqlite3.Connection) -> bool:
    return {"Z_PK", "ZCHATSESSION", "ZSTANZAID", "ZMESSAGEDATE", "ZMESSAGETYPE"} <= columns_of(database, "ZWAMESSAGE")


class AppleReader:
    source = "iPhone"
    knows_privacy = False

    def __init__(self, database: sqlite3.Connection, others: Sequence[sqlite3.Connection]) -> None:
        self._database, self._others = database, others
        columns = "Z_PK ZCONTACTJID ZPARTNERNAME ZHIDDEN ZREMOVED"
        self._chats = {row.z_pk: row for row in read_table(database, "ZWACHATSESSION", columns)}
        self._members = {row[0]: jid_from(row[1]) for row in read_table(database, "ZWAGROUPMEMBER", "Z_PK ZMEMBERJID")}
        self._call_log = next((it for it in others if columns_of(it, "ZWACDCALLEVENT")), None)
        self._contents = self._count()

    def contents(self) -> BackupContents:
        return self._contents

    def _count(self) -> BackupContents:
        contents = BackupContents()
        contents.calls = contents.rows = sum(1 for _ in self._beside("ZWACDCALLEVENT", "Z_PK"))
        for chat_id, code, count, first, last in self._database.execute(
            """SELECT ZCHATSESSION, ZMESSAGETYPE, count(*),
                   coalesce(min(ZMESSAGEDATE + 0), 0), coalesce(max(ZMESSAGEDATE + 0), 0)
               FROM ZWAMESSAGE GROUP BY 1, 2"""
        ):
            contents.rows += count
            if not self._is_system(code) and (chat := self._chats.get(chat_id)) and not chat.zremoved:
                contents.add(jid_from(chat.zcontactjid), count, first + _EPOCH, last + _EPOCH)
        return contents

    def aliases(self) -> Iterator[Alias]:
        for phone, lid in chain(
            self._beside("ZWAADDRESSBOOKCONTACT", "ZWHATSAPPID ZLID"),
            self._beside("ZWAZACCOUNT", "ZPHONENUMBER ZIDENTIFIER"),
        ):
            if phone and lid:
                yield from alias_of(_phone_of(phone), jid_from(lid) or jid_from(lid_jid(lid)))

    def names(self) -> Iterator[Event]:
        for chat in self._chats.values():
            if not (jid := jid_from(chat.zcontactjid)) or chat.zremoved:
                continue
            name = without_formatting(str(chat.zpartnername or ""))
            # A chat that the phone does not list may be locked. Most such have no message, and are only unused.
            is_locked = bool(chat.zhidden) and jid in self._contents.chats
            if is_group(jid) or is_locked:
                yield ChatInfo(jid=jid, at=0, subject=name or None, locked=is_locked)
            if is_person(jid) and name and not looks_like_number(name):  # nothing says that the owner chose it
                yield Contact(jid=jid, at=0, push_name=name)
        for row in read_table(self._database, "ZWAPROFILEPUSHNAME", "ZJID ZPUSHNAME"):
            if (jid := jid_from(row.zjid)) and is_person(jid) and row.zpushname:
                yield Contact(jid=jid, at=0, push_name=str(row.zpushname))
        for row in self._beside("ZWAADDRESSBOOKCONTACT", "ZWHATSAPPID ZFULLNAME"):
            if (jid := _phone_of(row.zwhatsappid)) and is_person(jid) and row.zfullname:
                yield Contact(jid=jid, at=0, saved_name=str(row.zfullname))

    def rows(self, counts: Counter[str]) -> Iterator[ConvertedRow]:
        for row, related in with_related(
            read_table(self._database, "ZWAMESSAGE", _MESSAGE, in_order=True),
            media=read_table(self._database, "ZWAMEDIAITEM", _MEDIA, in_order=True),
            info=read_table(self._database, "ZWAMESSAGEINFO", "ZMESSAGE ZRECEIPTINFO", in_order=True),
        ):
            if (chat := self._chats.get(row.zchatsession)) and chat.zremoved:
                counts["withheld"] += 1
                yield ConvertedRow([])
            else:
                yield convert_or_count(counts, self._convert, row, related)
        if log := self._call_log:
            groups = {
                row.z_pk: row for row in read_table(log, "ZWAAGGREGATECALLEVENT", "Z_PK ZINCOMING ZMISSED ZVIDEO")
            }
            for row, related in with_related(
                read_table(log, "ZWACDCALLEVENT", _CALL_COLUMNS, in_order=True),
                person=read_table(log, "ZWACDCALLEVENTPARTICIPANT", "Z1PARTICIPANTS ZJIDSTRING", in_order=True),
            ):
                yield convert_or_count(counts, _call, row, groups.get(row.z1callevents), first_of(related, "person"))

    def _beside(self, table: str, columns: str) -> Iterator[Any]:
        return chain.from_iterable(read_table(database, table, columns) for database in self._others)

    def _is_system(self, code: object) -> bool:
        return code in _SYSTEM or (code == _CALL and self._call_log is not None)

    def _convert(self, row: Any, related: Related) -> ConvertedRow:
        code, from_me = row.zmessagetype or 0, bool(row.zisfromme)
        if self._is_system(code):
            return ConvertedRow([])
        chat = chat_of(self._chats[row.zchatsession].zcontactjid)
        sender = self._members.get(row.zgroupmember) if is_group(chat) and not from_me else None
        authored: dict[str, Any] = {"chat": chat, "sender": sender, "from_me": from_me}
        authored["at"] = past_time(row.zmessagedate + _EPOCH)
        kind = _KINDS.get(code, "unknown")
        if code == _DELETED:
            placeholder = Message(**authored, id=row.zstanzaid, origin="import")
            return ConvertedRow([placeholder, Revoke(**authored, target=row.zstanzaid)])
        if kind == "view_once":
            return ConvertedRow([Message(**authored, id=row.zstanzaid, kind=kind, origin="import")])

        media, info = first_of(related, "media"), first_of(related, "info")
        receipts = info.zreceiptinfo if info else None
        if kind == "audio" and media and (media.zmediaorigin == 1 or "opus" in f"{media[1:3]}"):
            kind = "voice"
        text, detail = _content(kind, row, media, receipts)
        message = Message(
            **authored,
            id=row.zstanzaid,
            kind=kind,
            text=text,
            detail=detail or None,
            quote=_quote(media.zmetadata) if media else None,
            attachment=_attachment(kind, row, media),
            origin="import",
        )
        converted = ConvertedRow([message], str(media.zmedialocalpath or "") if media and message.attachment else "")
        if receipts:
            converted.responses = [*_reactions(message, receipts), *_votes(message, receipts)]
        return converted


def _phone_of(written: object) -> str | None:
    return jid_from(written) or (jid_from(phone_jid(str(written).lstrip("+"))) if written else None)


def _content(kind: Kind, row: Any, media: Any, receipts: object) -> tuple[str, dict[str, Any]]:
    """Return a message's text and detail, as the gateway would have made them."""
    text, title = row.ztext or "", (media and media.ztitle) or ""
    if kind in ("photo", "video"):
        return title or text, {"style": _STYLES[row.zmessagetype]} if row.zmessagetype in _STYLES else {}
    if kind == "document":
        names = (name := _file_name(row, media), name.rpartition(".")[0], "")
        return "\n".join(it for it in dict.fromkeys((text, title)) if it not in names), {}
    if kind == "location" and media:
        words = "\n".join(filter(None, (media.zvcardname, media.zvcardstring, title, text)))
        return words, coordinates(media.zlatitude, media.zlongitude, media.zmediaorigin == 1)
    if kind == "contact" and media and media.zvcardstring:
        cards = media.zvcardstring.split("_$!<VCard-Separator>!$_")
        return "\n".join(map(describe_vcard, cards)), {"count": len(cards)}
    if kind == "poll":
        options = _options(receipts)
        return "\n".join([text_at(receipts, 8, 2) or text, *options]), {"options": len(options)}
    if kind == "unknown":
        return text, {"type": f"ios_{row.zmessagetype}"}
    return text, {"preview": title} if row.zmessagetype == _LINK and title else {}


def _file_name(row: Any, media: Any) -> str:
    return str((media and (media.zauthorname or media.ztitle)) or row.ztext or "")


def _attachment(kind: Kind, row: Any, media: Any) -> Attachment | None:
    if not media:
        return attachment_of(kind)
    return attachment_of(
        kind,
        mime=media.zvcardstring,
        file_name=_file_name(row, media) if kind == "document" else "",
        seconds=max(int(media.zmovieduration or 0), 0) if kind in ("voice", "audio", "video") else None,
        size=max(media.zfilesize or 0, 0),
        sha256=digest_from(media.zvcardname),
        media_key=bytes_at(media.zmediakey, 1),
        enc_sha256=bytes_at(media.zmediakey, 2),
        direct_path=text_at(media.zmetadata, 4),
    )


def _quote(metadata: object) -> Quote | None:
    """What a reply quotes, without its copy of the text: nothing here says whether the original has disappeared."""
    quoted = text_at(metadata, 5)
    return Quote(id=quoted, sender=jid_from(text_at(metadata, 6))) if quoted else None


def _reactions(message: Message, receipts: object) -> Iterator[Event]:
    # By field: others' (id, address, emoji, time), and the owner's (id, emoji, time).
    for field, from_me, emoji_field in ((1, False, 3), (2, True, 2)):
        for reaction in values_at(receipts, 7, field):
            if emoji := text_at(reaction, emoji_field):
                yield Reaction(
                    chat=message.chat,
                    sender=None if from_me else jid_from(text_at(reaction, 2)),
                    from_me=from_me,
                    at=number_at(reaction, emoji_field + 1) // 1000 or message.at,
                    target=message.id,
                    emoji=emoji,
                )


def _options(receipts: object) -> list[str]:
    return [text_at(option, 1) for option in values_at(receipts, 8, 3)]


def _votes(poll: Message, receipts: object) -> Iterator[Event]:
    if poll.kind != "poll":
        return
    options = dict(enumerate(_options(receipts)))
    for field in (5, 6):  # others' votes, and the one without an address, which is taken to be this phone's
        for vote in values_at(receipts, 8, field):
            voter = jid_from(text_at(vote, 4))
            choices = [option_digest(options[number]) for number in values_at(vote, 1) if number in options]
            if choices and (voter or field == 6):
                yield Vote(chat=poll.chat, sender=voter, from_me=not voter, at=poll.at, target=poll.id, choices=choices)


def _call(row: Any, group: Any, person: Any) -> ConvertedRow:
    caller = jid_from(row.zgroupcallcreatoruserjidstring)
    chat = chat_of(row.zgroupjidstring or (person.zjidstring if person else caller))
    authored = {"chat": chat, "sender": caller if group.zincoming else None, "from_me": not group.zincoming}
    outcome = "answered" if row.zduration else "failed" if row.zoutcome == 2 else "missed"
    at = past_time(row.zdate + _EPOCH)
    return call_row(authored | {"at": at}, row.zcallidstring, bool(group.zvideo), outcome, row.zduration or 0)
