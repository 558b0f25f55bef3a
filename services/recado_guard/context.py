"""The context of one request: its connection, token and language, and the audit row that a refusal leaves."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, Self, TypeVar
from uuid import UUID

from psycopg.rows import class_row

from recado_core.api.guard import AuditEvent
from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _, use_locale
from recado_core.people.tokens import act_as
from recado_guard.gateway import GatewayClient
from recado_guard.rows import TokenScope, columns
from recado_guard.violations import RuleViolation

Row = TypeVar("Row")

_TEXT_KEPT_OF_A_REFUSAL = 300


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait(self, stopping: threading.Event, seconds: float) -> bool:
        """Pause a background loop, and return whether it should stop."""
        return stopping.wait(seconds)


@dataclass
class AuditSubject:
    """What a request has turned out to be about, for its row in the audit log."""

    token_name: str = ""
    code: str = ""
    jid: str = ""
    aliases: Sequence[str] = ()
    text: str = ""  # only beside a recipient, so that forgetting a person can find it
    kind: str = "text"
    target: int | None = None
    digest: str = ""
    edited: bool = False
    send_at: datetime | None = None


class RequestContext:
    def __init__(self, connection: Connection, clock: Clock, preferences: Preferences) -> None:
        self.connection, self.clock, self.preferences = connection, clock, preferences
        self.subject = AuditSubject()
        self.digest = ""
        self.token: TokenScope | None = None  # None unless it is valid

    @property
    def token_name(self) -> str:
        return self.token.name if self.token else ""

    def act_as(self, digest: str) -> None:
        """Act as the token with this digest, or as the one that an OAuth access token stands for."""
        digest = self.value("SELECT grant_of(%(digest)s)", digest=digest) or digest
        act_as(self.connection, digest)
        self.digest, self.token = digest, self.row(TokenScope, f"SELECT {columns(TokenScope)} FROM agent.token")

    def refresh(self) -> None:
        self.preferences = load_preferences(self.connection)

    def rows(self, row_type: type[Row], query: str, **values: object) -> list[Row]:
        return self.connection.cursor(row_factory=class_row(row_type)).execute(query, values).fetchall()

    def row(self, row_type: type[Row], query: str, **values: object) -> Row | None:
        return next(iter(self.rows(row_type, query, **values)), None)

    def strings(self, query: str, **values: object) -> list[str]:
        return [row[0] for row in self.connection.execute(query, values)]

    def value(self, query: str, **values: object) -> Any:
        return scalar(self.connection, query, values)

    def run(self, statement: str, **values: object) -> None:
        self.connection.execute(statement, values)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Run a transaction that no other of the guard's overlaps."""
        with self.connection.transaction():
            self.run("SELECT pg_advisory_xact_lock(hashtext('guard'))")
            yield

    def record(self, event: AuditEvent, *, rule: str = "", decided_by: str = "", is_reply: bool = False) -> UUID:
        """Add a row on the subject to the audit log, and return its `uid`."""
        subject = self.subject
        uid: UUID = self.value(
            """INSERT INTO audit (
                   at, event, token_name, code, jid, aliases, text, rule, decided_by, kind, target, digest, edited,
                   send_at, is_reply, disappears_at
               ) VALUES (
                   %(at)s, %(event)s, %(token_name)s, %(code)s, %(jid)s, %(aliases)s, %(text)s, %(rule)s, %(by)s,
                   %(kind)s, %(target)s, %(digest)s, %(edited)s, %(send_at)s, %(is_reply)s,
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
            is_reply=is_reply,
        )
        return uid


@dataclass(frozen=True)
class Dependencies:
    """All that the guard can reach."""

    pool: Pool
    gateway: GatewayClient
    clock: Clock
    send_lock: threading.Lock = field(default_factory=threading.Lock)  # held by the one message that is going out
    locale: str = ""  # in place of the owner's

    def use_locale(self, locale: str) -> Self:
        return replace(self, locale=locale)

    @contextmanager
    def for_owner(self) -> Iterator[RequestContext]:
        """Open a context with no token. It sees no chat until it acts as a preview's."""
        with self._context("") as ctx:
            yield ctx

    @contextmanager
    def for_agent(self, digest: str) -> Iterator[RequestContext]:
        with self._context(digest) as ctx:
            if ctx.token is None:
                sentence = _("This token is not valid, or was revoked. Ask the owner for a new one.")
                raise Refusal(sentence, HTTPStatus.UNAUTHORIZED)
            ctx.subject.token_name = ctx.token.name
            yield ctx

    @contextmanager
    def _context(self, digest: str) -> Iterator[RequestContext]:
        with self.pool.connection() as connection:
            ctx = RequestContext(connection, self.clock, load_preferences(connection))
            ctx.act_as(digest)
            with use_locale(self.locale or ctx.preferences.locale):
                try:
                    yield ctx
                except RuleViolation as violation:
                    ctx.record("refused", rule=violation.rule)
                    raise
