"""Keeping a message's search terms true to what it now says."""

from collections.abc import Sequence

from recado_core.db.connection import Connection, as_json
from recado_core.search.terms import index_terms


def terms_of(text: str, file_name: str | None = None, transcript: str | None = None) -> str:
    return index_terms("\n".join(filter(None, (text, file_name, transcript))))


def reindex(connection: Connection, message_ids: Sequence[int]) -> None:
    """After an edit, a transcript or a correction. It also counts as a change, so cursors bring these again."""
    if not message_ids:
        return
    rows = connection.execute(
        """SELECT message.id, message.text, file_name, CASE WHEN outcome = 'transcript' THEN file.text END
           FROM message LEFT JOIN attachment ON message_id = message.id LEFT JOIN file USING (sha256)
           WHERE message.id = ANY (%s)""",
        [list(message_ids)],
    )
    connection.execute(
        """UPDATE message SET terms = fresh.terms, change = nextval('change_number')
           FROM json_to_recordset(%s) AS fresh (id bigint, terms tsvector) WHERE message.id = fresh.id""",
        [as_json({"id": row[0], "terms": terms_of(*row[1:])} for row in rows)],
    )
