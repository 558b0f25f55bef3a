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
from recado_core.people.tokens import ASSISTANT_PREFIX
from recado_guard import people, previews, schedule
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
            if state == "prepared" and preview.token_name.startswith(ASSISTANT_PREFIX):
                previews.withdraw_older_drafts(ctx, preview, self._in_flight)
        return self._outcome(preview.code, delivery, request.wait_seconds, request.locale)

    def edit(self, code: str, text: str) -> Preview:
        with self._deps.for_owner() as ctx, self._serialized(ctx):
            self._edit(ctx, code, text)
        return self.preview(code)

    def approve(self, code: str, text: str | None = None) -> Preview:
        """Send or schedule it. `text` is what the owner saw or typed, and replaces the stored text if it differs."""
        head = self._deps.gateway.head()
        with self._deps.for_owner() as ctx, self._serialized(ctx):
            if text is not None:
                self._edit(ctx, code, text)
            preview = self._in_state(ctx, code, "prepared", "waiting")
            delivery = self._start(ctx, preview, "owner", head)
        return self._outcome(code, delivery)

    def decline(self, code: str) -> Preview:
        """End the preview. That cancels a scheduled message, and stops one that is still being typed."""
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
        return self._list(
            "state IN ('open', 'overtaken', 'expired') AND waiting_since <= %(now)s", "waiting_since DESC"
        )

    def scheduled(self) -> list[Preview]:
        self.review_scheduled()
        return self._list("state = 'scheduled'", "send_at", most=None)

    def review_scheduled(self) -> None:
        with self._deps.for_owner() as ctx, self._serialized(ctx):
            for code in ctx.strings("SELECT code FROM preview WHERE state = 'scheduled'"):
                if code not in self._in_flight:
                    schedule.review(ctx, _find_unaudited(ctx, code))

    def send_due(self, code: str) -> bool:
        """Send a scheduled message, or hand it back. Return False if nothing was tried, as the bridge is down."""
        head = self._deps.gateway.head()
        try:
            with self._deps.for_owner() as ctx, self._serialized(ctx):
                preview = _find_unaudited(ctx, code)
                if preview.state != "scheduled" or not preview.scheduled_by or code in self._in_flight:
                    return True
                schedule.check_due(ctx, preview)
                if head is None or head.state != "connected" or head.catching_up:
                    return False
                delivery = self._start(ctx, preview, preview.scheduled_by, head)
            if delivery:
                delivery.result()
        except RuleViolation as violation:
            if violation.rule not in schedule.TRANSIENT_RULES:
                with self._deps.for_owner() as ctx:
                    schedule.hand_back(ctx, code, violation.rule)
        return True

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
            previews.expire_those_from_the_future(ctx)
            yield

    def _list(self, condition: str, order: str, most: int | None = 2 * MAX_WAITING) -> list[Preview]:
        with self._deps.for_owner() as ctx:
            self.reconcile(ctx)
            query = f"SELECT code FROM preview WHERE {condition} ORDER BY {order} LIMIT %(most)s"
            found = (_find_unaudited(ctx, code) for code in ctx.strings(query, now=ctx.clock.now(), most=most))
            views = [render_preview(ctx, preview, self._state(ctx, preview)) for preview in found]
        return [view for view in views if view.state != "void"]

    def _edit(self, ctx: RequestContext, code: str, text: str) -> None:
        """Store the text even if the preview has expired, so that what the owner typed is still there to renew."""
        preview = self._in_state(ctx, code, "prepared", "waiting", "expired", "overtaken")
        if text != preview.text:
            previews.edit(ctx, preview, text)

    def _state(self, ctx: RequestContext, preview: StoredPreview) -> PreviewState:
        if preview.code in self._in_flight and preview.state in ("open", "scheduled", "used"):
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
    ) -> futures.Future[None] | None:
        """Begin to deliver an approved message, or schedule it and return None."""
        if preview.send_at and preview.state != "scheduled":
            with ctx.locked():  # against a decline, which does not wait for other decisions
                preview = previews.find(ctx, preview.code, for_owner=True)
                check_rules(ctx, preview, decider)
                schedule.store(ctx, preview, decider)
            return None
        check_connected(ctx, head)
        planned = check_rules(ctx, preview, decider, self._in_flight)
        delivery = self._in_flight[preview.code] = futures.Future()
        deps = self._deps.use_locale(current_locale())

        def run() -> None:
            try:
                deliver(deps, preview, decider, planned)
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
            schedule.close_audit_row(ctx, preview)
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
