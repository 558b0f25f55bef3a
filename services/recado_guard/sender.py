"""What the agent and the owner can do with a preview."""

import logging
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from recado_core.api.gateway import SpoolPosition
from recado_core.api.guard import WAIT_SECONDS, Decider, Draft, Preview, PreviewState, SendRequest
from recado_core.errors import Refusal
from recado_core.i18n import _, current_locale
from recado_guard import people, previews
from recado_guard.approval import decider_for
from recado_guard.context import Dependencies, RequestContext
from recado_guard.delivery import check_rules, deliver, give_up_on_lost
from recado_guard.messages import no_longer_open, question_for, shown
from recado_guard.readiness import check_connected
from recado_guard.violations import RuleViolation

ASKING_LASTS = timedelta(seconds=42)  # then a message whose question got no answer waits for the owner
MAX_WAITING = 50  # for each token
_STOPPING_SECONDS = 6

log = logging.getLogger(__name__)


class Sender:
    """Decisions are made one at a time, and each approved message then goes its way in a thread of its own.

    The threads are only a courtesy to callers. That nothing goes twice rests on the transaction in `deliver`.
    """

    def __init__(self, desk: Dependencies) -> None:
        self._desk = desk
        self._deciding = threading.Lock()
        self._on_their_way: dict[str, futures.Future[None]] = {}

    def prepare(self, digest: str, draft: Draft) -> Preview:
        with self._desk.use_locale(draft.locale).for_agent(digest) as visit:
            return shown(visit, previews.prepare(visit, self._desk.gateway, draft), "prepared")

    def question(self, digest: str, request: SendRequest) -> str:
        """What to ask the client's user, if anything. Nobody is asked about what could not be sent."""
        head = self._desk.gateway.head()
        with self._desk.use_locale(request.locale).for_agent(digest) as visit, self._turn(visit):
            preview, state = self._own_preview(visit, request)
            is_askable = state == "prepared" or (state == "waiting" and preview.is_asking)
            if not is_askable or decider_for(visit, preview) != "client":
                return ""
            check_connected(visit, head)
            check_rules(visit, preview, "client", self._on_their_way)
            if not preview.waiting_since:
                _check_room_to_wait(visit)
            _update(visit, preview, "is_asking = true, waiting_since = coalesce(waiting_since, %(now)s + %(ask)s)")
            return question_for(shown(visit, preview, state), preview.answers)

    def send(self, digest: str, request: SendRequest) -> Preview:
        head = self._desk.gateway.head()
        with self._desk.use_locale(request.locale).for_agent(digest) as visit, self._turn(visit):
            preview, state = self._own_preview(visit, request)
            delivery = self._decide(visit, preview, request, head) if state in ("prepared", "waiting") else None
        return self._outcome(preview.code, delivery, request.wait_seconds, request.locale)

    def approve(self, code: str) -> Preview:
        head = self._desk.gateway.head()
        with self._desk.for_owner() as visit, self._turn(visit):
            preview = self._in_state(visit, code, "prepared", "waiting")
            delivery = self._start(visit, preview, "owner", head)
        return self._outcome(code, delivery)

    def decline(self, code: str) -> Preview:
        """It stops a message that is still being typed, too."""
        with self._desk.for_owner() as visit:
            _decline(visit, previews.find(visit, code, for_owner=True), "owner")
        return self.preview(code)

    def renew(self, code: str) -> Preview:
        with self._desk.for_owner() as visit, self._turn(visit):
            previews.renew(visit, self._in_state(visit, code, "expired", "overtaken", "waiting"))
        return self.preview(code)

    def preview(self, code: str) -> Preview:
        return self._outcome(code)

    def waiting(self) -> list[Preview]:
        with self._desk.for_owner() as visit:
            self.settle(visit)
            codes = visit.rows(
                """SELECT code FROM preview WHERE state IN ('open', 'overtaken') AND waiting_since <= %(now)s
                   ORDER BY waiting_since DESC LIMIT %(most)s""",
                now=visit.clock.now(),
                most=2 * MAX_WAITING,
            )
            found = (_looked_at(visit, row.code) for row in codes)
            views = [shown(visit, preview, self._state(visit, preview)) for preview in found]
        return [view for view in views if view.state != "void"]

    def settle(self, visit: RequestContext) -> None:
        """Before a list is read, so that it shows what has ended, or was cut short by a crash."""
        with self._turn(visit):
            pass

    def stop(self) -> None:
        """Start nothing more, and give what is on its way a moment to be recorded."""
        self._deciding.acquire(timeout=1)
        futures.wait(list(self._on_their_way.values()), _STOPPING_SECONDS)

    @contextmanager
    def _turn(self, visit: RequestContext) -> Iterator[None]:
        with self._deciding:
            self._on_their_way = {code: way for code, way in self._on_their_way.items() if not way.done()}
            give_up_on_lost(visit, self._on_their_way)
            yield

    def _state(self, visit: RequestContext, preview: Any) -> PreviewState:
        if preview.code in self._on_their_way and preview.state in ("open", "used"):
            return "sending"
        state = previews.state_of(visit, preview)
        if state == "overtaken":  # for good, even if that message is later deleted or disappears
            _update(visit, preview, "state = 'overtaken'")
        return state

    def _own_preview(self, visit: RequestContext, request: SendRequest) -> tuple[Any, PreviewState]:
        preview = previews.find(visit, request.code)
        people.check_allowed(visit, preview.aliases)
        previews.check_repeated(preview, request.chat, request.text)
        state = self._state(visit, preview)
        if state in ("declined", "expired", "overtaken", "void"):
            raise no_longer_open(visit, preview, state)
        return preview, state

    def _in_state(self, visit: RequestContext, code: str, *wanted: PreviewState) -> Any:
        preview = previews.find(visit, code, for_owner=True)
        if (state := self._state(visit, preview)) not in wanted:
            raise no_longer_open(visit, preview, state)
        return preview

    def _decide(
        self, visit: RequestContext, preview: Any, request: SendRequest, head: SpoolPosition | None
    ) -> futures.Future[None] | None:
        if request.reply == "no":
            _decline(visit, preview, "client")
            return None
        decider = decider_for(visit, preview)
        if decider == "client" and request.reply == "yes" and preview.is_asking:
            # The yes is spent here, even if a rule now refuses.
            _update(visit, preview, "is_asking = false, answers = answers + 1, waiting_since = NULL")
        elif decider in ("client", "owner"):
            self._leave_to_owner(visit, preview, head)
            return None
        return self._start(visit, preview, decider, head)

    def _leave_to_owner(self, visit: RequestContext, preview: Any, head: SpoolPosition | None) -> None:
        people.check_contactable(visit, preview.aliases)
        if not preview.waiting_since:
            check_connected(visit, head)
            _check_room_to_wait(visit)
        _update(visit, preview, "is_asking = false, waiting_since = least(waiting_since, %(now)s)")

    def _start(
        self, visit: RequestContext, preview: Any, decider: Decider, head: SpoolPosition | None
    ) -> futures.Future[None]:
        check_connected(visit, head)
        check_rules(visit, preview, decider, self._on_their_way)
        delivery = self._on_their_way[preview.code] = futures.Future()
        desk = self._desk.use_locale(current_locale())

        def run() -> None:
            try:
                deliver(desk, preview, decider)
            except Exception as error:
                if not isinstance(error, Refusal):
                    log.exception("A send was cut short.")
                delivery.set_exception(error)
            else:
                delivery.set_result(None)

        threading.Thread(target=run, name="delivery", daemon=True).start()
        return delivery

    def _outcome(
        self, code: str, delivery: futures.Future[None] | None = None, seconds: float = WAIT_SECONDS, locale: str = ""
    ) -> Preview:
        if delivery and futures.wait([delivery], min(seconds, WAIT_SECONDS)).done:
            delivery.result()
        with self._desk.use_locale(locale).for_owner() as visit:
            with self._turn(visit):
                preview = _looked_at(visit, code)
                state = self._state(visit, preview)
            return shown(visit, preview, state)


