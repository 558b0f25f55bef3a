"""Calling another service on its Unix socket."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path

import httpx2
from pydantic import BaseModel

from recado_core.errors import Refusal
from recado_core.i18n import _


class NoAnswer(Refusal):
    """The other side gave no answer of its own. Unless `never_arrived`, it may have done what was asked."""

    def __init__(self, sentence: str, never_arrived: bool = False) -> None:
        super().__init__(sentence, HTTPStatus.SERVICE_UNAVAILABLE)
        self.never_arrived = never_arrived


class SocketClient:
    """A JSON client that is safe to share between threads, and never repeats a request."""

    def __init__(self, socket: Path, when_down: str, seconds: float) -> None:
        # A connection per call costs microseconds here, and none is ever found dead after a restart.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        # The socket speaks plain HTTP, so there is no use in loading certificates.
        transport = httpx2.HTTPTransport(uds=str(socket), limits=limits, verify=False, trust_env=False)
        self._client = httpx2.Client(transport=transport, base_url="http://socket", trust_env=False)
        self._when_down, self._seconds = when_down, seconds

    def call(
        self,
        method: str,
        path: str,
        body: BaseModel | None = None,
        *,
        query: Mapping[str, str | int] | None = None,
        token: str = "",
        seconds: float | None = None,
    ) -> bytes:
        """Send a request and return the answer's body. The other side's refusal is raised as ours."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        # As ASCII, so that a broken character reaches whoever refuses it in words.
        content = json.dumps(body.model_dump()) if body else None
        try:
            response = self._client.request(
                method, path, content=content, params=query, headers=headers, timeout=seconds or self._seconds
            )
            if response.is_success:
                return response.content
            fields = response.json()
            sentence = fields.pop("detail")
        except (httpx2.TransportError, ValueError, KeyError) as error:
            raise NoAnswer(_(self._when_down), isinstance(error, httpx2.ConnectError)) from None
        if not isinstance(sentence, str):  # FastAPI's list of faults
            sentence = _("A value in that request is not valid. Correct it and try again.")
        raise Refusal(_(sentence), response.status_code, **fields)  # the gateway knows no language
