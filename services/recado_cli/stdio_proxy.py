"""Carrying MCP messages between stdio and `/mcp`, unchanged, in both directions and both eras of the protocol.

A desktop client starts the relay once and keeps it for days, so after Recado restarts it opens a new session.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx2

Message = dict[str, Any]

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_VERSION_IN_META = "io.modelcontextprotocol/protocolVersion"
_PARSE_ERROR, _SERVER_ERROR = -32700, -32000
_TIMEOUT = httpx2.Timeout(90, connect=5)


class _Failure(Exception):
    """With a sentence for the client."""


class _SessionLost(_Failure):
    pass


async def relay(url: str, token: str) -> None:
    """Until standard input ends."""
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    # A proxy meant for the internet cannot reach a home network, and must not see the token.
    async with httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, mounts={"http://": None}) as http:
        link = _Link(http, url)
        async with asyncio.TaskGroup() as tasks:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline):
                if not line.strip() or (message := _parsed(line)) is None:
                    continue
                if message.get("method") in ("initialize", "notifications/initialized"):
                    await link.forward(message)  # what follows needs the session
                else:
                    tasks.create_task(link.forward(message))
        await link.close()


class _Link:
    def __init__(self, http: httpx2.AsyncClient, url: str) -> None:
        self._http, self._url = http, url
        self._greeting: Message = {}
        self._session: dict[str, str] = {}
        self._reopening = asyncio.Lock()

    async def forward(self, message: Message) -> None:
        if message.get("method") == "initialize":
            self._greeting = message
        session = self._session
        try:
            try:
                await self._post(message)
            except _SessionLost:  # the server ran nothing, so it is safe to repeat
                await self._reopen(session)
                await self._post(message)
        except httpx2.HTTPError:
            _fail(message, f"Recado is not answering at {self._url}. Check that it is running, and try again.")
        except _Failure as failure:
            _fail(message, str(failure))

    async def close(self) -> None:
        if self._session:
            with suppress(httpx2.HTTPError):
                await self._http.delete(self._url, headers=self._session)

    async def _reopen(self, lost: dict[str, str]) -> None:
        async with self._reopening:
            if self._session is lost:
                await self._post(self._greeting, is_ours=True)
                await self._post({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def _post(self, message: Message, is_ours: bool = False) -> None:
        is_greeting = message is self._greeting
        headers = {} if is_greeting else _stateless_headers(message) or self._session
        content, headers = json.dumps(message), headers | {"content-type": "application/json"}
        async with self._http.stream("POST", self._url, content=content, headers=headers) as response:
            if response.status_code == HTTPStatus.NOT_FOUND and _SESSION in headers:
                raise _SessionLost("Recado has ended this session. Restart the client.")
            is_answered = "id" not in message or "method" not in message
            async for reply in _replies_in(response):
                if "method" not in reply:
                    is_answered, reply["id"] = True, message.get("id")
                if is_greeting and "result" in reply:
                    self._session = {_SESSION: response.headers[_SESSION], _VERSION: reply["result"]["protocolVersion"]}
                if not is_ours and reply.get("id", 0) is not None:
                    _write(reply)
        if not is_answered:
            raise _Failure("Recado stopped before it answered. Try again.")


async def _replies_in(response: httpx2.Response) -> AsyncIterator[Message]:
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        async for event in httpx2.EventSource(response, max_event_size=None):
            if event.data:
                yield json.loads(event.data)
    elif await response.aread() or not response.is_success:
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            body = {}
        if "jsonrpc" not in body:
            raise _Failure(body.get("detail") or f"{response.url} is not Recado's: it answered {response.status_code}.")
        yield body


def _stateless_headers(message: Message) -> dict[str, str]:
    """The newer era has no session: each request names its version, and repeats its method in headers."""
    match message:
        case {"method": str(method), "params": {"_meta": dict(meta)} as params} if _VERSION_IN_META in meta:
            values = {_VERSION: meta[_VERSION_IN_META], "mcp-method": method, "mcp-name": params.get("name")}
            return {name: quote(str(value)) for name, value in values.items() if value}
    return {}


def _parsed(line: bytes) -> Message | None:
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    _write({"jsonrpc": "2.0", "id": None, "error": {"code": _PARSE_ERROR, "message": "Send one JSON object a line."}})
    return None


def _fail(message: Message, sentence: str) -> None:
    if "id" in message and "method" in message:
        print(sentence, file=sys.stderr)
        _write({"jsonrpc": "2.0", "id": message["id"], "error": {"code": _SERVER_ERROR, "message": sentence}})


def _write(message: Message) -> None:
    print(json.dumps(message), flush=True)
