"""Storing whether chats are archived, pinned or muted."""

from collections.abc import Collection, Sequence

from recado_core.archive.people import People
from recado_core.db.connection import Connection, as_array, as_json
from recado_core.events import ChatFlags

# By the event's field, which is also the column: the column that dates it, and the value's type and expression.
_COLUMNS = {
    "archived": ("archived_at", "boolean", "value"),
    "pinned": ("pinned_at", "boolean", "value"),
    "muted_until": ("muted_at", "bigint", "to_timestamp(nullif(value, 0))"),
}


def store_chat_flags(connection: Connection, people: People, states: Sequence[ChatFlags]) -> None:
    in_order = sorted(states, key=lambda state: state.at)
    for column, (dated_by, value_type, expression) in _COLUMNS.items():
        latest = {
            people.ids[state.jid]: {"id": people.ids[state.jid], "at": state.at, "value": value}
            for state in in_order
            if (value := getattr(state, column)) is not None
        }
        if latest:
            connection.execute(
                f"""UPDATE chat SET {column} = {expression}, {dated_by} = to_timestamp(at)
                    FROM json_to_recordset(%s) AS told (id int, at bigint, value {value_type})
                    WHERE chat.id = told.id AND ({dated_by} IS NULL OR {dated_by} <= to_timestamp(at))
                        AND (forgotten_at IS NULL OR message_count > 0)""",
                [as_json(latest.values())],
            )


def unarchive_active_chats(connection: Connection, chat_ids: Collection[int] | None = None) -> None:
    """Unarchive the chats that have had a message since, if the phone is set to. It tells linked devices nothing."""
    among = "" if chat_ids is None else "AND id = ANY (%(ids)s::int[])"
    connection.execute(
        f"""UPDATE chat SET archived = false, archived_at = last_at
            WHERE (SELECT unarchives_chats FROM bridge) AND archived AND last_at > archived_at {among}""",
        {"ids": as_array(chat_ids or ())},
    )
