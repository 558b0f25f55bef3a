"""Delivers one approved message: typing, the last check, the record, and only then the send."""

from collections.abc import Collection
from datetime import timedelta
from http import HTTPStatus
from uuid import UUID

import psycopg
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from recado_core.api.gateway import Outcome, SpoolPosition
from recado_core.api.guard import Decider
from recado_core.api.outgoing import Outgoing, OutgoingFile
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_guard import people, previews, schedule, throttles
from recado_guard.approval import check_decider
from recado_guard.context import Dependencies, RequestContext
from recado_guard.messages import no_longer_open
from recado_guard.outgoing import compose
from recado_guard.readiness import check_caught_up, check_connected, check_no_stuck_send, wait_until_stored
from recado_guard.rows import StoredPreview
from recado_guard.violations import RuleViolation

WORDS_PER_MINUTE = 45
SHORTEST_TYPING, LONGEST_TYPING = 1.5, 8.0  # seconds
_SLEEP_MARGIN_SECONDS = 0.01  # a sleep is timed by another clock than the gap
_RECORDING_SECONDS = 20  # for Postgres to come back and take an outcome; after that it stays unknown


def typing_seconds(text: str) -> float:
    return min(max(len(text.split()) * 60 / WORDS_PER_MINUTE, SHORTEST_TYPING), LONGEST_TYPING)


def check_rules(
    ctx: RequestContext,
    preview: StoredPreview,
    decider: Decider,
    in_flight: Collection[str] = (),
    patience: timedelta = throttles.LONGEST_GAP_WAIT,
) -> Outgoing:
    """Check every rule that needs no call to the gateway, and return the message. `in_flight` holds others' codes.

    For a message that is only being scheduled, the limits wait until it is due.
    """
    if preview.state == "scheduled":
        schedule.check_due(ctx, preview)
    elif (state := previews.state_of(ctx, preview)) not in ("prepared", "waiting"):
        raise no_longer_open(ctx, preview, state)
    people.check_contactable(ctx, preview.aliases)
    check_decider(ctx, preview, decider)
    if preview.send_at and preview.state != "scheduled":
        schedule.check_room_to_schedule(ctx)
        return compose(ctx, preview)
    throttles.correct_for_clock(ctx)
    if decider != "owner":
        throttles.check_not_a_repeat(ctx, preview, in_flight)
        check_no_stuck_send(ctx)
    elif preview.state == "scheduled":  # the owner overruled only the repeats that they could see
        throttles.check_not_a_repeat(ctx, preview, in_flight, since=preview.prepared_at)
    throttles.check_throttles(ctx, preview.aliases, in_flight, patience)
    return compose(ctx, preview)


def deliver(deps: Dependencies, preview: StoredPreview, decider: Decider, planned: Outgoing) -> None:
    """Send the message, holding no connection meanwhile. After a refusal, the preview has not been used."""
    # Uploading is not sending: without the key, which only the message carries, nobody can read the file.
    file = _upload(deps, preview, planned.attachment) if isinstance(planned.attachment, OutgoingFile) else None
    is_typed = planned.is_reaction or _show_typing(deps, preview)
    # The library sends one message at a time. Waiting inside it would let the last check grow stale.
    with deps.send_lock:
        _wait_out_the_gap(deps)
        attempt, outgoing = _begin_attempt(deps, preview, decider, deps.gateway.head() if is_typed else None)
        if file:  # `compose` has just checked that the message still has the file with this hash
            outgoing.attachment = file
        _record_outcome(deps, preview, attempt, deps.gateway.send(outgoing))


def mark_lost_attempts(ctx: RequestContext, in_flight: Collection[str]) -> None:
    """Mark as unknown each attempt that no thread of this process is making: a crash cut it short."""
    ctx.run(
        "UPDATE audit SET event = 'unknown' WHERE event = 'sending' AND code <> ALL (%(codes)s)",
        codes=list(in_flight),
    )


def _upload(deps: Dependencies, preview: StoredPreview, file: OutgoingFile) -> OutgoingFile:
    try:
        return deps.gateway.upload(file)
    except Refusal as refusal:
        with deps.for_owner() as ctx:  # so that it is audited, and worded in the caller's language
            previews.find(ctx, preview.code, for_owner=True)
            fact = f"{_('Nothing was sent.')} {_(str(refusal))}"
            if refusal.status == HTTPStatus.CONFLICT:
                raise RuleViolation("bad_attachment", fact, HTTPStatus.CONFLICT) from None
            raise RuleViolation("upload_failed", fact, HTTPStatus.SERVICE_UNAVAILABLE) from None


def _wait_out_the_gap(deps: Dependencies) -> None:
    with deps.for_owner() as ctx:
        left = throttles.gap_left(ctx)
    if timedelta() < left <= throttles.LONGEST_GAP_WAIT:
        deps.clock.sleep(left.total_seconds() + _SLEEP_MARGIN_SECONDS)


def _show_typing(deps: Dependencies, preview: StoredPreview) -> bool:
    try:
        deps.gateway.show_typing(preview.jid)
    except Refusal:
        return False
    deps.clock.sleep(typing_seconds(preview.text))
    return True


def _begin_attempt(
    deps: Dependencies, preview: StoredPreview, decider: Decider, head: SpoolPosition | None
) -> tuple[UUID, Outgoing]:
    with deps.for_owner() as ctx:
        previews.find(ctx, preview.code, for_owner=True)
        check_caught_up(ctx, check_connected(ctx, head))
        ctx.refresh()
        with ctx.locked():
            preview = previews.find(ctx, preview.code, for_owner=True)
            outgoing = check_rules(ctx, preview, decider, patience=timedelta())
            attempt = ctx.record("sending", decided_by=decider, is_reply=throttles.is_reply(ctx, preview.aliases))
            ctx.run(
                "UPDATE preview SET state = 'used', attempt = %(attempt)s WHERE code = %(code)s",
                attempt=attempt,
                code=preview.code,
            )
    return attempt, outgoing


@retry(
    retry=retry_if_exception_type(psycopg.OperationalError),
    wait=wait_fixed(0.5),
    stop=stop_after_delay(_RECORDING_SECONDS),
    reraise=True,
)
def _record_outcome(deps: Dependencies, preview: StoredPreview, attempt: UUID, outcome: Outcome) -> None:
    with deps.for_owner() as ctx:
        if outcome.result == "sent":
            schedule.close_audit_row(ctx, preview)
        ctx.run(
            """UPDATE audit SET event = %(result)s, finished_at = %(now)s, wa_id = %(id)s, error_code = %(error)s
               WHERE uid = %(attempt)s""",
            result=outcome.result,
            now=deps.clock.now(),
            id=outcome.message_id or None,
            error=outcome.error_code,
            attempt=attempt,
        )
        if outcome.head:  # so that a read straight after shows the message, and the agent does not answer twice
            wait_until_stored(ctx, outcome.head)
