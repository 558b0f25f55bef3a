"""What happens to each table when two chats merge, when a chat is forgotten, and when one is exported.

Every table is declared here: a test compares `TABLES` with the database's catalogue.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Exempt:
    """Says why a table needs no statement."""

    reason: str


@dataclass(frozen=True)
class TableRules:
    """SQL for one table. Merges and purges run under the roles of ingest, the worker and the console."""

    merge: Sequence[str] | Exempt  # moves rows from the chat with the id %(gone)s to %(kept)s
    purge: Sequence[str] | Exempt  # removes what is held on the chat with the id %(chat)s
    export: Mapping[str, str] | Exempt  # by key in data.json; their chats are %(ids)s, their addresses %(jids)s


def statements(rule: Sequence[str] | Exempt) -> Sequence[str]:
    return () if isinstance(rule, Exempt) else rule


def export_queries() -> dict[str, str]:
    rules = (table.export for table in TABLES.values())
    return {key: query for rule in rules if not isinstance(rule, Exempt) for key, query in rule.items()}


def _exempt(reason: str) -> TableRules:
    return TableRules(Exempt(reason), Exempt(reason), Exempt(reason))


_COVERED = "at <= (SELECT forgotten_at FROM chat WHERE id = %(chat)s)"
# Used one at a time, each of these follows an index in time order.
IN_THEIR_CHAT = f"chat_id = %(chat)s AND {_COVERED}"
IN_GROUPS = f"sender_id = %(chat)s AND sender_id <> chat_id AND {_COVERED}"
_FORGOTTEN = f"({IN_THEIR_CHAT}) OR ({IN_GROUPS})"

_CHAT = "(SELECT jid FROM chat WHERE id = chat_id) AS chat"
_AUTHOR = "from_me, (SELECT jid FROM chat WHERE id = sender_id) AS sender"
_ADDRESSED_TO_THEM = "keys_of(aliases) && (SELECT keys_of(%(jids)s))"

_KNOWLEDGE = """{0}.deleted_at IS NOT NULL, coalesce({0}.edited_at, '-infinity'),
    {0}.kind NOT IN ('undecryptable', 'disappeared'),
    ({0}.detail ->> 'outcome') IS DISTINCT FROM 'incoming'"""
# Of a message stored under both addresses the copy that knows more stays, else the one with the lower number.
_DROP_DUPLICATES = f"""
    DELETE FROM message WHERE id IN (
        SELECT CASE
            WHEN ({_KNOWLEDGE.format("moved")}, other.id) > ({_KNOWLEDGE.format("other")}, moved.id)
            THEN other.id ELSE moved.id END
        FROM message moved JOIN message other
            ON other.chat_id = CASE moved.chat_id WHEN %(gone)s THEN %(kept)s ELSE moved.chat_id END
            AND (other.wa_id, other.from_me) = (moved.wa_id, moved.from_me)
            AND (moved.from_me OR other.sender_id = %(kept)s)
        WHERE moved.chat_id = %(gone)s OR (moved.sender_id = %(gone)s AND moved.sender_id <> moved.chat_id)
    )
"""
# Whichever copy stays, one that WhatsApp delivered means that no import's undo may remove it.
_CONFIRM_DUPLICATES = """
    UPDATE message SET import_id = NULL WHERE id IN (
        SELECT unnest(ARRAY[moved.id, other.id]) FROM message moved JOIN message other
            ON other.chat_id = CASE moved.chat_id WHEN %(gone)s THEN %(kept)s ELSE moved.chat_id END
            AND (other.wa_id, other.from_me) = (moved.wa_id, moved.from_me)
            AND (moved.from_me OR other.sender_id = %(kept)s)
        WHERE (moved.chat_id = %(gone)s OR (moved.sender_id = %(gone)s AND moved.sender_id <> moved.chat_id))
            AND num_nulls(moved.import_id, other.import_id) = 1 AND EXISTS (SELECT FROM import_run)
    )
"""
_DROP_SUPERSEDED = """
    DELETE FROM {table} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (
            SELECT ctid, row_number() OVER (
                PARTITION BY CASE chat_id WHEN %(gone)s THEN %(kept)s ELSE chat_id END, target, from_me {columns}
                ORDER BY at DESC {tie_break}
            ) AS rank
            FROM {table} WHERE chat_id IN (%(kept)s, %(gone)s) OR sender_id IN (%(kept)s, %(gone)s)
        ) ranked WHERE rank > 1
    ))
