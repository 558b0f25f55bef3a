"""Carrying MCP messages between stdio and `/mcp`, unchanged, in both directions and both eras of the protocol."""

import asyncio
import json
import os
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2

Message = dict[str, Any]

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_VERSION_IN_META = "io.modelcontextprotocol/protocolVersion"
_PARSE_ERROR, _SERVER_ERROR = -32700, -32000
_PARENT_POLL_SECONDS = 1
_TIMEOUT = httpx2.Timeout(90, connect=5)


class _RelayError(Exception):
    """A failure whose text is a sentence for the client."""


async def relay(url: str, token: str) -> None:
    """Relay until standard input ends, or the parent process does."""
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    # A proxy meant for the internet cannot reach a home network, and must not see the token.
    async with httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, mounts={"http://": None}) as http:
        upstream = _Upstream(http, url)
        async with asyncio.TaskGroup() as tasks:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline):
                if not line.strip() or (message := _parsed(line)) is None:
                    continue
                if message.get("method") in ("initialize", "notifications/initialized"):
                    await upstream.forward(message)  # what follows needs the session
                else:
                    tasks.create_task(upstream.forward(message))
        await upstream.close()


def _exit_with_parent(parent: int) -> None:
    """Exit once the parent has gone. A client that crashes may leave our input open in another of its children."""
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(0)  # the thread that reads standard input cannot be stopped


class _Upstream:
    def __init__(self, http: httpx2.AsyncClient, url: str) -> None:
        self._http, self._url = http, url
        self._session: dict[str, str] = {}

    async def forward(self, message: Message) -> None:
        try:
            await self._post(message)
        except httpx2.HTTPError:
            _fail(message, f"Recado is not answering at {self._url}. Check that it is running, and try again.")
        except _RelayError as failure:
            _fail(message, str(failure))

    async def close(self) -> None:
        if self._session:
            with suppress(httpx2.HTTPError):
                await self._http.delete(self._url, headers=self._session)

    async def _post(self, message: Message) -> None:
        is_handshake = message.get("method") == "initialize"
        headers = {} if is_handshake else _stateless_headers(message) or self._session
        content, headers = json.dumps(message), headers | {"content-type": "application/json"}
        async with self._http.stream("POST", self._url, content=content, headers=headers) as response:
            is_answered = "id" not in message or "method" not in message
            async for reply in _replies_in(response):
                if "method" not in reply:
                    is_answered, reply["id"] = True, message.get("id")
                if is_handshake and "result" in reply:
                    self._session = {_SESSION: response.headers[_SESSION], _VERSION: reply["result"]["protocolVersion"]}
                if reply.get("id", 0) is not None:
                    _write(reply)
        if not is_answered:
            raise _RelayError("Recado stopped before it answered. Try again.")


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
            raise _RelayError(
                body.get("detail") or f"{response.url} is not Recado's: it answered {response.status_code}."
            )
        yield body


def _stateless_headers(message: Message) -> dict[str, str]:
    """The headers of a request in the newer era, which has no session: its version and its method."""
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