def _looked_at(visit: RequestContext, code: str) -> Any:
    """Looking for a code that does not exist is no attempt to send, so it is not audited."""
    try:
        return previews.find(visit, code, for_owner=True)
    except RuleViolation as breach:
        raise Refusal(str(breach), breach.status) from None


def _update(visit: RequestContext, preview: Any, changes: str) -> None:
    statement = f"UPDATE preview SET {changes} WHERE code = %(code)s AND state = 'open'"
    visit.run(statement, code=preview.code, now=visit.clock.now(), ask=ASKING_LASTS)


def _decline(visit: RequestContext, preview: Any, decider: Decider) -> None:
    with visit.locked():
        preview = previews.find(visit, preview.code, for_owner=True)
        if preview.state == "used":
            raise no_longer_open(visit, preview, previews.state_of(visit, preview))
        if preview.state != "declined":
            visit.run("UPDATE preview SET state = 'declined' WHERE code = %(code)s", code=preview.code)
            visit.record("declined", decided_by=decider)


def _check_room_to_wait(visit: RequestContext) -> None:
    waiting = visit.value(
        """SELECT count(*) FROM preview WHERE state = 'open' AND waiting_since IS NOT NULL
               AND token_digest = %(digest)s AND prepared_at > %(since)s""",
        digest=visit.digest,
        since=visit.clock.now() - previews.LIFETIME,
    )
    if waiting >= MAX_WAITING:
        sentence = _("{count} messages already wait for the owner, which is the limit. Let the owner see to those.")
        raise RuleViolation("too_many_requests", sentence.format(count=MAX_WAITING), HTTPStatus.TOO_MANY_REQUESTS)
