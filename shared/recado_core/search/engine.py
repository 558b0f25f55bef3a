"""Searching messages, newest first.

Common words are found soonest by walking back in time, and rare ones through the index of terms. Postgres would choose
by statistics, which fail on words that are common apart and never together, or were common years ago. So a short walk
comes first, and what it finds decides. The index is then asked about the latest weeks, and older ones only if needed.
"""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from psycopg import ClientCursor

from recado_core.db.connection import Connection
from recado_core.search.query import Query
from recado_core.search.timeline import MessageFilter, Position
from recado_core.search.word_forms import near_spellings

_FIRST_WALK, _SECOND_WALK = 300, 3000  # messages
_WORTH_WALKING = 4  # hits in the first walk
_FIRST_DAYS, _MOST_DAYS = 20.0, 500.0  # of one look-up
_SPELLING_WALK = 1000
_MISSPELT_LENGTHS = range(4, 25)
_MISSPELT_WORDS = 3
_BATCH = 16  # near spellings looked up at once


@dataclass(frozen=True)
class Found:
    places: list[Position]
    query: Query  # the one that found them
    respelled: dict[str, list[str]] = field(default_factory=dict)  # what was tried in place of words found nowhere


def search(
    connection: Connection, typed: str, selection: MessageFilter, limit: int, before: Position | None = None
) -> Found:
    """With no hit at all, it tries near spellings, and longer words that start alike."""
    query = Query.parse(typed)
    places = _matches(connection, query, selection, limit, before)
    if places or (before and _matches(connection, query, selection, 1, None)):
        return Found(places, query)
    doubtful = [part for part in query.parts if len(part.word) in _MISSPELT_LENGTHS]
    if len(query.parts) > 1:
        doubtful = [part for part in doubtful if not _matches(connection, Query((part,)), selection, 1, None)]
    if not 0 < len(doubtful) <= _MISSPELT_WORDS:
        return Found([], query)
    spellings = {part.word: _spellings_in_use(connection, part.word, selection) for part in doubtful}
    respelled = query.respelled(spellings)
    places = _matches(connection, respelled, selection, limit, before)
    return Found(places, respelled, spellings) if places else Found([], query)


def _matches(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, before: Position | None
) -> list[Position]:
    places, frontier = _walk(connection, query, selection, limit, before, _FIRST_WALK)
    if frontier and len(places) >= _WORTH_WALKING:
        more, frontier = _walk(connection, query, selection, limit - len(places), frontier, _SECOND_WALK)
        places += more
    days = _FIRST_DAYS
    while frontier:
        start = frontier.at - timedelta(days) if days <= _MOST_DAYS else None
        more = _look_up(connection, query, selection, limit - len(places), start, frontier)
        places += more
        frontier = Position(start, 0) if start and len(places) < limit else None
        # Far enough back to fill the page at this rate, with a margin. After no hit at all, to the very start.
        days *= 2 * max((limit - len(places)) / len(places), 1) if places else math.inf
    return places


def _walk(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, before: Position | None, steps: int
) -> tuple[list[Position], Position | None]:
    """The hits within so many steps, and where to go on from if there may be more to find."""
    is_hit, kinds = "terms @@ %(query)s::tsquery", list(selection.kinds)
    if kinds and (selection.chat_ids is not None or selection.sender):
        # No index has both, so a rare kind would make each step a long one.
        is_hit, selection = f"{is_hit} AND kind = ANY (%(kinds)s)", replace(selection, kinds=())
    steps = math.ceil(steps / selection.walks_at_once)
    walk, values = selection.walk("at, id, kind, terms", steps, before)
    rows = connection.execute(
        f"""SELECT at, id, step = {steps} AS is_last, {is_hit} AS is_hit
            FROM (
                SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS step
                FROM ({walk}) walked
            ) counted
            WHERE {is_hit} OR step = {steps} LIMIT %(limit)s::int""",
        values | {"query": query.tsquery, "kinds": kinds, "limit": limit},
    ).fetchall()
    hits = [Position(row.at, row.id) for row in rows if row.is_hit]
    return hits, Position(*rows[-1][:2]) if rows and rows[-1].is_last and len(hits) < limit else None


def _look_up(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, start: datetime | None, end: Position
) -> list[Position]:
    selected, values = selection.condition(end)
    values |= {"query": query.tsquery, "limit": limit, "start": start}
    indexed = "terms @@ %(query)s::tsquery"
    if start:
        periods = "SELECT generate_series((period_of(%(start)s))[1], (period_of(%(at)s))[1])"
        indexed, selected = f"{indexed} AND period_of(at) && ARRAY({periods})", f"{selected} AND at >= %(start)s"
    statement = """SELECT * FROM (SELECT at, id FROM message WHERE {} AND {} OFFSET 0) hits
                   ORDER BY at DESC, id DESC LIMIT %(limit)s::int"""
    if selection == MessageFilter():
        # `IS TRUE` hides the condition from the index of times, which leaves only the index of terms.
        rows = connection.execute(statement.format(indexed, f"({selected}) IS TRUE"), values)
    else:
        # The filter may be far rarer than the words. With the values spelt out, Postgres can tell.
        rows = ClientCursor(connection).execute(statement.format(indexed, selected), values)
    return list(map(Position._make, rows.fetchall()))


def _spellings_in_use(connection: Connection, word: str, selection: MessageFilter) -> list[str]:
    """They are read from the messages themselves, so nothing hidden or deleted can suggest a word."""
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
    """Planned as if every match were wanted, or Postgres would read the table in the hope of an early one."""
    rows = connection.execute(
        """SELECT asked FROM string_to_table(%s, ' ') AS asked WHERE EXISTS (
               WITH hits AS MATERIALIZED (SELECT FROM message WHERE terms @@ asked::tsquery) SELECT FROM hits
           )""",
        [" ".join(tsqueries)],
    )
    return [row.asked for row in rows]
