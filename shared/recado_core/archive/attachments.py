"""Attachments and their states: storing keys, choosing what is fetched unasked, and recording how a download ended.

With `files` and db/sql/30_media.sql it holds every write to these states. docs/development/states.md explains them.
Call all but the queries inside `writing`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from psycopg.rows import class_row

from recado_core.archive import files
from recado_core.archive.index import reindex
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, as_array, as_json
from recado_core.events import Attachment, Message
from recado_core.jobs.kinds import Priority

Unfetched = Literal["expired", "failed", "absent", "over_quota", "no_room"]

RECENT_DAYS = 7  # unless the owner says otherwise, older audio is heard when idle, and by an outside service on consent

# A message that comes again, as after a new pairing, may bring a fresh link to a file that we lack.
_INSERT = """
    INSERT INTO attachment AS known (
        message_id, media_type, mime, file_name, seconds, size, claimed_sha256, sha256, enc_sha256, media_key,
        direct_path, state
    )
    SELECT message.id, media_type, mime, file_name, seconds, size, decode(sha256, 'hex'),
        CASE WHEN is_verified THEN decode(sha256, 'hex') END, decode(enc_sha256, 'hex'), decode(media_key, 'hex'),
        direct_path, CASE WHEN media_key IS NULL OR direct_path = '' THEN 'absent' ELSE 'new' END
    FROM json_to_recordset(%s) AS arrived (
        chat_id int, wa_id text, from_me boolean, sender_id int, kind text, media_type text, mime text, file_name text,
        seconds int, size bigint, sha256 text, is_verified boolean, enc_sha256 text, media_key text, direct_path text
    )
    JOIN message USING (chat_id, wa_id, from_me, kind)
    WHERE message.sender_id IS NOT DISTINCT FROM arrived.sender_id AND deleted_at IS NULL
    ON CONFLICT (message_id) DO UPDATE SET
        sha256 = coalesce(known.sha256, excluded.sha256),
        claimed_sha256 = coalesce(known.claimed_sha256, excluded.claimed_sha256),
        enc_sha256 = CASE excluded.state WHEN 'new' THEN excluded.enc_sha256 ELSE known.enc_sha256 END,
        media_key = CASE excluded.state WHEN 'new' THEN excluded.media_key ELSE known.media_key END,
        direct_path = CASE excluded.state WHEN 'new' THEN excluded.direct_path ELSE known.direct_path END,
        state = CASE WHEN excluded.state = 'new' AND known.state NOT IN ('done', 'waiting')
            THEN 'new' ELSE known.state END
    WHERE coalesce(known.claimed_sha256 = excluded.claimed_sha256, true) AND (
        (excluded.state = 'new' AND excluded.direct_path <> known.direct_path)
        OR (excluded.sha256 IS NOT NULL AND known.sha256 IS NULL)
    )
    RETURNING message_id
"""
# What is fetched unasked, and how urgently. `wanted_state` is `waiting`, or the reason why it waits to be asked for.
_POLICY = f"""
    SELECT message_id, state, at,
        CASE
            WHEN state = 'waiting' THEN 'waiting'
            WHEN state = 'unapproved' AND NOT is_recent_audio AND NOT %(send_all_audio)s
                AND (SELECT engine = 'api' FROM speech_engine) THEN 'unapproved'
            WHEN media_type = 'audio' AND is_group AND NOT %(groups)s THEN 'in_group'
            WHEN media_type = 'audio' AND at <= now() - make_interval(days => %(days)s) THEN 'too_old'
            WHEN media_type <> 'audio' AND (
                NOT (kind = 'document' OR (kind = 'photo' AND NOT is_group))
                OR (%(retention_days)s > 0 AND at < now() - make_interval(days => %(retention_days)s))
            ) THEN 'unasked'
            -- Years of history would otherwise be that many refused requests.
            WHEN NOT is_live AND sha256 IS NULL AND link_expiry(direct_path) < now() THEN 'expired'
            ELSE 'waiting'
        END AS wanted_state,
        CASE
            WHEN needs_proof THEN {Priority.DEFERRED}
            WHEN is_recent_audio THEN CASE WHEN is_live THEN {Priority.LIVE} ELSE {Priority.HISTORY} END
            WHEN is_live THEN {Priority.DEFERRED}
            ELSE {Priority.IDLE}
        END AS priority
    FROM attachment JOIN message ON message.id = message_id JOIN chat ON chat.id = chat_id, LATERAL (
        SELECT media_type = 'audio' AND (NOT is_group OR %(recent_groups)s)
            AND at > now() - make_interval(days => %(recent_days)s) AS is_recent_audio,
            %(is_arriving)s AND origin = 'live' AS is_live
    ) scope
