"""Checks that the bridge can send: it is connected, and the archive has all that it received."""

from datetime import timedelta
from http import HTTPStatus

from recado_core.api.gateway import SpoolPosition
from recado_core.i18n import _
from recado_core.status.bridge import load_health
from recado_guard.context import RequestContext
from recado_guard.violations import RuleViolation

CATCH_UP = timedelta(seconds=2)
STUCK_AFTER = timedelta(seconds=10)
_POLL_SECONDS = 0.01


def bridge_is_down(ctx: RequestContext) -> RuleViolation:
    health = load_health(ctx.connection)
    sentence = _(
        "Nothing was sent or queued: the bridge to WhatsApp is down. Try again once it is connected, if the message "
        "still fits by then."
    )
    # The archive's record of the state lags by up to a heartbeat.
    cause = "" if health.state == "connected" else f" {health.sentence(ctx.preferences.zone, for_owner=True)}"
    return RuleViolation("bridge_down", sentence + cause, HTTPStatus.SERVICE_UNAVAILABLE)


def check_connected(ctx: RequestContext, head: SpoolPosition | None) -> SpoolPosition:
    if head is None or head.state != "connected":
        raise bridge_is_down(ctx)
    return head


def check_caught_up(ctx: RequestContext, head: SpoolPosition) -> None:
    if head.catching_up or not wait_until_stored(ctx, head):
        sentence = _(
            "Nothing was sent: the archive is behind WhatsApp, so this person may have written something that is "
            "not in it yet. Wait a minute, read the chat, and try again."
        )
        raise RuleViolation("behind", sentence, HTTPStatus.SERVICE_UNAVAILABLE)


def check_no_stuck_send(ctx: RequestContext) -> None:
    """Refuse while an earlier send is unconfirmed: the library would queue this one behind it for over a minute."""
    query = "SELECT EXISTS (SELECT FROM audit WHERE event = 'sending' AND at < %(since)s)"
    if ctx.value(query, since=ctx.clock.now() - STUCK_AFTER):
        sentence = _("Nothing was sent: WhatsApp has not yet confirmed an earlier message. Try again in a minute.")
        raise RuleViolation("bridge_down", sentence, HTTPStatus.SERVICE_UNAVAILABLE)


def wait_until_stored(ctx: RequestContext, head: SpoolPosition) -> bool:
    query = "SELECT mark FROM lane_position WHERE spool = %(spool)s AND lane = 'live'"
    for _poll in range(round(CATCH_UP.total_seconds() / _POLL_SECONDS)):  # counted, since the clock may jump
        if (ctx.value(query, spool=head.spool) or 0) >= head.mark:
            return True
        ctx.clock.sleep(_POLL_SECONDS)
    return False