"""
_MOVE = """
    chat_id = CASE chat_id WHEN %(gone)s THEN %(kept)s ELSE chat_id END,
    sender_id = CASE sender_id WHEN %(gone)s THEN %(kept)s ELSE sender_id END
"""


def _later(column: str, set_at: str) -> str:
    """Return the assignments that keep whichever chat's value was set later."""
    return f"""{column} = CASE WHEN gone.{set_at} > coalesce(chat.{set_at}, '-infinity')
            THEN gone.{column} ELSE chat.{column} END,
        {set_at} = greatest(chat.{set_at}, gone.{set_at})"""


# What a chat takes over from `gone`, another row for the same person or group.
INHERITED_CHAT_COLUMNS = f"""
        is_self = chat.is_self OR gone.is_self,
        hidden = chat.hidden OR gone.hidden,
        was_locked = chat.was_locked OR gone.was_locked,
        forgotten_at = greatest(chat.forgotten_at, gone.forgotten_at),
        saved_name = coalesce(chat.saved_name, gone.saved_name),
        business_name = coalesce(chat.business_name, gone.business_name),
        {_later("chosen_name", "chosen_at")},
        {_later("timer", "timer_set_at")},
        {_later("archived", "archived_at")},
        {_later("pinned", "pinned_at")},
        {_later("muted_until", "muted_at")},
        {_later("description", "described_at")},
        members_at = greatest(chat.members_at, gone.members_at),
        {_later("dismissed_until", "dismissed_at")},
        dismissed_after = greatest(chat.dismissed_after, gone.dismissed_after),
        message_count = chat.message_count + gone.message_count,
        first_at = least(chat.first_at, gone.first_at),
        last_in_at = greatest(chat.last_in_at, gone.last_in_at),
        last_out_at = greatest(chat.last_out_at, gone.last_out_at)
"""
_INHERIT = f"UPDATE chat SET {INHERITED_CHAT_COLUMNS} FROM chat gone WHERE chat.id = %(kept)s AND gone.id = %(gone)s"


def _about_messages(table: str, key: str, columns: str, identity: str = "", tie_break: str = "") -> TableRules:
    """Return the rules for a table that holds each author's latest word on a target message."""
    return TableRules(
        merge=(
            _DROP_SUPERSEDED.format(table=table, columns=identity, tie_break=tie_break),
            f"UPDATE {table} SET {_MOVE} WHERE %(gone)s IN (chat_id, sender_id)",
        ),
        purge=(f"DELETE FROM {table} WHERE {_FORGOTTEN}",),
        export={
            key: f"""SELECT {_CHAT}, {_AUTHOR}, at, target, {columns} FROM {table}
                WHERE chat_id = ANY (%(ids)s) OR sender_id = ANY (%(ids)s) ORDER BY at"""
        },
    )


_BY_ADDRESS = Exempt("it refers to addresses, which a merge leaves as they are")
_BY_THE_GUARD = Exempt("the SQL function forget_sending wipes it, since workers have no grant on the guard's tables")
_WITH_ITS_MESSAGE = _exempt("its rows stay, go and are exported with their message")
_DERIVED = _exempt("its rows stay and go with their message, and say nothing that the message does not")
_IMPERSONAL = _exempt("it holds nothing about any chat")

