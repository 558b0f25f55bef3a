"""Storing attachments' keys, and asking for the audio that is transcribed by itself."""

import time
from collections.abc import Sequence
from typing import Any

from recado_core.archive.index import reindex
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, as_json
from recado_core.events import Attachment, Message
from recado_core.identifiers import is_group
from recado_core.jobs.queue import Priority

# A message that comes again, as after a new pairing, may bring a fresh link to a file that we lack.
# One that names a known file is taken for a forward of it, unless it states another size, or only hidden chats have
# that file: then its own bytes must prove it.
_INSERT = """
    INSERT INTO attachment AS known (
        message_id, media_type, mime, file_name, seconds, size, sha256, enc_sha256, media_key, direct_path, state
    )
    SELECT message.id, media_type, mime, file_name, seconds, arrived.size,
        CASE WHEN is_doubted THEN NULL ELSE decode(arrived.sha256, 'hex') END,
        decode(enc_sha256, 'hex'), decode(media_key, 'hex'), direct_path,
        CASE WHEN is_doubted THEN state WHEN outcome IS NOT NULL THEN 'done'
            WHEN on_disk AND state = 'absent' THEN 'unasked' ELSE state END
    FROM json_to_recordset(%s) AS arrived (
        chat_id int, wa_id text, from_me boolean, sender_id int, kind text, media_type text, mime text,
        file_name text, seconds int, size bigint, sha256 text, enc_sha256 text, media_key text, direct_path text,
        state text
    )
    JOIN message USING (chat_id, wa_id, from_me, kind)
    LEFT JOIN LATERAL (
        SELECT outcome, on_disk, (nullif(file.size, 0) <> nullif(arrived.size, 0) AND state <> 'absent') OR (
            origin <> 'import' AND NOT EXISTS (
                SELECT FROM attachment JOIN message holder ON holder.id = message_id
                WHERE attachment.sha256 = file.sha256
                    AND (SELECT id = message.chat_id OR NOT hidden FROM chat WHERE id = holder.chat_id)
            )
        ) AS is_doubted
        FROM file WHERE file.sha256 = decode(arrived.sha256, 'hex') OFFSET 0
    ) known_file ON true
    WHERE message.sender_id IS NOT DISTINCT FROM arrived.sender_id AND deleted_at IS NULL
    ON CONFLICT (message_id) DO UPDATE SET
        (sha256, enc_sha256, media_key, direct_path) = (
            coalesce(excluded.sha256, known.sha256), excluded.enc_sha256, excluded.media_key, excluded.direct_path
        ),
        state = CASE WHEN known.state = 'done' OR (known.state = 'waiting' AND excluded.state <> 'done')
            THEN known.state ELSE excluded.state END
    WHERE excluded.media_key IS NOT NULL AND excluded.direct_path NOT IN ('', known.direct_path)
        AND coalesce(known.sha256 = excluded.sha256, true)
    RETURNING message_id, state
"""


def store_attachments(
    connection: Connection, messages: Sequence[tuple[Message, dict[str, Any]]], preferences: Preferences
) -> None:
    """Each message comes with the row that it was stored as."""
    rows = (
        row | vars(attachment) | {"state": _first_state(message, attachment, preferences)}
        for message, row in messages
        if (attachment := message.attachment)
    )
    stored = connection.execute(_INSERT, [as_json(rows)]).fetchall()
    if waiting := [row.message_id for row in stored if row.state == "waiting"]:
        connection.execute(
            "SELECT want_media(id, CASE origin WHEN 'live' THEN %s ELSE %s END) FROM message WHERE id = ANY (%s)",
            [int(Priority.LIVE), int(Priority.HISTORY), waiting],
        )
    reindex(connection, [row.message_id for row in stored if row.state == "done"])


def _first_state(message: Message, attachment: Attachment, preferences: Preferences) -> str:
    if not (attachment.media_key and attachment.direct_path):
        return "absent"
    if attachment.media_type != "audio":
        return "unasked"
    if is_group(message.chat) and not preferences.transcribe_groups:
        return "in_group"
    return "waiting" if time.time() - message.at < preferences.transcribe_days * 86_400 else "too_old"
