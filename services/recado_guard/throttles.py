"""Rate limits on sending. Every attempt counts, whatever came of it, and the counts live in the audit log."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus

from recado_core.api.guard import AttemptState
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
    SELECT %(now)s, %(now)s, 'sending', aliases, text FROM preview WHERE code = ANY (%(in_flight)s) AND state = 'open'
"""


_SETTINGS: dict[Rule, str] = {
    "sends_per_hour": "RECADO_MAX_SENDS_PER_HOUR",
    "chats_per_hour": "RECADO_MAX_CHATS_PER_HOUR",
    "too_soon": "RECADO_MIN_SECONDS_BETWEEN_SENDS",
}


@dataclass(frozen=True)
class SendAttempt:
    at: datetime
    ended: datetime
    event: AttemptState
    keys: list[str]  # of its recipient


_SELECT = f"SELECT at, ended, event, keys_of(same_person(aliases)) AS keys FROM ({_ATTEMPTS}) attempt"


def check_throttles(ctx: RequestContext, aliases: Sequence[str], in_flight: Collection[str] = ()) -> None:
    """Refuse if a limit has been reached, naming the one that lasts longest."""
    now, limits = ctx.clock.now(), ctx.preferences
    attempts = ctx.rows(
        SendAttempt,
        f"{_SELECT} WHERE at > %(since)s ORDER BY at",
        now=now,
        in_flight=list(in_flight),
        since=now - HOUR - timedelta(minutes=5),  # the longest gap is an hour, counted from an attempt's end
    )
    recent = [attempt for attempt in attempts if attempt.at > now - HOUR]
    reached: list[tuple[datetime, Rule, str]] = []

    if len(recent) >= limits.max_sends_per_hour:
        limit = _("the limit of {count} messages an hour has been reached")
        until = recent[-limits.max_sends_per_hour].at + HOUR
        reached.append((until, "sends_per_hour", limit.format(count=limits.max_sends_per_hour)))

    theirs = set(ctx.value("SELECT keys_of(same_person(%(jids)s))", jids=list(aliases)))
    chats = _last_by_person(recent)
    if len(chats) >= limits.max_chats_per_hour and not any(keys & theirs for keys, _last in chats):
        limit = _("the limit of {count} different chats an hour has been reached")
        until = chats[-limits.max_chats_per_hour][1] + HOUR
        reached.append((until, "chats_per_hour", limit.format(count=limits.max_chats_per_hour)))

    if attempts and (gap := limits.min_seconds_between_sends):
        until = max(attempt.ended for attempt in attempts) + timedelta(seconds=gap)
        if until > now:
            limit = _("sends must be at least {count} s apart")
            reached.append((until, "too_soon", limit.format(count=gap)))

    if reached:
        until, rule, limit = max(reached)
        sentence = _(
            "Nothing was sent: {limit}. This protects the number from a ban. "
            "Sending is possible again at {time}, in {wait}."
        )
        time = f"{(until + timedelta(seconds=1)).astimezone(limits.zone):%H:%M:%S}"
        sentence = sentence.format(limit=limit, time=time, wait=_span(until - now))
        advice = _("Only the owner can change that setting ({name}).").format(name=_SETTINGS[rule])
        raise RuleViolation(rule, sentence, HTTPStatus.TOO_MANY_REQUESTS, advice=advice)


def same_text_before(
    ctx: RequestContext, aliases: Sequence[str], text: str, in_flight: Collection[str] = ()
) -> SendAttempt | None:
    """Return the last attempt with this text to this person that did, or may have, reached them."""
    return ctx.row(
        SendAttempt,
        f"""{_SELECT}
            WHERE text <> '' AND lower(btrim(text)) = lower(btrim(%(text)s)) AND event <> 'failed'
                AND keys_of(aliases) && (SELECT keys_of(same_person(%(jids)s)))
            ORDER BY at DESC LIMIT 1""",
        now=ctx.clock.now(),
        in_flight=list(in_flight),
        text=text,
        jids=list(aliases),
    )


def check_not_a_repeat(ctx: RequestContext, aliases: Sequence[str], text: str, in_flight: Collection[str] = ()) -> None:
    earlier = same_text_before(ctx, aliases, text, in_flight)
    if earlier and earlier.event != "sent":
        sentence = _(
            "Nothing was sent: an earlier attempt with this same text to this person is still in flight, or its "
            "outcome is unknown. Do not retry. The owner can look at the phone, and approve this one if need be."
        )
    elif earlier and ctx.clock.now() - earlier.ended < REPEAT_GAP:
        sentence = _(
            "Nothing was sent: this same text already went to this person less than a minute ago. Only the owner "
            "can let it go again so soon."
        )
    else:
        return
    raise RuleViolation("duplicate", sentence, HTTPStatus.LOCKED)


def _last_by_person(attempts: Sequence[SendAttempt]) -> list[tuple[set[str], datetime]]:
    """Return each person's keys and last attempt, the least recent first."""
    chats: list[tuple[set[str], datetime]] = []
    for attempt in attempts:
        keys = set(attempt.keys)
        merged = keys.union(*(others for others, _last in chats if others & keys))
        chats = [*(chat for chat in chats if not chat[0] & keys), (merged, attempt.at)]
    return chats


def _span(wait: timedelta) -> str:
    seconds = math.ceil(wait.total_seconds())
    return f"{seconds} s" if seconds < 120 else f"{math.ceil(seconds / 60)} min"