"""
_HAS_NO_JOB = """
    NOT EXISTS (SELECT FROM pending_job WHERE kind = 'download' AND subject = message_id::text) AND NOT EXISTS (
        SELECT FROM pending_job WHERE kind IN ('transcribe', 'extract') AND subject = encode(sha256, 'hex')
    )
"""
_AWAITS_POLICY = "state IN ('new', 'in_group', 'too_old', 'unapproved', 'over_quota', 'no_room', 'waiting')"


class VerifiedAttachment(Attachment):
    """An attachment whose bytes, or transcript, an import brings along. No event from WhatsApp can be one."""

    is_verified: bool = True


@dataclass(frozen=True)
class Download:
    """An attachment that waits for its bytes. The size and the hashes are the sender's claims."""

    message_id: int
    media_type: str
    size: int | None
    claimed_sha256: bytes | None
    enc_sha256: bytes | None
    media_key: bytes | None
    direct_path: str
    needs_proof: bool
    has_file: bool
    has_expired: bool  # by what its link says


def store_attachments(
    connection: Connection, messages: Sequence[tuple[Message, dict[str, Any]]], preferences: Preferences
) -> None:
    """Store the attachments of these messages, each given with its row, and ask for those that are fetched unasked."""
    rows = (row | vars(attachment) for message, row in messages if (attachment := message.attachment))
    if stored := [row.message_id for row in connection.execute(_INSERT, [as_json(rows)])]:
        apply_policy(connection, stored, preferences, is_arriving=True)


def attach_imported(connection: Connection, message_id: int, attachment: Attachment) -> None:
    """Link a stored message that has no file to one that an import brings. `files.add_file` must follow."""
    connection.execute(
        """INSERT INTO attachment AS known
               (message_id, media_type, mime, file_name, size, sha256, claimed_sha256, state)
           VALUES (%(id)s, %(media_type)s, %(mime)s, %(file_name)s, %(size)s, %(sha256)s, %(sha256)s, 'absent')
           ON CONFLICT (message_id) DO UPDATE
           SET (size, sha256, claimed_sha256, state) = (excluded.size, excluded.sha256, excluded.sha256, 'absent')
           WHERE known.sha256 IS NULL""",
        vars(attachment) | {"id": message_id},
    )


def apply_policy(
    connection: Connection, message_ids: Sequence[int], preferences: Preferences, is_arriving: bool = False
) -> None:
    """Ask for those of these attachments that are fetched unasked, and record why the others are not."""
    values = _policy_values(preferences, is_arriving) | {"ids": as_array(message_ids)}
    wanted = connection.execute(
        f"""WITH policy AS ({_POLICY} WHERE message_id = ANY (%(ids)s::bigint[]) AND {_AWAITS_POLICY}), changed AS (
                UPDATE attachment SET state = wanted_state FROM policy
                WHERE attachment.message_id = policy.message_id AND policy.state <> wanted_state
            )
            SELECT message_id, priority FROM policy WHERE wanted_state = 'waiting' ORDER BY message_id""",
        values,
    ).fetchall()
    if wanted:
        connection.execute(
            "SELECT want_media(id, priority) FROM unnest(%s::bigint[], %s::int[]) AS wanted (id, priority)",
            [as_array(column) for column in zip(*wanted, strict=True)],
        )


def out_of_step(connection: Connection, preferences: Preferences) -> list[int]:
    """The attachments that the policy now treats otherwise, or that wait with no job, as after a restore."""
    rows = connection.execute(
        f"""SELECT message_id FROM (
                {_POLICY} WHERE state IN ('new', 'in_group', 'too_old', 'unapproved')
                    OR (state = 'waiting' AND {_HAS_NO_JOB})
            ) policy WHERE state <> wanted_state OR state = 'waiting' ORDER BY priority, at DESC""",
        _policy_values(preferences, is_arriving=False),
    )
    return [row.message_id for row in rows]


