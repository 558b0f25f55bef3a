"""Stores single-use sign-in links and browser sessions."""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from psycopg.types.json import Jsonb
from starlette.requests import Request
from starlette.responses import Response

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar

Kind = Literal["link", "session"]
LIFETIMES: dict[Kind, timedelta] = {"link": timedelta(hours=24), "session": timedelta(days=30)}


@dataclass(frozen=True)
class BrowserSessions:
    connection: Connection
    settings: Settings

    @property
    def cookie_name(self) -> str:
        """A name unique to this instance, since browsers share cookies between ports."""
        return f"{self.settings.database_name}_{self.settings.console_port}"

    @property
    def has_signed_in(self) -> bool:
        """Whether the owner has ever signed in."""
        query = "SELECT EXISTS (SELECT FROM sign_in WHERE kind = 'session')"
        return self._signed_in_marker.exists() or scalar(self.connection, query)

    @property
    def _signed_in_marker(self) -> Path:
        return self.settings.folder("console") / "signed_in"

    def start_session(self, request: Request, response: Response) -> str:
        """Sign in the browser that gets this response, and return its session."""
        session = self.issue("session")
        with suppress(OSError):  # a full disk must not lock the owner out
            self._signed_in_marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._signed_in_marker.touch()
        response.set_cookie(
            self.cookie_name,
            session,
            max_age=int(LIFETIMES["session"].total_seconds()),
            httponly=True,
            samesite="lax",  # a link in an alert must arrive signed in
            secure=request.headers.get("origin", "").startswith("https://"),
        )
        return session

    def issue(self, kind: Kind) -> str:
        secret = secrets.token_urlsafe(18)
        self.connection.execute(
            """WITH swept AS (DELETE FROM sign_in WHERE expires_at < now())
               INSERT INTO sign_in (digest, kind, expires_at) VALUES (%s, %s, now() + %s)""",
            [self._digest(secret), kind, LIFETIMES[kind]],
        )
        return secret

    def new_link(self) -> str:
        return f"{self.settings.public_console_url}/sign-in?key={self.issue('link')}"

    def is_valid(self, kind: Kind, secret: str) -> bool:
        query = "SELECT true FROM sign_in WHERE digest = %s AND kind = %s AND expires_at > now()"
        return bool(scalar(self.connection, query, [self._digest(secret), kind]))

    def consume(self, kind: Kind, secret: str) -> bool:
        """Delete a link or a session, and return whether it was valid."""
        query = "DELETE FROM sign_in WHERE digest = %s AND kind = %s RETURNING expires_at > now()"
        return bool(scalar(self.connection, query, [self._digest(secret), kind]))

    def end_others(self, session: str) -> None:
        self.connection.execute("DELETE FROM sign_in WHERE digest <> %s", [self._digest(session)])

    def csrf_token(self, session: str) -> str:
        return self._digest(f"csrf {session}")

    def set_flash(self, session: str, notice: dict[str, Any]) -> None:
        query = "UPDATE sign_in SET notice = %s WHERE digest = %s"
        self.connection.execute(query, [Jsonb(notice), self._digest(session)])

    def pop_flash(self, session: str) -> dict[str, Any]:
        query = "UPDATE sign_in SET notice = NULL WHERE digest = %s AND notice IS NOT NULL RETURNING old.notice"
        return scalar(self.connection, query, [self._digest(session)]) or {}

    def _digest(self, secret: str) -> str:
        return hmac.new(self.settings.owner_token.encode(), secret.encode(), "sha256").hexdigest()
