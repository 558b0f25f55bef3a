"""Looking a question's words up in the index of terms: how rare each is, and which messages hold it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from recado_core.db.connection import Connection, scalar
from recado_core.search.timeline import MessageFilter
from recado_semantic.question import Word
from recado_semantic.vectors import MESSAGE, MESSAGE_SQL, Columns, columns_of, joined, taken

_MOST_HITS = 1000  # of one look-up; a word with more is common
_RECENT = 1500  # messages, in which a common word's share is measured
_MOST_PAIRED = 4  # common words


@dataclass(frozen=True)
class WordHits:
    word: Word
    messages: Columns  # all that hold a rare word; for a common one, those likeliest to matter
    rarity: float  # its inverse document frequency, where about 1 is a word that occurs once


def look_up_words(
    connection: Connection, words: Sequence[Word], selection: MessageFilter, size: int, likely_chats: Sequence[int]
) -> list[WordHits]:
    """Find the words among the selected messages, of which there are about `size`."""
    queries = [word.clause.tsquery for word in words]
    found = [[_holding(connection, query, selection)] for query in queries]
    counts = [float(len(first["id"])) for (first,) in found]
    common = [index for index, count in enumerate(counts) if count >= _MOST_HITS]
    if common:
        shares = _recent_shares(connection, [queries[index] for index in common], selection)
        for index, share in zip(common, shares, strict=True):
            counts[index] = max(counts[index], share * size)
            chats = np.bincount(found[index][0]["chat"])
            if chats.max() > _MOST_HITS // 2:  # one chat must not hide the others' hits
                found[index].append(_holding(connection, queries[index], selection, f"chat_id <> {chats.argmax():d}"))
            if likely_chats:
                found[index].append(_holding(connection, queries[index], replace(selection, chat_ids=likely_chats)))
        for first, second in combinations(sorted(common, key=counts.__getitem__)[:_MOST_PAIRED], 2):
            both = _holding(connection, f"{queries[first]}&{queries[second]}", selection, limit=_MOST_HITS // 4)
            found[first].append(both)
            found[second].append(both)
    size = max(size, 10, *map(int, counts))
    return [
        WordHits(word, _distinct(joined(parts)), math.log(1 + (size - count + 0.5) / (count + 0.5)) / math.log(size))
        for word, parts, count in zip(words, found, counts, strict=True)
    ]


def _holding(
    connection: Connection, tsquery: str, selection: MessageFilter, also: str = "true", limit: int = _MOST_HITS
) -> Columns:
    selected, values = selection.condition()
    # The fence keeps the planner on the index of terms, and yet only `limit` rows are read.
    (packed,) = connection.execute(
        f"""WITH hits AS MATERIALIZED (
                SELECT id, chat_id, sender_id, from_me, at FROM message
                WHERE terms @@ %(query)s::tsquery AND {selected} AND {also}
            )
            SELECT string_agg({MESSAGE_SQL}, '') FROM (SELECT * FROM hits LIMIT {limit:d}) hits""",
        values | {"query": tsquery},
        binary=True,
    ).fetchall()[0]
    return columns_of(np.frombuffer(packed or b"", MESSAGE))


def _recent_shares(connection: Connection, tsqueries: Sequence[str], selection: MessageFilter) -> list[float]:
    chats = MessageFilter(selection.chat_ids)
    walk, values = chats.walk("at, id, terms", math.ceil(_RECENT / chats.walks_at_once), None)
    shares = ", ".join(f"avg((terms @@ %(word{index})s::tsquery)::int)::float" for index in range(len(tsqueries)))
    values |= {f"word{index}": tsquery for index, tsquery in enumerate(tsqueries)}
    return [share or 0.0 for share in scalar(connection, f"SELECT ARRAY[{shares}] FROM ({walk}) recent", values)]


def _distinct(messages: Columns) -> Columns:
    return taken(messages, np.unique(messages["id"], return_index=True)[1])
