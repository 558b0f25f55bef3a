"""Removing a person, or a group, for good."""

from datetime import datetime

from recado_core.archive.dedup import placeholder_jid
from recado_core.archive.tables import IN_GROUPS, IN_THEIR_CHAT, TABLES, statements
from recado_core.db.connection import Connection

__all__ = ["IN_GROUPS", "IN_THEIR_CHAT", "addresses_of", "forget", "leave_tombstone", "purge"]


def addresses_of(connection: Connection, jid: str) -> set[str]:
    """Return their aliases, other spellings of their number, and their name in exports if it is theirs alone."""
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
    """Bar all of theirs up to `until`, which is now unless an earlier tombstone is put back or passed on."""
    connection.execute(
        """UPDATE chat SET forgotten_at = greatest(forgotten_at, coalesce(%(until)s, greatest(now(), last_at)))
           WHERE id = %(chat)s""",
        {"until": until, "chat": chat_id},
    )


def purge(connection: Connection, chat_id: int) -> int:
    """Remove what the tombstone covers from every table, and return how many messages went.

    Only their addresses remain, which is how they are recognised when they come again.
    """
    counts = {
        name: [connection.execute(statement, {"chat": chat_id}).rowcount for statement in statements(rules.purge)]
        for name, rules in TABLES.items()
    }
    return counts["message"][0]
