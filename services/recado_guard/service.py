"""The operations on a preview that the agent and the owner can call."""

import logging
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus

from recado_core.api.gateway import SpoolPosition
from recado_core.api.guard import WAIT_SECONDS, Decider, PrepareRequest, Preview, PreviewState, SendRequest
from recado_core.errors import Refusal
from recado_core.i18n import _, current_locale
from recado_guard import people, previews
from recado_guard.approval import decider_for
from recado_guard.context import Dependencies, RequestContext
from recado_guard.delivery import check_rules, deliver, mark_lost_attempts
from recado_guard.messages import no_longer_open, question_for, render_preview
from recado_guard.readiness import check_connected
from recado_guard.rows import StoredPreview
from recado_guard.violations import RuleViolation

ASKING_TIMEOUT = timedelta(seconds=42)  # then a message whose question got no answer waits for the owner
MAX_WAITING = 50  # for each token
_STOPPING_SECONDS = 6

log = logging.getLogger(__name__)


class SendService:
    """Makes decisions one at a time, and delivers each approved message in a thread of its own.

    The threads are only a courtesy to callers. That nothing goes twice rests on the transaction in `deliver`.
    """

    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._deciding = threading.Lock()
        self._in_flight: dict[str, futures.Future[None]] = {}

    def prepare(self, digest: str, request: PrepareRequest) -> Preview:
        with self._deps.use_locale(request.locale).for_agent(digest) as ctx:
            return render_preview(ctx, previews.prepare(ctx, self._deps.gateway, request), "prepared")

    def question(self, digest: str, request: SendRequest) -> str:
        """Return what to ask the client's user, if anything. Nobody is asked about what could not be sent."""
        head = self._deps.gateway.head()
        with self._deps.use_locale(request.locale).for_agent(digest) as ctx, self._serialized(ctx):
            preview, state = self._own_preview(ctx, request)
            is_askable = state == "prepared" or (state == "waiting" and preview.is_asking)
            if not is_askable or decider_for(ctx, preview) != "client":
                return ""
            check_connected(ctx, head)
            check_rules(ctx, preview, "client", self._in_flight)
            if not preview.waiting_since:
                _check_room_to_wait(ctx)
            _update(ctx, preview, "is_asking = true, waiting_since = coalesce(waiting_since, %(now)s + %(ask)s)")
            return question_for(render_preview(ctx, preview, state), preview.answers)

    def send(self, digest: str, request: SendRequest) -> Preview:
        head = self._deps.gateway.head()
        with self._deps.use_locale(request.locale).for_agent(digest) as ctx, self._serialized(ctx):
            preview, state = self._own_preview(ctx, request)
            delivery = self._decide(ctx, preview, request, head) if state in ("prepared", "waiting") else None
        return self._outcome(preview.code, delivery, request.wait_seconds, request.locale)

    def approve(self, code: str) -> Preview:
        head = self._deps.gateway.head()
        with self._deps.for_owner() as ctx, self._serialized(ctx):
            preview = self._in_state(ctx, code, "prepared", "waiting")
            delivery = self._start(ctx, preview, "owner", head)
        return self._outcome(code, delivery)

    def decline(self, code: str) -> Preview:
        """End the preview. That stops a message which is still being typed, too."""
        with self._deps.for_owner() as ctx:
            _decline(ctx, previews.find(ctx, code, for_owner=True), "owner")
        return self.preview(code)

    def renew(self, code: str) -> Preview:
        with self._deps.for_owner() as ctx, self._serialized(ctx):
            previews.renew(ctx, self._in_state(ctx, code, "expired", "overtaken", "waiting"))
        return self.preview(code)

    def preview(self, code: str) -> Preview:
        return self._outcome(code)

    def waiting(self) -> list[Preview]:
        with self._deps.for_owner() as ctx:
            self.reconcile(ctx)
            codes = ctx.strings(
                """SELECT code FROM preview WHERE state IN ('open', 'overtaken') AND waiting_since <= %(now)s
                   ORDER BY waiting_since DESC LIMIT %(most)s""",
                now=ctx.clock.now(),
                most=2 * MAX_WAITING,
            )
            found = (_find_unaudited(ctx, code) for code in codes)
            views = [render_preview(ctx, preview, self._state(ctx, preview)) for preview in found]
        return [view for view in views if view.state != "void"]

    def reconcile(self, ctx: RequestContext) -> None:
        """Record what has ended or was cut short by a crash, so that a list shows it."""
        with self._serialized(ctx):
            pass

    def stop(self) -> None:
        """Start nothing more, and give what is on its way a moment to be recorded."""
        self._deciding.acquire(timeout=1)
        futures.wait(list(self._in_flight.values()), _STOPPING_SECONDS)

    @contextmanager
    def _serialized(self, ctx: RequestContext) -> Iterator[None]:
        with self._deciding:
            self._in_flight = {code: way for code, way in self._in_flight.items() if not way.done()}
            mark_lost_attempts(ctx, self._in_flight)
            yield

    def _state(self, ctx: RequestContext, preview: StoredPreview) -> PreviewState:
        if preview.code in self._in_flight and preview.state in ("open", "used"):
            return "sending"
        state = previews.state_of(ctx, preview)
        if state == "overtaken":  # for good, even if that message is later deleted or disappears
            _update(ctx, preview, "state = 'overtaken'")
        return state

    def _own_preview(self, ctx: RequestContext, request: SendRequest) -> tuple[StoredPreview, PreviewState]:
        preview = previews.find(ctx, request.code)
        people.check_allowed(ctx, preview.aliases)
        previews.check_repeated(preview, request.chat, request.text)
        state = self._state(ctx, preview)
        if state in ("declined", "expired", "overtaken", "void"):
            raise no_longer_open(ctx, preview, state)
        return preview, state

    def _in_state(self, ctx: RequestContext, code: str, *wanted: PreviewState) -> StoredPreview:
        preview = previews.find(ctx, code, for_owner=True)
        if (state := self._state(ctx, preview)) not in wanted:
            raise no_longer_open(ctx, preview, state)
        return preview

    def _decide(
        self, ctx: RequestContext, preview: StoredPreview, request: SendRequest, head: SpoolPosition | None
    ) -> futures.Future[None] | None:
        if request.reply == "no":
            _decline(ctx, preview, "client")
            return None
        decider = decider_for(ctx, preview)
        if decider == "client" and request.reply == "yes" and preview.is_asking:
            # The yes is spent here, even if a rule now refuses.
            _update(ctx, preview, "is_asking = false, answers = answers + 1, waiting_since = NULL")
        elif decider in ("client", "owner"):
            self._leave_to_owner(ctx, preview, head)
            return None
        return self._start(ctx, preview, decider, head)

    def _leave_to_owner(self, ctx: RequestContext, preview: StoredPreview, head: SpoolPosition | None) -> None:
        people.check_contactable(ctx, preview.aliases)
        if not preview.waiting_since:
            check_connected(ctx, head)
            _check_room_to_wait(ctx)
        _update(ctx, preview, "is_asking = false, waiting_since = least(waiting_since, %(now)s)")

    def _start(
        self, ctx: RequestContext, preview: StoredPreview, decider: Decider, head: SpoolPosition | None
    ) -> futures.Future[None]:
        check_connected(ctx, head)
        check_rules(ctx, preview, decider, self._in_flight)
        delivery = self._in_flight[preview.code] = futures.Future()
        deps = self._deps.use_locale(current_locale())

        def run() -> None:
            try:
                deliver(deps, preview, decider)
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
        with self._deps.use_locale(locale).for_owner() as ctx:
            with self._serialized(ctx):
                preview = _find_unaudited(ctx, code)
                state = self._state(ctx, preview)
            return render_preview(ctx, preview, state)


