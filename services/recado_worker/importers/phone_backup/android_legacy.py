"""Android's `msgstore.db` until early 2022, which kept nearly everything in one table, `messages`."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import Any

from recado_core.events import Message, Revoke
from recado_core.identifiers import is_group
from recado_core.storage.foreign_sqlite import columns_of, read_table
from recado_worker.importers.phone_backup.android import KINDS, AndroidReader
from recado_worker.importers.phone_backup.reading import (
    BackupContents,
    Related,
    convert_or_count,
    coordinates,
    digest_from,
    first_of,
    jid_from,
    past_time,
    with_related,
)
from recado_worker.importers.rows import ConvertedRow, attachment_of, chat_of

_COLUMNS = (
    "_id key_remote_jid key_from_me key_id status data timestamp media_wa_type media_mime_type media_size media_name "
    "media_caption media_hash media_duration origin latitude longitude remote_resource"
)
_SYSTEM_STATUS, _DELETED, _LIVE_LOCATION = 6, 15, 16


def is_legacy_android(database: sqlite3.Connection) -> bool:
    return {"key_remote_jid", "key_id", "timestamp", "status"} <= columns_of(database, "messages")


class LegacyAndroidReader(AndroidReader):
    def contents(self) -> BackupContents:
        contents = super().contents()
        for chat, is_system, count, first, last in self._database.execute(
            f"""SELECT key_remote_jid, status = {_SYSTEM_STATUS}, count(*),
                    coalesce(min(timestamp + 0), 0) / 1000, coalesce(max(timestamp + 0), 0) / 1000
                FROM messages GROUP BY 1, 2"""
        ):
            contents.rows += count
            contents.add(None if is_system else jid_from(chat), count, first, last)
        return contents

    def rows(self, counts: Counter[str]) -> Iterator[ConvertedRow]:
        for row, related in with_related(
            read_table(self._database, "messages", _COLUMNS, in_order=True),
            media=read_table(self._database, "message_media", "message_row_id file_path", in_order=True),
            timer=read_table(self._database, "message_ephemeral", "message_row_id duration", in_order=True),
        ):
            if row.key_id != "-1":  # the first row is a dummy
                yield convert_or_count(counts, _convert, row, related)
        yield from super().rows(counts)


def _convert(row: Any, related: Related) -> ConvertedRow:
    chat, code = chat_of(row.key_remote_jid), int(row.media_wa_type or 0)
    if row.status == _SYSTEM_STATUS or code in (7, 8, 10, 36):
        return ConvertedRow([])
    sender = jid_from(row.remote_resource) if is_group(chat) and not row.key_from_me else None
    authored: dict[str, Any] = {"chat": chat, "sender": sender, "from_me": bool(row.key_from_me)}
    authored["at"] = past_time(row.timestamp / 1000)
    if code == _DELETED:
        return ConvertedRow(
            [Message(**authored, id=row.key_id, origin="import"), Revoke(**authored, target=row.key_id)]
        )
    kind = "voice" if (code, row.origin) == (2, 1) else KINDS.get(code, "unknown")
    media, timer = first_of(related, "media"), first_of(related, "timer")
    message = Message(
        **authored,
        id=row.key_id,
        kind=kind,
        text={"text": row.data, "contact": row.media_name, "location": row.media_name}.get(kind, row.media_caption)
        or "",
        detail=coordinates(row.latitude, row.longitude, code == _LIVE_LOCATION) if kind == "location" else None,
        attachment=attachment_of(
            kind,
            mime=row.media_mime_type,
            file_name=row.media_name if kind == "document" else "",
            seconds=row.media_duration if kind != "document" else None,
            size=row.media_size,
            sha256=digest_from(row.media_hash),
        ),
        expires_in=timer.duration if timer else 0,
        origin="import",
    )
    return ConvertedRow([message], str(media.file_path or "") if media and message.attachment else "")
