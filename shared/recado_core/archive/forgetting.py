"""Removing a person, or a group, for good."""

from datetime import datetime

from recado_core.archive.dedup import placeholder_jid
from recado_core.db.connection import Connection

_COVERED = "at <= (SELECT forgotten_at FROM chat WHERE id = %(chat)s)"
# Apart, each follows an index in time order.
IN_THEIR_CHAT = f"chat_id = %(chat)s AND {_COVERED}"
IN_GROUPS = f"sender_id = %(chat)s AND sender_id <> chat_id AND {_COVERED}"
_THEIRS = f"({IN_THEIR_CHAT}) OR ({IN_GROUPS})"


def addresses_of(connection: Connection, jid: str) -> set[str]:
    """Their aliases, other spellings of their number, and their name in exports, unless another bears it too."""
    rows = connection.execute(
        """WITH theirs AS (
               SELECT spelled FROM address, chats_spelled_like(jid) spelled
               WHERE chat_id IN (SELECT chats_spelled_like(%s))
           )
           SELECT address.jid, is_group, CASE
               WHEN chat.jid ~ 'export' OR EXISTS (
                   SELECT FROM chat other
                   WHERE (other.name_key, other.is_group) = (chat.name_key, chat.is_group) AND other.jid !~ 'export'
                       AND (other.saved_name IS NULL) = (chat.saved_name IS NULL) AND other.id NOT IN (TABLE theirs)
               ) THEN NULL
               WHEN saved_name IS NULL AND NOT is_group THEN '~' || name
               ELSE name
           END AS name
           FROM chat JOIN address ON chat_id = id WHERE id IN (TABLE theirs)""",
        [jid],
    ).fetchall()
    return {
        jid,
        *(row.jid for row in rows),
        *(placeholder_jid(row.name, is_group=row.is_group) for row in rows if row.name),
    }


def forget(connection: Connection, chat_id: int, until: datetime | None = None) -> int:
    """Leave a tombstone and remove what it covers, in groups too. Returns how many messages went."""
    leave_tombstone(connection, chat_id, until)
    return purge(connection, chat_id)


def leave_tombstone(connection: Connection, chat_id: int, until: datetime | None = None) -> None:
    """`until` is now, unless an earlier tombstone is being put back or passed on."""
    connection.execute(
        """UPDATE chat SET forgotten_at = greatest(forgotten_at, coalesce(%(until)s, greatest(now(), last_at)))
           WHERE id = %(chat)s""",
        {"until": until, "chat": chat_id},
    )


def purge(connection: Connection, chat_id: int) -> int:
    """Only their addresses remain, which is how they are recognised when they come again."""
    chat = {"chat": chat_id}
    removed = connection.execute(f"DELETE FROM message WHERE {_THEIRS}", chat).rowcount
    for statement in (
        f"DELETE FROM reaction WHERE {_THEIRS}",
        f"DELETE FROM amendment WHERE {_THEIRS}",
        "DELETE FROM admin_change WHERE %(chat)s IN (chat_id, person_id)",
        "UPDATE message SET quote_text = NULL WHERE %(chat)s IN (chat_id, quote_sender_id) AND quote_text IS NOT NULL",
        """DELETE FROM set_aside USING address
           WHERE chat_id = %(chat)s AND (chat_jid = jid OR position(split_part(jid, '@', 1)::bytea IN payload) > 0)""",
        """UPDATE chat SET saved_name = NULL, business_name = NULL, chosen_name = NULL, chosen_at = NULL,
               dismissed_at = NULL, dismissed_until = NULL, dismissed_after = NULL
           WHERE id = %(chat)s AND message_count = 0""",
    ):
        connection.execute(statement, chat)
    return removed
