"""Finding the spellings, near to a word that matches nothing, that messages do use."""

import math

from recado_core.db.connection import Connection
from recado_core.search.timeline import MessageFilter
from recado_core.search.word_forms import near_spellings

_SPELLING_WALK = 1000  # messages
_BATCH = 16  # spellings looked up at once


def spellings_in_use(connection: Connection, word: str, selection: MessageFilter) -> list[str]:
    """Return a word's near spellings that visible messages hold, so nothing hidden or deleted can suggest one."""
    near = near_spellings(word)
    chats = MessageFilter(selection.chat_ids)
    most = math.ceil(_SPELLING_WALK / chats.walks_at_once)
    walk, values = chats.walk("at, id, terms", most, None)
    steps, recent = connection.execute(
        f"""WITH walked AS ({walk})
            SELECT (SELECT count(*) FROM walked), ARRAY(
                SELECT unnest(tsvector_to_array(terms)) FROM walked INTERSECT SELECT string_to_table(%(near)s, ' ')
            )""",
        values | {"near": " ".join(near)},
    ).fetchall()[0]
    if steps < most:
        return sorted(recent)
    # The walk has met the common ones, which would be slow to look up. Most of the rest are nowhere.
    rest = sorted(near.difference(recent))
    batches = ["|".join(rest[start : start + _BATCH]) for start in range(0, len(rest), _BATCH)]
    in_use = [spelling for batch in _occurring(connection, batches) for spelling in batch.split("|")]
    return sorted(recent + _occurring(connection, in_use))


def _occurring(connection: Connection, tsqueries: list[str]) -> list[str]:
    """Return those of the queries that match some message."""
    rows = connection.execute(
        """SELECT asked FROM string_to_table(%s, ' ') AS asked WHERE EXISTS (
               WITH hits AS MATERIALIZED (SELECT FROM message WHERE terms @@ asked::tsquery) SELECT FROM hits
           )""",
        [" ".join(tsqueries)],
    )
    return [row.asked for row in rows]
