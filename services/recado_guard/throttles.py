"""Rate limits on sending. Every attempt counts, whatever came of it, and the counts live in the audit log."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus

from recado_core.api.guard import AttemptState
from recado_core.i18n import _
from recado_guard.context import RequestContext
from recado_guard.rows import StoredPreview
from recado_guard.violations import Rule, RuleViolation

HOUR = timedelta(hours=1)
REPEAT_GAP = timedelta(minutes=1)
REPLY_WINDOW = timedelta(hours=24)  # whoever wrote within it is answered, not reached out to
LONGEST_GAP_WAIT = timedelta(seconds=30)  # a send waits this long for the gap; beyond it, it is refused
CLOCK_SLACK = timedelta(
    seconds=5
)  # a time further in the future was recorded under a wrong clock, or is read under one

# What is still being typed counts as sent now: we never type at someone whom we could not write to.
# An unknown outcome is learned long after its message left, so the time spent waiting for it is no part of the send.
_ATTEMPTS = """
    SELECT at AS recorded_at, counted AS at, counted + CASE
            WHEN event IN ('sent', 'failed') AND finished_at - at BETWEEN '0' AND '2 minutes' THEN finished_at - at
            ELSE '0'
        END AS ended, event, aliases, text, digest, is_reply
    FROM audit, LATERAL (SELECT CASE WHEN at > %(now)s THEN at - clock_error ELSE at END) corrected (counted)
    WHERE is_attempt
    UNION ALL
    SELECT %(now)s, %(now)s, %(now)s, 'sending', aliases, text, digest, wrote_since(aliases, %(now)s - %(window)s)
    FROM preview WHERE code = ANY (%(in_flight)s) AND state IN ('open', 'scheduled')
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
    is_reply: bool
    keys: list[str]  # of its recipient


def count_this_hour(ctx: RequestContext, rows: str, time_column: str, **values: object) -> int:
    """Count the last hour's rows of `TABLE WHERE CONDITION`, leaving out those that a wrong clock put in the future."""
    query = f"SELECT count(*) FROM {rows} AND {time_column} BETWEEN %(since)s AND %(until)s"
    now = ctx.clock.now()
    return int(ctx.value(query, since=now - HOUR, until=now + CLOCK_SLACK, **values))


def correct_for_clock(ctx: RequestContext) -> None:
    """Count the attempts dated in the future as if the newest had just been made, keeping their spacing.

    Either clock may be the wrong one, so they are neither ignored nor redated.
    """
    ctx.run(
        """WITH ahead AS (
               SELECT id, max(at - clock_error) OVER () - %(now)s AS error FROM audit
               WHERE is_attempt AND at > %(limit)s AND at - clock_error > %(limit)s
           ) UPDATE audit SET clock_error = clock_error + error FROM ahead WHERE audit.id = ahead.id""",
        now=(now := ctx.clock.now()),
        limit=now + CLOCK_SLACK,
    )


def is_reply(ctx: RequestContext, aliases: Sequence[str]) -> bool:
    """Return whether this person wrote in their own chat lately. That is never so of a group."""
    since = ctx.clock.now() - REPLY_WINDOW
    return bool(ctx.value("SELECT wrote_since(%(jids)s, %(since)s)", jids=list(aliases), since=since))


def gap_left(ctx: RequestContext) -> timedelta:
    """Return how long the next send must wait for the gap since the last attempt."""
    return _gap_end(ctx, _recent_attempts(ctx, ())) - ctx.clock.now()


def check_throttles(
    ctx: RequestContext, aliases: Sequence[str], in_flight: Collection[str] = (), patience: timedelta = LONGEST_GAP_WAIT
) -> None:
    """Refuse if a limit has been reached, naming the one that lasts longest. A gap within `patience` is none."""
    attempts = _recent_attempts(ctx, in_flight)
    until_gap = _gap_end(ctx, attempts)
    now, limits = ctx.clock.now(), ctx.preferences
    recent = [attempt for attempt in attempts if attempt.at > now - HOUR]
    reached: list[tuple[datetime, Rule, str]] = []

    if len(recent) >= limits.max_sends_per_hour:
        limit = _("the limit of {count} messages an hour has been reached")
        until = recent[-limits.max_sends_per_hour].at + HOUR
        reached.append((until, "sends_per_hour", limit.format(count=limits.max_sends_per_hour)))

    theirs = set(ctx.value("SELECT keys_of(same_person(%(jids)s))", jids=list(aliases)))
    chats = _last_by_person([attempt for attempt in recent if not attempt.is_reply])
    is_counted = any(keys & theirs for keys, _last in chats)
    if len(chats) >= limits.max_chats_per_hour and not is_counted and not is_reply(ctx, aliases):
        limit = _("the limit of {count} different chats an hour has been reached")
        until = chats[-limits.max_chats_per_hour][1] + HOUR
        reached.append((until, "chats_per_hour", limit.format(count=limits.max_chats_per_hour)))

    if until_gap > now + patience:
        limit = _("sends must be at least {count} s apart")
        reached.append((until_gap, "too_soon", limit.format(count=limits.min_seconds_between_sends)))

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


def same_content(preview: StoredPreview) -> str:
    """Return the SQL condition for attempts with this preview's text, attachment or reaction."""
    if not preview.digest:
        return "text <> '' AND lower(btrim(text)) = lower(btrim(%(text)s)) AND digest = ''"
    return "digest <> '' AND digest = %(digest)s" + (" AND text = %(text)s" if preview.kind == "reaction" else "")


def sent_before(ctx: RequestContext, preview: StoredPreview, in_flight: Collection[str] = ()) -> SendAttempt | None:
    """Return the last attempt with the same content to this person that did, or may have, reached them."""
    condition = f"""{same_content(preview)} AND event <> 'failed'
                    AND keys_of(aliases) && (SELECT keys_of(same_person(%(jids)s)))"""
    attempts = _attempts(ctx, condition, in_flight, text=preview.text, digest=preview.digest, jids=preview.aliases)
    return attempts[-1] if attempts else None


def check_not_a_repeat(
    ctx: RequestContext, preview: StoredPreview, in_flight: Collection[str], since: datetime | None = None
) -> None:
    """Refuse the same content again too soon, or after an unknown outcome. Attempts before `since` are left out."""
    earlier = sent_before(ctx, preview, in_flight)
    if earlier and since and earlier.at < since:
        return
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


def _attempts(ctx: RequestContext, condition: str, in_flight: Collection[str], **values: object) -> list[SendAttempt]:
    query = f"""SELECT at, ended, event, is_reply, keys_of(same_person(aliases)) AS keys FROM ({_ATTEMPTS}) attempt
                WHERE {condition} ORDER BY at"""
    return ctx.rows(SendAttempt, query, now=ctx.clock.now(), window=REPLY_WINDOW, in_flight=list(in_flight), **values)


def _recent_attempts(ctx: RequestContext, in_flight: Collection[str]) -> list[SendAttempt]:
    correct_for_clock(ctx)
    since = ctx.clock.now() - HOUR - timedelta(minutes=5)  # the longest gap is an hour, counted from an attempt's end
    return _attempts(ctx, "recorded_at > %(since)s AND at > %(since)s", in_flight, since=since)


def _gap_end(ctx: RequestContext, attempts: Sequence[SendAttempt]) -> datetime:
    now, gap = ctx.clock.now(), timedelta(seconds=ctx.preferences.min_seconds_between_sends)
    return min(max(attempt.ended for attempt in attempts), now) + gap if attempts and gap else now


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
