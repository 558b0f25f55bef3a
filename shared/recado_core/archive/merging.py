"""One person, one chat: joining two chats once we learn that their addresses are one person's."""

from collections.abc import Iterable, Sequence

from recado_core.archive import amendments, dedup, quotes
from recado_core.archive.forgetting import forget, purge
from recado_core.archive.tables import TABLES, statements
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import Alias
from recado_core.identifiers import is_lid, is_phone


def respell_typed_numbers(connection: Connection, jids: Iterable[str]) -> None:
    """Give chats known only from exports WhatsApp's spelling of their number, in place of the one that was typed."""
    connection.execute(
        """WITH typed AS (
               SELECT DISTINCT ON (id) id, told.jid FROM unnest(%s::text[]) AS told (jid), LATERAL (
                   SELECT spelled AS id FROM chats_spelled_like(told.jid) spelled
                   WHERE (SELECT count(*) FROM address WHERE chat_id = spelled) = 1
                       AND (SELECT bool_and(wa_id LIKE 'export:%%') FROM message WHERE chat_id = spelled)
                   LIMIT 1
               ) found
               WHERE (SELECT chat_id FROM address WHERE address.jid = told.jid) IS NULL
           ),
           respelled AS (UPDATE chat SET jid = typed.jid FROM typed WHERE chat.id = typed.id)
           INSERT INTO address (jid, chat_id) SELECT jid, id FROM typed""",
        [list(filter(is_phone, jids))],
    )


def store_aliases(connection: Connection, aliases: Sequence[Alias]) -> None:
    pairs = dict.fromkeys((alias.phone, alias.lid) for alias in aliases if is_phone(alias.phone) and is_lid(alias.lid))
    news = connection.execute(
        """SELECT phone, lid FROM json_to_recordset(%s) AS pair (phone text, lid text)
           WHERE ((SELECT chat_id FROM address WHERE jid = phone) = (SELECT chat_id FROM address WHERE jid = lid))
               IS NOT true""",
        [as_json({"phone": phone, "lid": lid} for phone, lid in pairs)],
    )
    for phone, lid in news.fetchall():
        _link(connection, phone, lid)


def _link(connection: Connection, phone: str, lid: str) -> None:
    """Put both addresses on one chat. The one with more messages, in groups too, stays, so that fewer rows move."""
    chat_ids = scalar(
        connection,
        """SELECT array_agg(id ORDER BY message_count + (
               SELECT count(*) FROM message WHERE sender_id = chat.id AND sender_id <> chat_id
           ) DESC, id)
           FROM chat WHERE id IN (SELECT chat_id FROM address WHERE jid IN (%s, %s))""",
        [phone, lid],
    ) or [scalar(connection, "INSERT INTO chat (jid) VALUES (%s) RETURNING id", [phone])]
    if len(chat_ids) == 2:
        _merge(connection, *chat_ids)
    connection.execute(
        """WITH renamed AS (UPDATE chat SET jid = %(phone)s WHERE id = %(chat)s AND jid <> %(phone)s)
           INSERT INTO address (jid, chat_id) VALUES (%(phone)s, %(chat)s), (%(lid)s, %(chat)s)
           ON CONFLICT DO NOTHING""",
        {"phone": phone, "lid": lid, "chat": chat_ids[0]},
    )
    inherited = "SELECT nullif(tombstone_for(%s), forgotten_at) FROM chat WHERE id = %s"
    if until := scalar(connection, inherited, [phone, chat_ids[0]]):  # from another spelling of the number
        forget(connection, chat_ids[0], until)


def _merge(connection: Connection, kept: int, gone: int) -> None:
    """Move everything of one chat to the other. Message numbers and change numbers stay as they are."""
    dedup.drop_between(connection, kept, gone)
    for rules in TABLES.values():
        for statement in statements(rules.merge):
            connection.execute(statement, {"kept": kept, "gone": gone})
    if scalar(connection, "SELECT forgotten_at FROM chat WHERE id = %s", [kept]):
        purge(connection, kept)
    # In a group the merged person may be an amendment's author, or the author of its target.
    spoken_in = scalar(
        connection,
        """SELECT array_agg(DISTINCT chat_id) FROM (
               SELECT chat_id FROM message WHERE sender_id = %(kept)s AND sender_id <> chat_id
               UNION ALL SELECT chat_id FROM admin_change WHERE person_id = %(kept)s
           ) spoken""",
        {"kept": kept},
    )
    amendments.settle(connection, [kept, *(spoken_in or ())])
    quotes.drop_copies_in(connection, kept)
