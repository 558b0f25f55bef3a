"""One person, one chat: joining two chats once we learn that their addresses are one person's."""

from collections.abc import Iterable, Sequence

from recado_core.archive import amendments, dedup, quotes
from recado_core.archive.forgetting import forget, purge
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import Alias
from recado_core.identifiers import is_lid, is_phone

# Of a message stored under both addresses the copy that knows more stays, else the one with the lower number.
_DROP_TWINS = """
    DELETE FROM message WHERE id IN (
        SELECT CASE
            WHEN (moved.deleted_at IS NOT NULL, moved.edited_at IS NOT NULL, moved.kind <> 'undecryptable', twin.id)
                > (twin.deleted_at IS NOT NULL, twin.edited_at IS NOT NULL, twin.kind <> 'undecryptable', moved.id)
            THEN twin.id ELSE moved.id END
        FROM message moved JOIN message twin
            ON twin.chat_id = CASE moved.chat_id WHEN %(gone)s THEN %(kept)s ELSE moved.chat_id END
            AND (twin.wa_id, twin.from_me) = (moved.wa_id, moved.from_me)
            AND (moved.from_me OR twin.sender_id = %(kept)s)
        WHERE moved.chat_id = %(gone)s OR (moved.sender_id = %(gone)s AND moved.sender_id <> moved.chat_id)
    )
"""
_DROP_SUPERSEDED = """
    DELETE FROM {table} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (
            SELECT ctid, row_number() OVER (
                PARTITION BY CASE chat_id WHEN %(gone)s THEN %(kept)s ELSE chat_id END, target, from_me {columns}
                ORDER BY at DESC
            ) AS rank
            FROM {table} WHERE chat_id IN (%(kept)s, %(gone)s) OR sender_id IN (%(kept)s, %(gone)s)
        ) ranked WHERE rank > 1
    ))
"""
_MOVE = """
    chat_id = CASE chat_id WHEN %(gone)s THEN %(kept)s ELSE chat_id END,
    sender_id = CASE sender_id WHEN %(gone)s THEN %(kept)s ELSE sender_id END
"""
_INHERIT = """
    UPDATE chat SET
        is_self = chat.is_self OR gone.is_self,
        hidden = chat.hidden OR gone.hidden,
        was_locked = chat.was_locked OR gone.was_locked,
        forgotten_at = greatest(chat.forgotten_at, gone.forgotten_at),
        saved_name = coalesce(chat.saved_name, gone.saved_name),
        business_name = coalesce(chat.business_name, gone.business_name),
        chosen_name = CASE WHEN gone.chosen_at > coalesce(chat.chosen_at, '-infinity')
            THEN gone.chosen_name ELSE chat.chosen_name END,
        chosen_at = greatest(chat.chosen_at, gone.chosen_at),
        timer = CASE WHEN gone.timer_set_at > coalesce(chat.timer_set_at, '-infinity')
            THEN gone.timer ELSE chat.timer END,
        timer_set_at = greatest(chat.timer_set_at, gone.timer_set_at),
        dismissed_until = CASE WHEN gone.dismissed_at > coalesce(chat.dismissed_at, '-infinity')
            THEN gone.dismissed_until ELSE chat.dismissed_until END,
        dismissed_at = greatest(chat.dismissed_at, gone.dismissed_at),
        dismissed_after = greatest(chat.dismissed_after, gone.dismissed_after),
        message_count = chat.message_count + gone.message_count,
        first_at = least(chat.first_at, gone.first_at),
        last_in_at = greatest(chat.last_in_at, gone.last_in_at),
        last_out_at = greatest(chat.last_out_at, gone.last_out_at)
    FROM chat gone WHERE chat.id = %(kept)s AND gone.id = %(gone)s
"""


def respell_typed_numbers(connection: Connection, jids: Iterable[str]) -> None:
    """A chat known only from exports has its number as the owner typed it. WhatsApp may spell it otherwise."""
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
    """Of two chats the one with more messages stays, those in groups counted too, so that fewer rows move."""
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
    """Message numbers and change numbers stay as they are."""
    dedup.drop_between(connection, kept, gone)
    pair = {"kept": kept, "gone": gone}
    for table, columns in (("reaction", ""), ("amendment", ", is_deletion")):
        connection.execute(_DROP_SUPERSEDED.format(table=table, columns=columns), pair)
        connection.execute(f"UPDATE {table} SET {_MOVE} WHERE %(gone)s IN (chat_id, sender_id)", pair)
    for statement in (
        _DROP_TWINS,
        f"UPDATE message SET {_MOVE} WHERE chat_id = %(gone)s OR (sender_id = %(gone)s AND sender_id <> chat_id)",
        "UPDATE message SET quote_sender_id = %(kept)s WHERE quote_sender_id = %(gone)s AND quote_text IS NOT NULL",
        """WITH moved AS (DELETE FROM admin_change WHERE person_id = %(gone)s RETURNING *)
           INSERT INTO admin_change SELECT chat_id, %(kept)s, at, is_admin FROM moved ON CONFLICT DO NOTHING""",
        "UPDATE address SET chat_id = %(kept)s WHERE chat_id = %(gone)s",
        _INHERIT,
        "DELETE FROM chat WHERE id = %(gone)s",
    ):
        connection.execute(statement, pair)
    if scalar(connection, "SELECT forgotten_at FROM chat WHERE id = %s", [kept]):
        purge(connection, kept)
    # In a group the merged person may be an amendment's author, or the author of its target.
    waiting = connection.execute("SELECT DISTINCT chat_id FROM amendment").fetchall()
    amendments.settle(connection, [row.chat_id for row in waiting])
    quotes.drop_copies_in(connection, kept)
