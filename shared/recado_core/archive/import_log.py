"""The record of what each import added and changed.

Inside `writing`, `record_as` makes Postgres mark every new row with the import's id and keep the earlier values of
every changed one (db/sql/45_imports.sql). Importers therefore write as anything else does.
"""

from collections.abc import Sequence

from recado_core.archive.people import People
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import ChatInfo, Contact, Event, Message

_NAME_COLUMNS = {
    "saved_name": "saved_name",
    "business_name": "business_name",
    "push_name": "chosen_name",
    "subject": "chosen_name",
}
_CONFIRM_MESSAGES = """
    WITH delivered AS (
        SELECT found.* FROM json_to_recordset(%s) AS asked (chat_id int, wa_id text, from_me boolean, sender_id int),
        LATERAL (
            SELECT id, chat_id, wa_id FROM message
            WHERE (chat_id, wa_id, from_me) = (asked.chat_id, asked.wa_id, asked.from_me)
                AND sender_id IS NOT DISTINCT FROM asked.sender_id
            OFFSET 0
        ) found
    ),
    changes AS (
        DELETE FROM import_change
        WHERE message_id = ANY (ARRAY(SELECT id FROM delivered)) AND before ->> 'kind' = 'undecryptable'
    ),
    attachments AS (
        UPDATE attachment SET import_id = NULL
        WHERE message_id = ANY (ARRAY(SELECT id FROM delivered)) AND import_id + 0 IS NOT NULL
    ),
    votes AS (
        UPDATE vote SET import_id = NULL FROM delivered
        WHERE (vote.chat_id, target) = (delivered.chat_id, wa_id) AND import_id + 0 IS NOT NULL
    ),
    reactions AS (
        UPDATE reaction SET import_id = NULL FROM delivered
        WHERE (reaction.chat_id, target) = (delivered.chat_id, wa_id) AND import_id + 0 IS NOT NULL
    )
    UPDATE message SET import_id = NULL WHERE id = ANY (ARRAY(SELECT id FROM delivered)) AND import_id + 0 IS NOT NULL
"""  # `+ 0` keeps the planner from reading a whole import through its index


def start(connection: Connection, upload: str, source: str, file_name: str) -> int:
    """Add an import to the list, or find it there if its job ran before. Returns its id."""
    import_id: int = scalar(
        connection,
        """INSERT INTO import_run (upload, source, file_name) VALUES (%s, %s, %s)
           ON CONFLICT (upload) DO UPDATE SET source = excluded.source RETURNING id""",
        [upload, source, file_name],
    )
    return import_id


def record_as(connection: Connection, import_id: int) -> None:
    """Put the rest of this transaction's writes down to that import."""
    connection.execute("SELECT set_config('recado.import', %s, true)", [str(import_id)])


def count(connection: Connection, import_id: int, messages: int, files: int) -> None:
    connection.execute(
        "UPDATE import_run SET messages = messages + %s, files = files + %s WHERE id = %s", [messages, files, import_id]
    )


def describe_export(connection: Connection, import_id: int, chat_id: int, timezone: str, shift: int) -> None:
    """Note a chat export's chat and how its clock was read, so that a later export of it is read the same way."""
    connection.execute(
        "UPDATE import_run SET (chat_id, timezone, shift) = (%s, %s, %s) WHERE id = %s",
        [chat_id, timezone, shift, import_id],
    )


def finish(connection: Connection, import_id: int) -> None:
    connection.execute("UPDATE import_run SET finished_at = now() WHERE id = %s", [import_id])


def confirm(connection: Connection, people: People, events: Sequence[Event]) -> None:
    """Take the messages and names that WhatsApp itself delivered off the record, so that no undo removes them."""
    if not scalar(connection, "SELECT current_import() IS NULL AND EXISTS (SELECT FROM import_run)"):
        return
    if messages := [it for it in events if isinstance(it, Message) and it.kind != "undecryptable"]:
        connection.execute(_CONFIRM_MESSAGES, [as_json(people.identity_of(it) | {"wa_id": it.id} for it in messages)])
    names = [
        {"chat_id": people.ids[event.jid], "name": column}
        for event in events
        if isinstance(event, Contact | ChatInfo)
        for field, column in _NAME_COLUMNS.items()
        if getattr(event, field, None)
    ]
    if names:
        connection.execute(
            """DELETE FROM import_change USING json_to_recordset(%s) AS delivered (chat_id int, name text)
               WHERE import_change.chat_id = delivered.chat_id AND before ? name""",
            [as_json(names)],
        )
