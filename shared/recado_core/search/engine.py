"""Exact search: every message that matches a query, newest first.

Common words are found soonest by walking back along the index of times, and rare ones through the index of terms.
Postgres would choose by statistics, which fail on words that are common apart and never together, or were common years
ago. So a short walk comes first, and what it finds decides. The index of terms is then asked about the latest weeks,
and about older ones only if needed.

The SQL in this package keeps the planner to that choice with five fences, none of which changes a result:
- `OFFSET 0` plans a subquery by itself, so an outer ORDER BY or LIMIT cannot tempt it onto the index of times.
- `WITH ... AS MATERIALIZED` plans for every row, not for a lucky early one.
- `(condition) IS TRUE` and `column + 0` hide a condition from every index.
- `(SELECT value)` hides a value from the statistics, so the planner takes it to be rare.
- A `ClientCursor` spells the values out, so that statement is planned for them and not once for any.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from psycopg import ClientCursor

from recado_core.db.connection import Connection, scalar
from recado_core.search.mentions import owner_mention_terms, with_mentions
from recado_core.search.query import Clause, Query
from recado_core.search.spelling import spellings_in_use
from recado_core.search.terms import LINK_TERM
from recado_core.search.timeline import MessageFilter, Position

MOST_COUNTED = 250  # hits, in a large archive, where counting on would take many times as long as the search
_SMALL_ARCHIVE, _MOST_COUNTED_IN_SMALL = 30_000, 2000  # messages, and hits
_FIRST_WALK, _SECOND_WALK = 300, 3000  # messages
_WORTH_WALKING = 4  # hits in the first walk
_FIRST_DAYS, _MOST_DAYS = 20.0, 500.0  # of one look-up
_FEW_CHATS = 10
_MISSPELT_LENGTHS = range(4, 25)
_MISSPELT_WORDS = 3
# A running sum, which stops at the first few chats of a large archive.
_HOLDS_MORE_THAN = """SELECT EXISTS (
    SELECT FROM (SELECT sum(message_count) OVER (ROWS UNBOUNDED PRECEDING) AS so_far FROM chat) counted
    WHERE so_far > %s
)"""


@dataclass(frozen=True)
class SearchResult:
    positions: list[Position]
    query: Query  # the one that found them
    respelled: dict[str, list[str]] = field(default_factory=dict)  # what was tried in place of words found nowhere


@dataclass(frozen=True)
class HitCount:
    total: int
    is_exact: bool = True  # otherwise there are more
    by_chat: dict[int, int] = field(default_factory=dict)  # most first, if exact


def search(
    connection: Connection,
    typed: str,
    selection: MessageFilter,
    limit: int,
    before: Position | None = None,
    *,
    mentions_me: bool = False,
    has_link: bool = False,
) -> SearchResult:
    """Find the newest matches, or with none those of near spellings. An empty query matches every message."""
    query = with_mentions(connection, Query.parse(typed))
    if mentions_me:
        if not (terms := owner_mention_terms(connection)):
            return SearchResult([], query)
        query = Query((*query.clauses, Clause.any_of(terms)))
    if has_link:
        query = Query((*query.clauses, Clause.any_of([LINK_TERM])))
    positions = newest_matches(connection, query, selection, limit, before)
    if positions or (before and newest_matches(connection, query, selection, 1)):
        return SearchResult(positions, query)
    doubtful = [clause for clause in query.clauses if len(clause.word) in _MISSPELT_LENGTHS]
    if len(query.clauses) > 1:
        doubtful = [clause for clause in doubtful if not newest_matches(connection, Query((clause,)), selection, 1)]
    if not 0 < len(doubtful) <= _MISSPELT_WORDS:
        return SearchResult([], query)
    spellings = {clause.word: spellings_in_use(connection, clause.word, selection) for clause in doubtful}
    respelled = query.respelled(spellings)
    positions = newest_matches(connection, respelled, selection, limit, before)
    return SearchResult(positions, respelled, spellings) if positions else SearchResult([], query)


def count_hits(
    connection: Connection, query: Query, selection: MessageFilter, newest: Sequence[Position] = ()
) -> HitCount:
    """Count a query's matches. Several `newest` in a row, from any page, let it stop sooner."""
    start = None
    if len(newest) > 1:
        # At their rate, this far back holds enough, and the index need not list a common word's older messages.
        days = (newest[0].at - newest[-1].at) / timedelta(1) * 3 * MOST_COUNTED / len(newest)
        start = newest[0].at - timedelta(days) if days <= _MOST_DAYS else None
    count = _count(connection, query, selection, MOST_COUNTED + 1, start, newest[0] if start else None)
    if start and count.total <= MOST_COUNTED:
        count = _count(connection, query, selection, MOST_COUNTED + 1)
    if count.total <= MOST_COUNTED:
        return count
    if scalar(connection, _HOLDS_MORE_THAN, [_SMALL_ARCHIVE]):
        return HitCount(MOST_COUNTED, is_exact=False)
    count = _count(connection, query, selection, _MOST_COUNTED_IN_SMALL + 1)
    return count if count.total <= _MOST_COUNTED_IN_SMALL else HitCount(_MOST_COUNTED_IN_SMALL, is_exact=False)


