"""Giving the lines of a search the passage of their document or photo that made them hits."""

from collections.abc import Mapping, Sequence

from recado_core.db.connection import Connection, as_array
from recado_core.render.lines import Line
from recado_core.search.passages import best_passages, passage_at
from recado_core.search.query import Clause
from recado_core.text.escaping import clipped

_OPENING_LENGTH = 150


def add_passages(
    connection: Connection, lines: Sequence[Line], clauses: Sequence[Clause], starts: Mapping[int, int] | None = None
) -> None:
    """Add the passage at a line's offset in `starts`, else the one that matches best, else the file's first words."""
    with_text = {line.number: line for line in lines if line.media_status in ("document", "image")}
    if not with_text:
        return
    query = "SELECT message_id, text FROM media WHERE message_id = ANY (%s::bigint[]) AND text ~ '\\S'"
    for number, text in connection.cursor().stream(query, [as_array(with_text)]):
        if starts and number in starts:
            passage = passage_at(text, starts[number])
        elif clauses and (found := best_passages(text, clauses)):
            passage = found[0]
        else:
            passage = passage_at(text, 0)
            passage.text = clipped(passage.text, _OPENING_LENGTH)
        with_text[number].passage = passage
