"""How much may be sent. Every attempt counts, whatever came of it, and the counts live in the audit log."""

import math
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any

from recado_core.i18n import _
from recado_guard.context import RequestContext
from recado_guard.violations import Rule, RuleViolation

HOUR = timedelta(hours=1)
REPEAT_GAP = timedelta(minutes=1)

# What is still being typed counts as sent now: we never type at someone whom we could not write to.
# An unknown outcome is learned long after its message left, so the time spent waiting for it is no part of the send.
_ATTEMPTS = """
    SELECT at, CASE WHEN event IN ('sent', 'failed') THEN coalesce(finished_at, at) ELSE at END AS ended,
        event, aliases, text
    FROM audit WHERE is_attempt
    UNION ALL
    SELECT %(now)s, %(now)s, 'sending', aliases, text FROM preview WHERE code = ANY (%(typing)s) AND state = 'open'
"""


def check_throttles(visit: RequestContext, aliases: Sequence[str], typing: Collection[str] = ()) -> None:
    """Of the limits that have been reached, it names the one that lasts longest."""
    now, limits = visit.clock.now(), visit.preferences
    attempts = visit.rows(
        f"""SELECT at, ended, keys_of(same_person(aliases)) AS keys FROM ({_ATTEMPTS}) attempt
            WHERE at > %(since)s ORDER BY at""",
        now=now,
        typing=list(typing),
        since=now - HOUR - timedelta(minutes=5),  # the longest gap is an hour, counted from an attempt's end
    )
    recent = [attempt for attempt in attempts if attempt.at > now - HOUR]
    reached: list[tuple[datetime, Rule, str]] = []

    if len(recent) >= limits.max_sends_per_hour:
        limit = _("the limit of {count} messages an hour has been reached (RECADO_MAX_SENDS_PER_HOUR)")
        until = recent[-limits.max_sends_per_hour].at + HOUR
        reached.append((until, "sends_per_hour", limit.format(count=limits.max_sends_per_hour)))

    theirs = set(visit.value("SELECT keys_of(same_person(%(jids)s))", jids=list(aliases)))
    chats = _last_by_person(recent)
    if len(chats) >= limits.max_chats_per_hour and not any(keys & theirs for keys, _last in chats):
        limit = _("the limit of {count} different chats an hour has been reached (RECADO_MAX_CHATS_PER_HOUR)")
        until = chats[-limits.max_chats_per_hour][1] + HOUR
        reached.append((until, "chats_per_hour", limit.format(count=limits.max_chats_per_hour)))

    if attempts and (gap := limits.min_seconds_between_sends):
        until = max(attempt.ended for attempt in attempts) + timedelta(seconds=gap)
        if until > now:
            limit = _("sends must be at least {count} s apart (RECADO_MIN_SECONDS_BETWEEN_SENDS)")
            reached.append((until, "too_soon", limit.format(count=gap)))

    if reached:
        until, rule, limit = max(reached)
        sentence = _(
            "Nothing was sent: {limit}. This protects the number from a ban, and only the owner can change that "
            "setting. Sending is possible again at {time}, in {wait}."
        )
        time = f"{(until + timedelta(seconds=1)).astimezone(limits.zone):%H:%M:%S}"
        sentence = sentence.format(limit=limit, time=time, wait=_span(until - now))
        raise RuleViolation(rule, sentence, HTTPStatus.TOO_MANY_REQUESTS)


def same_text_before(visit: RequestContext, aliases: Sequence[str], text: str, typing: Collection[str] = ()) -> Any:
    """The last attempt with this text to this person that did, or may have, reached them. Or None."""
    rows = visit.rows(
        f"""SELECT at, ended, event FROM ({_ATTEMPTS}) attempt
            WHERE text <> '' AND lower(btrim(text)) = lower(btrim(%(text)s)) AND event <> 'failed'
                AND keys_of(aliases) && (SELECT keys_of(same_person(%(jids)s)))
            ORDER BY at DESC LIMIT 1""",
        now=visit.clock.now(),
        typing=list(typing),
        text=text,
        jids=list(aliases),
    )
    return rows[0] if rows else None


def check_not_a_repeat(visit: RequestContext, aliases: Sequence[str], text: str, typing: Collection[str] = ()) -> None:
    earlier = same_text_before(visit, aliases, text, typing)
    if earlier and earlier.event != "sent":
        sentence = _(
            "Nothing was sent: an earlier attempt with this same text to this person is still in flight, or its "
            "outcome is unknown. Do not retry. The owner can look at the phone, and approve this one if need be."
        )
    elif earlier and visit.clock.now() - earlier.ended < REPEAT_GAP:
        sentence = _(
            "Nothing was sent: this same text already went to this person less than a minute ago. Only the owner "
            "can let it go again so soon."
        )
    else:
        return
    raise RuleViolation("duplicate", sentence, HTTPStatus.LOCKED)


def _last_by_person(attempts: Sequence[Any]) -> list[tuple[set[str], datetime]]:
    """Each person's keys and last attempt, the least recent first."""
    chats: list[tuple[set[str], datetime]] = []
    for attempt in attempts:
        keys = set(attempt.keys)
        merged = keys.union(*(others for others, _last in chats if others & keys))
        chats = [*(chat for chat in chats if not chat[0] & keys), (merged, attempt.at)]
    return chats


def _span(wait: timedelta) -> str:
    seconds = math.ceil(wait.total_seconds())
    return f"{seconds} s" if seconds < 120 else f"{math.ceil(seconds / 60)} min"
