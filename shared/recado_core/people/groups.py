"""Who is in which group. Whoever the reader may not know is counted, and not named."""

from dataclasses import dataclass
from typing import Any

from recado_core.db.connection import Connection
from recado_core.people.names import CHAT_COLUMNS, ChatRef

_RECENT_MESSAGES = 200  # which stand in for a list that WhatsApp has not given
_LISTED = "SELECT person_id, is_admin FROM membership WHERE chat_id = %(chat)s AND NOT has_left"
_SEEN = f"""
    {_LISTED} UNION ALL
    SELECT DISTINCT sender_id, false FROM (
        SELECT sender_id FROM message WHERE chat_id = %(chat)s ORDER BY at DESC, id DESC LIMIT {_RECENT_MESSAGES}
    ) recent
    WHERE sender_id IS NOT NULL
        AND NOT EXISTS (SELECT FROM membership WHERE (chat_id, person_id) = (%(chat)s, sender_id))
"""
_OWNER_HAS_LEFT = """EXISTS (
    SELECT FROM membership, LATERAL (SELECT FROM person WHERE id = person_id AND is_self OFFSET 0) owner
    WHERE chat_id = {chat} AND has_left
)"""
_SHARED = f"""
    WITH found AS (
        SELECT chat_id, is_admin, true AS is_listed FROM membership WHERE person_id = %(person)s AND NOT has_left
        UNION ALL
        SELECT DISTINCT chat_id, false, false FROM (
            SELECT chat_id FROM message WHERE sender_id = %(person)s AND sender_id <> chat_id
            ORDER BY at DESC, id DESC LIMIT {_RECENT_MESSAGES}
        ) recent
        WHERE NOT EXISTS (SELECT FROM membership WHERE (chat_id, person_id) = (recent.chat_id, %(person)s))
    )
    SELECT {CHAT_COLUMNS}, is_admin FROM found, LATERAL (SELECT * FROM chat WHERE id = chat_id OFFSET 0) shared
    WHERE (is_listed OR members_at IS NULL) AND NOT {_OWNER_HAS_LEFT.format(chat="shared.id")}
    ORDER BY last_at DESC NULLS LAST, id
"""


@dataclass(slots=True)
class Membership:
    chat: ChatRef  # the member, or the group that is shared
    is_admin: bool


@dataclass(slots=True)
class MemberPage:
    members: list[Membership]
    total: int
    admins: int
    unnamed: int
    unnamed_admins: int


def members_of(connection: Connection, group_id: int, has_list: bool, offset: int, limit: int) -> MemberPage:
    """Return a page of the members: admins first, then contacts. Without a list, those who wrote lately."""
    rows: list[Any] = connection.execute(
        f"""SELECT person.*, is_admin FROM ({_LISTED if has_list else _SEEN}) listed
            LEFT JOIN LATERAL (SELECT {CHAT_COLUMNS}, name_key FROM person WHERE id = person_id OFFSET 0) person ON true
            ORDER BY NOT is_admin, NOT is_self, saved_name IS NULL, name_key, id""",
        {"chat": group_id},
        binary=True,
    ).fetchall()
    named = [row for row in rows if row.id]
    admins = sum(row.is_admin for row in rows)
    return MemberPage(
        members=[Membership(ChatRef.of(row), row.is_admin) for row in named[offset : offset + limit]],
        total=len(rows),
        admins=admins,
        unnamed=len(rows) - len(named),
        unnamed_admins=admins - sum(row.is_admin for row in named),
    )


def shared_groups(connection: Connection, person_id: int) -> list[Membership]:
    """Return the groups that both this person and the owner are in, the most lately active first."""
    rows: list[Any] = connection.execute(_SHARED, {"person": person_id}).fetchall()
    return [Membership(ChatRef.of(row), row.is_admin) for row in rows]


def owner_has_left(connection: Connection, group_id: int) -> bool:
    return bool(connection.execute(f"SELECT WHERE {_OWNER_HAS_LEFT.format(chat='%s')}", [group_id]).rowcount)