# Statements run in this order. `chat` comes last, since the others read it and refer to it.
TABLES: Mapping[str, TableRules] = {
    "import_run": TableRules(
        merge=(_CONFIRM_DUPLICATES, "UPDATE import_run SET chat_id = %(kept)s WHERE chat_id = %(gone)s"),
        purge=(
            """DELETE FROM import_run USING chat WHERE chat.id = %(chat)s AND chat_id = chat.id
                   AND NOT EXISTS (SELECT FROM message WHERE import_id = import_run.id AND at > forgotten_at)""",
        ),
        export={
            "imports": "SELECT started_at, file_name, messages, files FROM import_run WHERE chat_id = ANY (%(ids)s)"
        },
    ),
    "import_change": TableRules(
        merge=(
            """UPDATE import_change moved SET chat_id = %(kept)s WHERE chat_id = %(gone)s AND NOT EXISTS (
                   SELECT FROM import_change
                   WHERE (chat_id, import_id, columns) = (%(kept)s, moved.import_id, moved.columns)
               )""",
        ),
        purge=(
            "DELETE FROM import_change WHERE chat_id = %(chat)s",
            """DELETE FROM import_change USING message WHERE columns = 'quote_text,quote_id' AND id = message_id
                   AND %(chat)s IN (message.chat_id, quote_sender_id, quote_chat_id)""",
        ),
        export={
            "replaced_by_imports": """SELECT message_id AS number, before FROM import_change
                LEFT JOIN message ON id = message_id WHERE table_name IN ('chat', 'message')
                    AND ARRAY[import_change.chat_id, message.chat_id, sender_id] && %(ids)s::int[]"""
        },
    ),
    "reaction": _about_messages("reaction", "reactions", "emoji"),
    "vote": _about_messages("vote", "votes", "choices", tie_break=", choices IS NULL"),
    "keep": _about_messages("keep", "kept_in_chat", "is_kept"),
    "amendment": _about_messages("amendment", "waiting_changes", "is_deletion, text", identity=", is_deletion"),
    "message": TableRules(
        merge=(
            _DROP_DUPLICATES,
            f"UPDATE message SET {_MOVE} WHERE chat_id = %(gone)s OR (sender_id = %(gone)s AND sender_id <> chat_id)",
            "UPDATE message SET quote_sender_id = %(kept)s WHERE quote_sender_id = %(gone)s AND quote_text IS NOT NULL",
            "UPDATE message SET quote_chat_id = nullif(%(kept)s, chat_id) WHERE quote_chat_id IN (%(kept)s, %(gone)s)",
        ),
        purge=(
            f"DELETE FROM message WHERE {_FORGOTTEN}",
            """UPDATE message SET quote_text = NULL
               WHERE %(chat)s IN (chat_id, quote_sender_id, quote_chat_id) AND quote_text IS NOT NULL""",
        ),
        # The export streams their own messages itself.
        export={
            "quoted_in_groups": f"""SELECT {_CHAT}, at, quote_text AS text FROM message
                WHERE quote_sender_id = ANY (%(ids)s) AND chat_id <> ALL (%(ids)s) AND quote_text <> ''"""
        },
    ),
    "expired_content": TableRules(
        merge=_BY_ADDRESS,
        # Their own go with their messages. These may quote them.
        purge=("DELETE FROM expired_content USING address WHERE chat_id = %(chat)s AND strpos(event, jid) > 0",),
        export=Exempt("its message has disappeared"),
    ),
    "attachment": _WITH_ITS_MESSAGE,
    "embedding": _DERIVED,
    "embedding_queue": _DERIVED,
    "file": _exempt("a trigger drops it with its last attachment, and it is exported with each message that has it"),
    "page_image": _exempt("it holds pages of a file, for an hour, and goes with that file"),
    "download_usage": TableRules(
        merge=(
            """WITH moved AS (DELETE FROM download_usage WHERE sender_id = %(gone)s RETURNING *)
               INSERT INTO download_usage SELECT %(kept)s, day, bytes FROM moved
               ON CONFLICT (sender_id, day) DO UPDATE SET bytes = download_usage.bytes + excluded.bytes""",
        ),
        purge=("DELETE FROM download_usage WHERE sender_id = %(chat)s",),
        export={"downloads": "SELECT day, bytes FROM download_usage WHERE sender_id = ANY (%(ids)s) ORDER BY day"},
    ),
    "admin_change": TableRules(
        merge=(
            """WITH moved AS (DELETE FROM admin_change WHERE person_id = %(gone)s RETURNING *)
               INSERT INTO admin_change SELECT chat_id, %(kept)s, at, is_admin FROM moved ON CONFLICT DO NOTHING""",
        ),
        purge=("DELETE FROM admin_change WHERE %(chat)s IN (chat_id, person_id)",),
        export={
            "admin_of": f"SELECT {_CHAT}, at, is_admin FROM admin_change WHERE person_id = ANY (%(ids)s) ORDER BY at"
        },
    ),
    "member": TableRules(
        merge=(
            """WITH moved AS (DELETE FROM member WHERE person_id = %(gone)s RETURNING *)
               INSERT INTO member SELECT chat_id, %(kept)s, at, has_left, import_id FROM moved
               ON CONFLICT (chat_id, person_id) DO UPDATE SET at = excluded.at, has_left = excluded.has_left
               WHERE (excluded.at, excluded.has_left) > (member.at, member.has_left)""",
        ),
        purge=("DELETE FROM member WHERE %(chat)s IN (chat_id, person_id)",),
        export={
            "member_of": f"SELECT {_CHAT}, has_left FROM member WHERE person_id = ANY (%(ids)s) ORDER BY chat_id",
            "members": """SELECT jid FROM member JOIN chat ON id = person_id
                WHERE chat_id = ANY (%(ids)s) AND NOT has_left ORDER BY jid""",
        },
    ),
    "dead_letter": TableRules(
        merge=_BY_ADDRESS,
        purge=(
            """DELETE FROM dead_letter USING address WHERE chat_id = %(chat)s
                   AND (chat_jid = jid OR position(user_of(jid)::bytea IN payload) > 0)""",
        ),
        # Without their content, which could not be read, and may be as much other people's.
        export={"set_aside_events": "SELECT at, reason FROM dead_letter WHERE chat_jid = ANY (%(jids)s)"},
    ),
    "job": TableRules(
        merge=("UPDATE job SET sender_id = %(kept)s WHERE sender_id = %(gone)s",),
        purge=Exempt("the job that forgets drops the others, with their uploads"),
        export=Exempt("it holds work in progress"),
    ),
    "do_not_contact": TableRules(
        merge=_BY_ADDRESS,
        purge=_BY_THE_GUARD,
        export={
            "do_not_contact": """SELECT entry, reason, added_by, added_at FROM do_not_contact
                WHERE entry IN (SELECT entry FROM blocked_address WHERE chat_id = ANY (%(ids)s))"""
        },
    ),
    "audit": TableRules(
        merge=_BY_ADDRESS,
        purge=_BY_THE_GUARD,
        export={
            "audit": f"""SELECT at, event, token_name, text, rule, decided_by FROM audit
                WHERE {_ADDRESSED_TO_THEM} ORDER BY at"""
        },
    ),
    "preview": TableRules(
        merge=_BY_ADDRESS,
        purge=_BY_THE_GUARD,
        export={"previews": f"SELECT prepared_at, state, token_name, text FROM preview WHERE {_ADDRESSED_TO_THEM}"},
    ),
    "allowed_group": TableRules(
        merge=_BY_ADDRESS,
        purge=_BY_THE_GUARD,
        export={"sending_allowed": "SELECT allowed_at FROM allowed_group WHERE jid = ANY (%(jids)s)"},
    ),
    "look_up": TableRules(_BY_ADDRESS, _BY_THE_GUARD, Exempt("it holds only addresses, for an hour")),
    "token": TableRules(
        merge=_BY_ADDRESS,
        purge=Exempt("a scope holds only addresses, which forgetting keeps"),
        export={"tokens": "SELECT name, created_at, revoked_at FROM token WHERE (reads || writes) && %(jids)s"},
    ),
    "automatic_reply": TableRules(
        merge=_BY_ADDRESS,
        purge=Exempt("it holds only an address, which forgetting keeps and blocks"),
        export={"automatic_replies": "SELECT granted_at FROM automatic_reply WHERE jid = ANY (%(jids)s)"},
    ),
    "alert": _IMPERSONAL,
    "assistant": _IMPERSONAL,
    "bridge": _IMPERSONAL,
    "embedding_state": _IMPERSONAL,
    "lane_position": _IMPERSONAL,
    "migration": _IMPERSONAL,
    "oauth_access": _IMPERSONAL,
    "oauth_grant": _IMPERSONAL,
    "oauth_request": _IMPERSONAL,
    "outage": _IMPERSONAL,
    "preference": _IMPERSONAL,
    "sign_in": _IMPERSONAL,
    "speech_engine": _IMPERSONAL,
    "backlog_rate": _IMPERSONAL,
    "webhook": _IMPERSONAL,
    "vocabulary": _exempt("it holds the owner's own word lists"),
    "address": TableRules(
        merge=("UPDATE address SET chat_id = %(kept)s WHERE chat_id = %(gone)s",),
        purge=Exempt("it is how someone forgotten is recognised"),
        export=Exempt("the addresses head the export"),
    ),
    "chat": TableRules(
        merge=(_INHERIT, "DELETE FROM chat WHERE id = %(gone)s"),
        purge=(
            """UPDATE chat SET saved_name = NULL, business_name = NULL, chosen_name = NULL, chosen_at = NULL,
                   dismissed_at = NULL, dismissed_until = NULL, dismissed_after = NULL, archived = false,
                   archived_at = NULL, pinned = false, pinned_at = NULL, muted_until = NULL, muted_at = NULL,
                   description = NULL, described_at = NULL, members_at = NULL
               WHERE id = %(chat)s AND message_count = 0""",
        ),
        export={
            "chats": """SELECT jid, saved_name, business_name, chosen_name, timer AS disappearing_seconds, hidden,
                forgotten_at, dismissed_at, dismissed_until, archived, pinned, muted_until, description
                FROM chat WHERE id = ANY (%(ids)s)"""
        },
    ),
}