def _policy_values(preferences: Preferences, is_arriving: bool) -> dict[str, object]:
    stated = preferences.model_fields_set
    return {
        "days": preferences.transcribe_days,
        "groups": preferences.transcribe_groups,
        "recent_days": preferences.transcribe_days if "transcribe_days" in stated else RECENT_DAYS,
        "recent_groups": preferences.transcribe_groups and "transcribe_groups" in stated,
        "send_all_audio": preferences.send_all_audio,
        "retention_days": preferences.media_retention_days,
        "is_arriving": is_arriving,
    }


def pending_download(connection: Connection, message_id: int) -> Download | None:
    """The message's attachment, if it is still wanted."""
    query = """
        SELECT message_id, media_type, attachment.size, claimed_sha256, enc_sha256, media_key, direct_path, needs_proof,
            coalesce(on_disk, false) AS has_file, coalesce(link_expiry(direct_path) < now(), false) AS has_expired
        FROM attachment LEFT JOIN file USING (sha256) WHERE message_id = %s AND state = 'waiting'"""
    return connection.cursor(row_factory=class_row(Download)).execute(query, [message_id]).fetchone()


def link(connection: Connection, message_id: int, sha256: bytes, size: int) -> None:
    """Link an attachment to the file that its own key has proved it to be. `files.read_next` must follow."""
    connection.execute(
        "UPDATE attachment SET (sha256, claimed_sha256, size, needs_proof) = (%s, %s, %s, false) WHERE message_id = %s",
        [sha256, sha256, size, message_id],
    )


def mark_unfetched(connection: Connection, download: Download, state: Unfetched, size: int | None = None) -> None:
    """Record why the bytes did not come. `size` is the true one, where the network has told it."""
    connection.execute(
        """UPDATE attachment SET state = %s, size = coalesce(%s, size), needs_proof = false, given_up_at = now()
           WHERE message_id = %s""",
        [state, size, download.message_id],
    )
    if download.needs_proof:
        connection.execute("SELECT drop_files_if_unused(ARRAY[%s])", [download.claimed_sha256])
        reindex(connection, [download.message_id], is_news=False)
    _tell_of_recent_audio(connection, [download.message_id])
    if download.claimed_sha256:
        supply_from_forward(connection, download.claimed_sha256, Priority.LIVE)


def supply_from_forward(connection: Connection, sha256: bytes, priority: Priority) -> None:
    """Give an expired attachment the file that the owner has since forwarded to themselves, or within that chat.

    Not if another chat names the same hash: the owner may have meant that one, and this may be a false claim.
    """
    supplied = connection.execute(
        """WITH named AS (
               SELECT message.id, at, chat_id, from_me, is_self, sha256 IS NOT NULL AS has_file, state
               FROM attachment JOIN message ON message.id = message_id JOIN chat ON chat.id = chat_id
               WHERE claimed_sha256 = %(hash)s
           )
           UPDATE attachment SET sha256 = %(hash)s, state = 'waiting' FROM named note
           WHERE message_id = note.id AND note.state = 'expired' AND NOT note.has_file
               AND (SELECT count(DISTINCT chat_id) <= 1 FROM named WHERE NOT is_self)
               AND (note.at, note.id) < (
                   SELECT at, id FROM named WHERE from_me AND has_file ORDER BY at DESC, id DESC LIMIT 1
               )
               AND EXISTS (SELECT FROM file WHERE sha256 = %(hash)s)""",
        {"hash": sha256},
    )
    if supplied.rowcount:
        files.read_next(connection, sha256, priority)


def hold_for_consent(connection: Connection, sha256: bytes) -> None:
    """Mark this audio as waiting for the owner to let it go to an outside service."""
    held = connection.execute(
        "UPDATE attachment SET state = 'unapproved' WHERE sha256 = %s AND state = 'waiting' RETURNING message_id",
        [sha256],
    )
    _tell_of_recent_audio(connection, [row.message_id for row in held])


def _tell_of_recent_audio(connection: Connection, message_ids: Sequence[int]) -> None:
    """Bring to cursors again the notes that will get no transcript. Nobody waits for an old one's."""
    recent = connection.execute(
        """SELECT id FROM message JOIN attachment ON message_id = id
           WHERE id = ANY (%s) AND media_type = 'audio' AND at > now() - make_interval(days => %s)""",
        [list(message_ids), RECENT_DAYS],
    )
    reindex(connection, [row.id for row in recent])
