"""Messages approved now and sent later: storing one, checking it when it is due, and handing it back to the owner."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from recado_core.api.guard import Decider
from recado_core.i18n import _
from recado_core.text.formatting import format_time
from recado_guard import news, people
from recado_guard.context import RequestContext
from recado_guard.rows import StoredPreview
from recado_guard.violations import Rule, RuleViolation

LONGEST_WAIT = timedelta(days=30)
LATEST = timedelta(minutes=15)  # after its time
MAX_SCHEDULED = 50  # for each token
# These pass by themselves, so the message is tried again until it is too late.
TRANSIENT_RULES: frozenset[Rule] = frozenset({"bridge_down", "behind", "too_soon", "upload_failed"})


def checked_time(ctx: RequestContext, timestamp: int) -> datetime:
    """Return the time that `send_at` names, if a message can be scheduled for it."""
    moment, now = datetime.fromtimestamp(timestamp, UTC), ctx.clock.now()
    if not now < moment <= now + LONGEST_WAIT:
        fact = _("{time} is past, or more than {days} days ahead. It is now {now}.")
        zone = ctx.preferences.zone
        fact = fact.format(time=format_time(moment, zone), days=LONGEST_WAIT.days, now=format_time(now, zone))
        raise RuleViolation("bad_time", fact, advice=_("Give another time, or none to send it at once."))
    return moment


def check_room_to_schedule(ctx: RequestContext) -> None:
    query = "SELECT count(*) FROM preview WHERE state = 'scheduled' AND token_digest = %(digest)s"
    if ctx.value(query, digest=ctx.digest) >= MAX_SCHEDULED:
        fact = _("This agent already has {count} scheduled messages, which is the limit.").format(count=MAX_SCHEDULED)
        raise RuleViolation("too_many_requests", fact, HTTPStatus.TOO_MANY_REQUESTS)


def store(ctx: RequestContext, preview: StoredPreview, decider: Decider) -> None:
    """Record the approval. Call it in the transaction that checked the rules."""
    close_audit_row(ctx, preview)
    ctx.record("scheduled", decided_by=decider)
    statement = "UPDATE preview SET state = 'scheduled', scheduled_by = %(by)s WHERE code = %(code)s"
    ctx.run(statement, by=decider, code=preview.code)


def close_audit_row(ctx: RequestContext, preview: StoredPreview) -> None:
    """Mark its `scheduled` row as settled, so that no alert is raised. The row that settles it keeps the text."""
    ctx.run(
        """UPDATE audit SET finished_at = %(now)s, text = '', digest = ''
           WHERE event = 'scheduled' AND finished_at IS NULL AND code = %(code)s AND jid = %(jid)s""",
        now=ctx.clock.now(),
        code=preview.code,
        jid=preview.jid,
    )


def check_due(ctx: RequestContext, preview: StoredPreview) -> None:
    """Refuse unless its time has just come, and the chat is as it was."""
    assert preview.send_at
    people.check_allowed(ctx, preview.aliases)
    if preview.saw_news or news.ends_preview(ctx, preview):
        raise RuleViolation("overtaken", "The chat has a new message.")
    late = ctx.clock.now() - preview.send_at
    if late > LATEST:
        raise RuleViolation("late", "It is too late.")
    if late < timedelta():  # the clock was set back a moment ago
        raise RuleViolation("too_soon", "It is not due yet.")


def review(ctx: RequestContext, preview: StoredPreview) -> None:
    """End it if its token or chat was closed, and note news now: that message may be gone by the time it is due."""
    if not people.may_write(ctx, preview.aliases):
        ctx.record("refused", rule="not_allowed")
        hand_back(ctx, preview.code, "not_allowed")
    elif not preview.saw_news and news.ends_preview(ctx, preview):
        ctx.run("UPDATE preview SET saw_news = true WHERE code = %(code)s", code=preview.code)


def hand_back(ctx: RequestContext, code: str, rule: Rule) -> None:
    """Leave it for the owner to renew. The console raises the alert, from the view `unsent_schedule`."""
    ctx.run(
        """UPDATE preview SET state = %(state)s, returned_for = %(rule)s, waiting_since = %(now)s, is_asking = false
           WHERE code = %(code)s AND state = 'scheduled'""",
        state={"not_allowed": "void", "overtaken": "overtaken"}.get(rule, "expired"),
        rule=rule,
        now=ctx.clock.now(),
        code=code,
    )
