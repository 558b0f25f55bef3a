"""Loading the messages that the first pass chose, with those around them, as the ranking needs them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recado_core.db.connection import Connection, as_array
from recado_core.search.timeline import MessageFilter
from recado_semantic.vectors import SENDER_SQL, Columns

_PAUSE = 6 * 3600  # seconds; after a longer one, a message does not answer the one before it
_AROUND = 3  # a seed's neighbours are candidates too, and each candidate is read with two on either side
_MOST_REPLIES = 3  # to one message
_FIRST_PERSON = "i|my|me|we|our|im|ive|eu|meu|minha|meus|minhas|nosso|nossa|gente|yo|mi"
_TIME_WORDS = (
    "yesterday|today|tomorrow|tonight|last|next|ago|week|weekend|month|year|recently|just|morning|night|monday|tuesday|"
    "wednesday|thursday|friday|saturday|sunday|ontem|hoje|hj|amanha|semana|mes|dia|h|hora|horas|segunda|terca|quarta|"
    "quinta|sexta|sabado|domingo|ayer|hoy|manana"
)
_DIGITS = "|".join(f"{digit}:*" for digit in range(10))

_WINDOWS = f"""
    SELECT id, ARRAY(
        SELECT id FROM message WHERE chat_id = seed.chat_id AND (at, id) < (seed.at, seed.id)
        ORDER BY at DESC, id DESC LIMIT {_AROUND}
    ) AS before, ARRAY(
        SELECT id FROM message WHERE chat_id = seed.chat_id AND (at, id) > (seed.at, seed.id)
        ORDER BY at, id LIMIT {_AROUND}
    ) AS after, ARRAY(
        SELECT id FROM message WHERE (chat_id, quote_id) = (seed.chat_id, seed.wa_id) LIMIT {_MOST_REPLIES}
    ) AS replies, (
        SELECT min(id) FROM (
            SELECT id FROM message WHERE (chat_id, wa_id) = (seed.chat_id, seed.quote_id) OFFSET 0
        ) quoted
    ) AS quoted
    FROM unnest(%s::bigint[]) AS number, LATERAL (SELECT * FROM message WHERE id = number OFFSET 0) seed
"""


@dataclass(frozen=True)
class Candidates:
    """Arrays with a row for each message, and a last, empty one that stands for "no such neighbour"."""

    messages: Columns  # the fields of `vectors.MESSAGE`
    previous: NDArray[np.intp]  # the row of the message that it quotes, else of the one before it
    following: NDArray[np.intp]
    is_wanted: NDArray[np.bool_]  # the rest are only context: outside the filter, without words, or too far out
    holds: NDArray[np.float32]  # for each of the question's words, a row of 1 where a message has it
    length: NDArray[np.float32]  # in terms
    is_file: NDArray[np.bool_]  # a document or photo, whose terms are mostly what a machine read in it
    is_question: NDArray[np.float32]
    has_question: NDArray[np.float32]
    is_first_person: NDArray[np.float32]
    has_time: NDArray[np.float32]
    has_digits: NDArray[np.float32]
    wording: list[int]  # equal for messages with the same words
    embeddings: list[bytes]  # of each passage, joined


def load_candidates(
    connection: Connection, seeds: Collection[int], tsqueries: Sequence[str], selection: MessageFilter
) -> Candidates:
    windows = connection.execute(_WINDOWS, [as_array(seeds)], binary=True).fetchall()
    runs = [[*reversed(window.before), window.id, *window.after] for window in windows]
    quotes = [(window.quoted, window.id) for window in windows if window.quoted]
    quotes += [(window.id, reply) for window in windows for reply in window.replies]
    rows = _rows(connection, set().union(*runs, *quotes), [*tsqueries, _FIRST_PERSON, _TIME_WORDS, _DIGITS], selection)

    def column(name: str, kind: type = np.float32) -> NDArray[Any]:
        return np.array([*map(attrgetter(name), rows), 0], kind)

    none = len(rows)
    row_of = {row.id: index for index, row in enumerate(rows)}
    previous, following = np.full(none + 1, none), np.full(none + 1, none)
    for run in runs:
        for earlier, later in pairwise(row_of[number] for number in run):
            if rows[later].at - rows[earlier].at < _PAUSE:
                previous[later], following[earlier] = earlier, later
    is_near = np.zeros(none + 1, np.bool_)
    seed_rows = [row_of[window.id] for window in windows]
    is_near[[*seed_rows, *previous[seed_rows], *following[seed_rows]]] = True
    for original, reply in ((row_of[first], row_of[second]) for first, second in quotes):
        previous[reply], following[original] = original, reply
        is_near[[original, reply]] = True
    matches = ((column("matches", np.int64) >> np.arange(len(tsqueries) + 3)[:, None]) & 1).astype(np.float32)
    messages = {name: column(name, np.int64) for name in ("id", "chat", "sender", "at")}
    return Candidates(
        messages=messages,
        previous=previous,
        following=following,
        is_wanted=column("is_selected", np.bool_) & is_near,
        holds=matches[:-3],
        length=column("length"),
        is_file=column("is_file", np.bool_),
        is_question=column("is_question"),
        has_question=column("has_question"),
        is_first_person=matches[-3],
        has_time=matches[-2],
        has_digits=matches[-1],
        wording=[row.wording for row in rows],
        embeddings=[row.embeddings or b"" for row in rows],
    )


def _rows(
    connection: Connection, numbers: Collection[int], tsqueries: Sequence[str], selection: MessageFilter
) -> list[Any]:
    selected, values = selection.condition()
    matches = " + ".join(f"((terms @@ %(word{bit})s::tsquery)::int << {bit})" for bit in range(len(tsqueries)))
    values |= {f"word{bit}": tsquery for bit, tsquery in enumerate(tsqueries)} | {"numbers": as_array(numbers)}
    return connection.execute(
        f"""SELECT id, chat_id AS chat, {SENDER_SQL} AS sender, date_part('epoch', at)::bigint AS at,
                coalesce({selected}, false) AND terms <> '' AS is_selected, {matches} AS matches,
                length(terms), hashtext(strip(terms)::text) AS wording,
                kind = 'document' OR (kind = 'photo' AND is_file_indexed) AS is_file,
                text LIKE '%%?' AS is_question, strpos(text, '?') > 0 AS has_question,
                (SELECT string_agg(bits, '' ORDER BY start) FROM message_embedding WHERE id = number) AS embeddings
            FROM unnest(%(numbers)s::bigint[]) AS number, LATERAL (SELECT * FROM message WHERE id = number OFFSET 0) it
            ORDER BY at DESC, id DESC""",
        values,
        binary=True,
    ).fetchall()
