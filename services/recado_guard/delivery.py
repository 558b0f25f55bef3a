"""One approved message on its way: typing, the last check, the record, and only then the send."""

from collections.abc import Collection
from typing import Any

import psycopg
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from recado_core.api.gateway import Outcome, Outgoing, SpoolPosition
from recado_core.api.guard import Decider
from recado_core.errors import Refusal
from recado_guard import people, previews
from recado_guard.approval import check_decider
from recado_guard.context import Dependencies, RequestContext
from recado_guard.messages import no_longer_open
from recado_guard.outgoing import compose
from recado_guard.readiness import check_caught_up, check_connected, check_not_stuck, wait_until_stored
from recado_guard.throttles import check_not_a_repeat, check_throttles

WORDS_PER_MINUTE = 45
SHORTEST_TYPING, LONGEST_TYPING = 1.5, 8.0  # seconds
_RECORDING_SECONDS = 20  # for Postgres to come back and take an outcome; after that it stays unknown


def typing_seconds(text: str) -> float:
    return min(max(len(text.split()) * 60 / WORDS_PER_MINUTE, SHORTEST_TYPING), LONGEST_TYPING)


def check_rules(visit: RequestContext, preview: Any, decider: Decider, typing: Collection[str] = ()) -> Outgoing:
    """Every rule that needs no word from the gateway. `typing` holds the codes of others on their way."""
    state = previews.state_of(visit, preview)
    if state not in ("prepared", "waiting"):
        raise no_longer_open(visit, preview, state)
    people.check_contactable(visit, preview.aliases)
    check_decider(visit, preview, decider)
    if decider != "owner":
        check_not_a_repeat(visit, preview.aliases, preview.text, typing)
        check_not_stuck(visit)
    check_throttles(visit, preview.aliases, typing)
    return compose(visit, preview)


def deliver(desk: Dependencies, preview: Any, decider: Decider) -> None:
    """It holds no connection while it types or sends. If it raises a refusal, the preview has not been used."""
    is_typed = _show_typing(desk, preview)
    # The library sends one message at a time. Waiting inside it would let the last check grow stale.
    with desk.line:
        attempt, outgoing = _begin_attempt(desk, preview, decider, desk.gateway.head() if is_typed else None)
        _record_outcome(desk, attempt, desk.gateway.send(outgoing))


def give_up_on_lost(visit: RequestContext, on_their_way: Collection[str]) -> None:
    """An attempt that no thread of this process is making was cut short by a crash."""
    visit.run(
        "UPDATE audit SET event = 'unknown' WHERE event = 'sending' AND code <> ALL (%(codes)s)",
        codes=list(on_their_way),
    )


def _show_typing(desk: Dependencies, preview: Any) -> bool:
    try:
        desk.gateway.show_typing(preview.jid)
    except Refusal:
        return False
    desk.clock.sleep(typing_seconds(preview.text))
    return True


def _begin_attempt(
    desk: Dependencies, preview: Any, decider: Decider, head: SpoolPosition | None
) -> tuple[Any, Outgoing]:
    with desk.for_owner() as visit:
        previews.find(visit, preview.code, for_owner=True)
        check_caught_up(visit, check_connected(visit, head))
        visit.refresh()
        with visit.locked():
            outgoing = check_rules(visit, previews.find(visit, preview.code, for_owner=True), decider)
            attempt = visit.record("sending", decided_by=decider)
            visit.run(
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
def _record_outcome(desk: Dependencies, attempt: Any, outcome: Outcome) -> None:
    with desk.for_owner() as visit:
        visit.run(
            """UPDATE audit SET event = %(result)s, finished_at = %(now)s, wa_id = %(id)s, error_code = %(error)s
               WHERE uid = %(attempt)s""",
            result=outcome.result,
            now=desk.clock.now(),
            id=outcome.message_id or None,
            error=outcome.error_code,
            attempt=attempt,
        )
        if outcome.head:  # so that a read straight after shows the message, and the agent does not answer twice
            wait_until_stored(visit, outcome.head)