def _find_unaudited(ctx: RequestContext, code: str) -> StoredPreview:
    """Return the preview. Looking for a code that does not exist is no attempt to send, so it is not audited."""
    try:
        return previews.find(ctx, code, for_owner=True)
    except RuleViolation as violation:
        raise Refusal(violation.fact, violation.status) from None


def _update(ctx: RequestContext, preview: StoredPreview, changes: str) -> None:
    statement = f"UPDATE preview SET {changes} WHERE code = %(code)s AND state = 'open'"
    ctx.run(statement, code=preview.code, now=ctx.clock.now(), ask=ASKING_TIMEOUT)


def _decline(ctx: RequestContext, preview: StoredPreview, decider: Decider) -> None:
    with ctx.locked():
        preview = previews.find(ctx, preview.code, for_owner=True)
        if preview.state == "used":
            raise no_longer_open(ctx, preview, previews.state_of(ctx, preview))
        if preview.state != "declined":
            ctx.run("UPDATE preview SET state = 'declined' WHERE code = %(code)s", code=preview.code)
            ctx.record("declined", decided_by=decider)


def _check_room_to_wait(ctx: RequestContext) -> None:
    waiting = ctx.value(
        """SELECT count(*) FROM preview WHERE state = 'open' AND waiting_since IS NOT NULL
               AND token_digest = %(digest)s AND prepared_at > %(since)s""",
        digest=ctx.digest,
        since=ctx.clock.now() - previews.LIFETIME,
    )
    if waiting >= MAX_WAITING:
        sentence = _("{count} messages already wait for the owner, which is the limit. Let the owner see to those.")
        raise RuleViolation("too_many_requests", sentence.format(count=MAX_WAITING), HTTPStatus.TOO_MANY_REQUESTS)
