"""One request's dealings with the database, as one token, in its caller's language, with its refusal audited."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, Self

from recado_core.api.guard import AuditEvent
from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _, use_locale
from recado_core.people.tokens import act_as
from recado_guard.gateway import Gateway
from recado_guard.violations import RuleViolation

_TEXT_KEPT_OF_A_REFUSAL = 300


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@dataclass
class Subject:
    """What a request has turned out to be about, for its row in the audit log."""

    token_name: str = ""
    code: str = ""
    jid: str = ""
    aliases: Sequence[str] = ()
    text: str = ""  # only beside a recipient, so that forgetting a person can find it


class RequestContext:
    def __init__(self, connection: Connection, clock: Clock, preferences: Preferences) -> None:
        self.connection, self.clock, self.preferences = connection, clock, preferences
        self.subject = Subject()
        self.digest = ""
        self.token: Any = None  # its row, while it is valid

    def act_as(self, digest: str) -> None:
        act_as(self.connection, digest)
        self.digest, self.token = digest, self.connection.execute("SELECT * FROM agent.token").fetchone()

    def refresh(self) -> None:
        self.preferences = load_preferences(self.connection)

    def rows(self, query: str, **values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def value(self, query: str, **values: object) -> Any:
        return scalar(self.connection, query, values)

    def run(self, statement: str, **values: object) -> None:
        self.connection.execute(statement, values)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A transaction that no other of the guard's overlaps."""
        with self.connection.transaction():
            self.run("SELECT pg_advisory_xact_lock(hashtext('guard'))")
            yield

    def record(self, event: AuditEvent, *, rule: str = "", decided_by: str = "") -> Any:
        """Add a row on the subject to the audit log, and return its `uid`."""
        subject = self.subject
        return self.value(
            """INSERT INTO audit (at, event, token_name, code, jid, aliases, text, rule, decided_by, disappears_at)
               VALUES (
                   %(at)s, %(event)s, %(token_name)s, %(code)s, %(jid)s, %(aliases)s, %(text)s, %(rule)s, %(by)s,
                   (SELECT %(at)s + make_interval(secs => nullif(max(timer), 0))
                    FROM agent.chat WHERE id IN (SELECT chat_id FROM known_address WHERE jid = ANY (%(aliases)s)))
               ) RETURNING uid""",
            **vars(subject)
            | {
                "aliases": list(subject.aliases),
                "text": subject.text[:_TEXT_KEPT_OF_A_REFUSAL] if event == "refused" else subject.text,
            },
            at=self.clock.now(),
            event=event,
            rule=rule,
            by=decided_by,
        )


@dataclass(frozen=True)
class Dependencies:
    """All that the guard can reach."""

    pool: Pool
    gateway: Gateway
    clock: Clock
    line: threading.Lock = field(default_factory=threading.Lock)  # held by the one message that is going out
    locale: str = ""  # in place of the owner's

    def use_locale(self, locale: str) -> Self:
        return replace(self, locale=locale)

    @contextmanager
    def for_owner(self) -> Iterator[RequestContext]:
        """It sees no chat until it acts as a preview's token."""
        with self._visit("") as visit:
            yield visit

    @contextmanager
    def for_agent(self, digest: str) -> Iterator[RequestContext]:
        with self._visit(digest) as visit:
            if visit.token is None:
                sentence = _("This token is not valid, or was revoked. Ask the owner for a new one.")
                raise Refusal(sentence, HTTPStatus.UNAUTHORIZED)
            visit.subject.token_name = visit.token.name
            yield visit

    @contextmanager
    def _visit(self, digest: str) -> Iterator[RequestContext]:
        with self.pool.connection() as connection:
            visit = RequestContext(connection, self.clock, load_preferences(connection))
            visit.act_as(digest)
            with use_locale(self.locale or visit.preferences.locale):
                try:
                    yield visit
                except RuleViolation as breach:
                    visit.record("refused", rule=breach.rule)
                    raise
