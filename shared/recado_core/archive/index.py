"""The one hook for a change in a message's content, which keeps whatever is derived from it up to date."""

from collections.abc import Mapping, Sequence
from typing import Any

from recado_core.db.connection import Connection, as_json
from recado_core.search.terms import index_terms


def terms_of(
    text: str, detail: Mapping[str, Any] | None, file_name: str | None = None, transcript: str | None = None
) -> str:
    cards = (str(detail.get(name, "")) for name in ("ad", "preview")) if detail else ()
    return index_terms("\n".join(filter(None, (text, *cards, file_name, transcript))))


def reindex(connection: Connection, message_ids: Sequence[int], *, has_terms: bool = False) -> None:
    """Bring everything derived from these messages in line with what they now say. Call it inside `writing`.

    New messages, edits, transcripts, deletions and expiry all pass through here. A row that is removed whole does not:
    what is derived from it follows by ON DELETE CASCADE.
    `has_terms` says that the caller has seen to the terms and the change number, which spares a second write.
    """
    if not message_ids:
        return
    if not has_terms:
        _write_terms(connection, message_ids)


def _write_terms(connection: Connection, message_ids: Sequence[int]) -> None:
    """Compute their search terms again, and give them new change numbers, so that cursors bring them again."""
    rows = connection.execute(
        """SELECT message.id, message.text, detail, file_name, CASE WHEN outcome = 'transcript' THEN file.text END
           FROM message LEFT JOIN attachment ON message_id = message.id LEFT JOIN file USING (sha256)
           WHERE message.id = ANY (%s)""",
        [list(message_ids)],
    )
    connection.execute(
        """UPDATE message SET terms = fresh.terms, change = nextval('change_number')
           FROM json_to_recordset(%s) AS fresh (id bigint, terms tsvector) WHERE message.id = fresh.id""",
        [as_json({"id": row[0], "terms": terms_of(*row[1:])} for row in rows)],
    )