def _count(
    connection: Connection,
    query: Query,
    selection: MessageFilter,
    limit: int,
    start: datetime | None = None,
    end: Position | None = None,
) -> HitCount:
    statement = """WITH hits AS MATERIALIZED ({hits})
                   SELECT chat_id, count(*) FROM (SELECT chat_id FROM hits LIMIT %(limit)s::int) counted GROUP BY 1"""
    if query.required:
        rows = _from_index(connection, statement, query, selection, limit, start, end, may_be_common=True)
    else:
        walk, values = selection.walk("at, id, chat_id", limit, None, also=_match_condition(query))
        values |= {"query": query.tsquery, "limit": limit}
        rows = connection.execute(statement.format(hits=walk), values).fetchall()
    by_chat = dict(sorted(rows, key=lambda row: (-row[1], row[0])))
    return HitCount(sum(by_chat.values()), by_chat=by_chat)


def newest_matches(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, before: Position | None = None
) -> list[Position]:
    """Find the newest matches of a parsed query."""
    if not query.required:  # the index of terms cannot tell what lacks a word
        walk, values = selection.walk("at, id", limit, before, also=_match_condition(query))
        return list(map(Position._make, connection.execute(walk, values | {"query": query.tsquery})))
    positions, frontier = _walk(connection, query, selection, limit, before, _FIRST_WALK)
    # At the rate so far, would the longer walk bring a good part of the rest?
    if frontier and len(positions) >= max(_WORTH_WALKING, limit * _FIRST_WALK // _SECOND_WALK):
        more, frontier = _walk(connection, query, selection, limit - len(positions), frontier, _SECOND_WALK)
        positions += more
    days = _FIRST_DAYS
    while frontier:
        start = frontier.at - timedelta(days) if days <= _MOST_DAYS else None
        positions += _look_up(connection, query, selection, limit - len(positions), start, frontier)
        frontier = Position(start, 0) if start and len(positions) < limit else None
        # Far enough back to fill the page at this rate, with a margin. After no hit at all, to the very start.
        days *= 2 * max((limit - len(positions)) / len(positions), 1) if positions else math.inf
    return positions


def _match_condition(query: Query) -> str:
    return "terms @@ %(query)s::tsquery" if query.clauses else "true"


def _walk(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, before: Position | None, steps: int
) -> tuple[list[Position], Position | None]:
    """Return the hits among the next `steps` messages, and where to go on from if there may be more to find."""
    # What no index serves is tested on each step, or one step could be a long one.
    is_hit, kinds = f"{_match_condition(query)} AND {selection.chat_type_condition}", list(selection.kinds)
    selection = replace(selection, in_groups=None)
    if kinds and (selection.chat_ids is not None or selection.sender):
        is_hit, selection = f"{is_hit} AND kind = ANY (%(kinds)s)", replace(selection, kinds=())
    steps = math.ceil(steps / selection.walks_at_once)
    walk, values = selection.walk("at, id, chat_id, kind, terms", steps, before)
    rows = connection.execute(
        f"""SELECT at, id, step = {steps} AS is_last, {is_hit} AS is_hit
            FROM (
                SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS step
                FROM ({walk}) walked
            ) counted
            WHERE {is_hit} OR step = {steps} LIMIT %(limit)s::int""",
        values | {"query": query.tsquery, "kinds": kinds, "limit": limit},
        binary=True,
    ).fetchall()
    hits = [Position(row.at, row.id) for row in rows if row.is_hit]
    return hits, Position(*rows[-1][:2]) if rows and rows[-1].is_last and len(hits) < limit else None


def _look_up(
    connection: Connection, query: Query, selection: MessageFilter, limit: int, start: datetime | None, end: Position
) -> list[Position]:
    """Return the newest hits between two moments."""
    statement = "SELECT at, id FROM ({hits} OFFSET 0) hits ORDER BY at DESC, id DESC LIMIT %(limit)s::int"
    return list(map(Position._make, _from_index(connection, statement, query, selection, limit, start, end)))


def _from_index(
    connection: Connection,
    statement: str,
    query: Query,
    selection: MessageFilter,
    limit: int,
    start: datetime | None,
    end: Position | None,
    may_be_common: bool = False,
) -> list[Any]:
    """Run a statement whose `{hits}` are the matches between two moments, found through the index of terms."""
    selected, values = selection.condition(end)
    values |= {"query": query.tsquery, "limit": limit, "start": start}
    indexed = _match_condition(query)
    if selection.walks_at_once > _FEW_CHATS and not may_be_common:
        # The planner adds up a guess for each of a word's forms, and would rather read all of these chats.
        indexed = "terms @@ (SELECT %(query)s::tsquery)"
    if start:
        periods = "SELECT generate_series((period_of(%(start)s))[1], (period_of(%(at)s))[1])"
        indexed, selected = f"{indexed} AND period_of(at) && ARRAY({periods})", f"{selected} AND at >= %(start)s"
    hits = f"SELECT at, id, chat_id FROM message WHERE {indexed} AND"
    if replace(selection, in_groups=None) == MessageFilter():
        return connection.execute(statement.format(hits=f"{hits} ({selected}) IS TRUE"), values, binary=True).fetchall()
    # The filter may be far rarer than the words.
    return ClientCursor(connection).execute(statement.format(hits=f"{hits} {selected}"), values).fetchall()
