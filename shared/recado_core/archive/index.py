"""The one hook for a change in a message's content, which keeps whatever is derived from it up to date."""

from collections.abc import Mapping, Sequence
from typing import Any

from recado_core.db.connection import Connection, as_array, as_json
from recado_core.search.terms import index_terms

# The terms of a message's file, and whether they leave nothing out. A longer text's last phrases are not indexed.
_FILE = """
    SELECT CASE WHEN media_type IN ('document', outcome) THEN terms END AS terms,
        outcome IN ('transcript', 'no_speech') OR (
            outcome IN ('document', 'image') AND media_type IN ('document', outcome)
            AND NOT (is_unfinished OR is_cut) AND octet_length(text) < 300000
        ) AS is_whole
    FROM attachment JOIN file USING (sha256) WHERE message_id = fresh.id OFFSET 0
"""


def terms_of(
    text: str, detail: Mapping[str, Any] | None, file_name: str | None = None, transcript: str | None = None
) -> str:
    cards = (str(detail.get(name, "")) for name in ("ad", "preview")) if detail else ()
    return index_terms("\n".join(filter(None, (text, *cards, file_name, transcript))))


def reindex(
    connection: Connection, message_ids: Sequence[int], *, has_terms: bool = False, is_news: bool = True
) -> None:
    """Bring everything derived from these messages in line with what they now say. Call it inside `writing`.

    New messages, edits, transcripts, deletions and expiry all pass through here. A row that is removed whole does not:
    what is derived from it follows by ON DELETE CASCADE.
    `has_terms` says that the caller has seen to the terms and the change number, which spares a second write.
    Without `is_news` they keep their change numbers, so cursors do not bring them again.
    """
    if not message_ids:
        return
    if not has_terms:
        _write_terms(connection, message_ids, is_news)
    connection.execute("SELECT reset_embeddings(%s::bigint[])", [as_array(message_ids)])


def _write_terms(connection: Connection, message_ids: Sequence[int], is_news: bool) -> None:
    """Compute their search terms again, adding those of their document or photo."""
    rows = connection.execute(
        """SELECT message.id, message.text, detail, file_name, CASE WHEN outcome = 'transcript' THEN file.text END
           FROM message LEFT JOIN attachment ON message_id = message.id LEFT JOIN file USING (sha256)
           WHERE message.id = ANY (%s)""",
        [list(message_ids)],
    )
    connection.execute(
        f"""UPDATE message SET terms = fresh.terms || coalesce(read.terms, ''),
                change = CASE WHEN %s THEN nextval('change_number') ELSE change END,
                is_file_indexed = coalesce(read.is_whole, false)
            FROM json_to_recordset(%s) AS fresh (id bigint, terms tsvector) LEFT JOIN LATERAL ({_FILE}) read ON true
            WHERE message.id = fresh.id""",
        [is_news, as_json({"id": row[0], "terms": terms_of(*row[1:])} for row in rows)],
    )
