"""Whether the bridge is fit to send: connected, and with everything that it has heard in the archive."""

from datetime import timedelta
from http import HTTPStatus

from recado_core.api.gateway import SpoolPosition
from recado_core.i18n import _
from recado_core.status.bridge import load_health
from recado_guard.context import RequestContext
from recado_guard.violations import RuleViolation

CATCH_UP = timedelta(seconds=2)
STUCK_AFTER = timedelta(seconds=10)
_LOOK_EVERY_SECONDS = 0.01


def bridge_is_down(visit: RequestContext) -> RuleViolation:
    health = load_health(visit.connection)
    sentence = _(
        "Nothing was sent or queued: the bridge to WhatsApp is down. Try again once it is connected, if the message "
        "still fits by then."
    )
    # The archive's record of the state lags by up to a heartbeat.
    cause = "" if health.state == "connected" else f" {health.sentence(visit.preferences.zone)}"
    return RuleViolation("bridge_down", sentence + cause, HTTPStatus.SERVICE_UNAVAILABLE)


def check_connected(visit: RequestContext, head: SpoolPosition | None) -> SpoolPosition:
    if head is None or head.state != "connected":
        raise bridge_is_down(visit)
    return head


def check_caught_up(visit: RequestContext, head: SpoolPosition) -> None:
    if head.catching_up or not wait_until_stored(visit, head):
        sentence = _(
            "Nothing was sent: the archive is behind WhatsApp, so this person may have written something that is "
            "not in it yet. Wait a minute, read the chat, and try again."
        )
        raise RuleViolation("behind", sentence, HTTPStatus.SERVICE_UNAVAILABLE)


def check_not_stuck(visit: RequestContext) -> None:
    """The library sends one message at a time, so the next would be queued for over a minute."""
    query = "SELECT EXISTS (SELECT FROM audit WHERE event = 'sending' AND at < %(since)s)"
    if visit.value(query, since=visit.clock.now() - STUCK_AFTER):
        sentence = _("Nothing was sent: WhatsApp has not yet confirmed an earlier message. Try again in a minute.")
        raise RuleViolation("bridge_down", sentence, HTTPStatus.SERVICE_UNAVAILABLE)


def wait_until_stored(visit: RequestContext, head: SpoolPosition) -> bool:
    query = "SELECT mark FROM lane_position WHERE spool = %(spool)s AND lane = 'live'"
    deadline = visit.clock.now() + CATCH_UP
    while (visit.value(query, spool=head.spool) or 0) < head.mark:
        if visit.clock.now() >= deadline:
            return False
        visit.clock.sleep(_LOOK_EVERY_SECONDS)
    return True
