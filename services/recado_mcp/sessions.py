"""MCP sessions that outlive a restart or an idle spell, since common clients never open a lost one again.

The SDK keeps sessions in memory. Nothing of Recado's depends on one, so a lost session is opened anew for its client.
"""

import asyncio
import hashlib
import json
import re
from collections import OrderedDict
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.types import InitializeRequest
from mcp_types import DEFAULT_NEGOTIATED_VERSION
from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recado_mcp.auth import caller_of
from recado_mcp.elicitation import shows_forms

_REMEMBERED_SESSIONS = 1000
_SHOWS_FORMS = "forms"
_SESSION_IN_ENDPOINT = re.compile(rb"session_id=[0-9a-f]+")


class ResumableSessions:
    """Wraps `/mcp`. The id that a client holds is `SDK's first id.token's tag.forms`: all that resuming needs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._resumed: OrderedDict[tuple[str, str], str] = OrderedDict()  # to the SDK's present id
        self._resuming = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if session_id := Headers(scope=scope).get(MCP_SESSION_ID_HEADER):
            await self._continue(session_id, scope, receive, send)
        else:
            await self._open(scope, receive, send)

    async def _open(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = _Recording(receive)

        async def send_with_our_id(message: Message) -> None:
            if (headers := _response_headers(message)) and (sdk_id := headers.get(MCP_SESSION_ID_HEADER)):
                forms = _SHOWS_FORMS if _declares_forms(request.body()) else "plain"
                headers[MCP_SESSION_ID_HEADER] = f"{sdk_id}.{_tag(sdk_id, scope)}.{forms}"
            await send(message)

        await self._app(scope, request.from_start(), send_with_our_id)

    async def _continue(self, session_id: str, scope: Scope, receive: Receive, send: Send) -> None:
        first_id, _, rest = session_id.partition(".")
        tag, _, forms = rest.partition(".")
        if tag and tag != _tag(first_id, scope):
            await Response(status_code=HTTPStatus.NOT_FOUND)(scope, receive, send)
            return
        key, request = (caller_of(scope).digest, session_id), _Recording(receive)
        sdk_id = self._resumed.get(key, first_id)
        is_lost, may_resume = False, scope["method"] != "DELETE"

        async def send_unless_lost(message: Message) -> None:
            nonlocal is_lost
            if (headers := _response_headers(message)) is not None:
                is_lost = may_resume and message["status"] == HTTPStatus.NOT_FOUND
                headers[MCP_SESSION_ID_HEADER] = session_id
            if not is_lost:
                await send(message)

        await self._app(_in_session(scope, sdk_id), request.from_start(), send_unless_lost)
        if not is_lost:
            return
        async with self._resuming:  # calls that come together must share one session, or a form's answer goes astray
            if self._resumed.get(key, first_id) == sdk_id:
                self._resumed[key] = await self._initialize(scope, forms == _SHOWS_FORMS)
            self._resumed.move_to_end(key)
            sdk_id, may_resume = self._resumed[key], False
            if len(self._resumed) > _REMEMBERED_SESSIONS:
                self._resumed.popitem(last=False)
        await self._app(_in_session(scope, sdk_id), request.from_start(), send_unless_lost)

    async def _initialize(self, scope: Scope, with_forms: bool) -> str:
        """Repeat the client's handshake, and return the SDK's id for the new session."""
        params = {
            "protocolVersion": Headers(scope=scope).get(MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION),
            "capabilities": {"elicitation": {}} if with_forms else {},
            "clientInfo": {"name": "resumed", "version": ""},
        }
        headers = await _post(self._app, scope, {"id": 0, "method": "initialize", "params": params})
        return headers.get(MCP_SESSION_ID_HEADER, "")


class ResumableStream:
    """Wraps `/sse`. A client whose stream reconnects by itself skips the handshake, so none is required."""

    def __init__(self, stream: ASGIApp, messages: ASGIApp) -> None:
        self._stream, self._messages = stream, messages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        responses, is_initialized = 0, False

        async def send_once_initialized(message: Message) -> None:
            nonlocal responses, is_initialized
            responses += message["type"] == "http.response.start"
            if not is_initialized and (query := _SESSION_IN_ENDPOINT.search(message.get("body", b""))):
                is_initialized = True
                await _post(
                    self._messages, {**scope, "query_string": query[0]}, {"method": "notifications/initialized"}
                )
            if responses == 1:  # when we end a stream, the SDK starts a second response, which would log a traceback
                await send(message)

        await self._stream(scope, receive, send_once_initialized)


class _Recording:
    """A request's body, kept as the SDK reads it (within the SDK's limit), so that it can be read again."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._messages: list[Message] = []

    def body(self) -> bytes:
        return b"".join(message.get("body", b"") for message in self._messages)

    def from_start(self) -> Receive:
        unread = self._messages[::-1]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            self._messages.append(await self._receive())
            return self._messages[-1]

        return receive


async def _post(app: ASGIApp, scope: Scope, message: dict[str, Any]) -> Headers:
    """Give the SDK a message as if this request's client had sent it, and return the response's headers."""
    body = [{"type": "http.request", "body": json.dumps({"jsonrpc": "2.0", **message}).encode()}]
    response: list[Message] = []

    async def receive() -> Message:
        return body.pop() if body else await asyncio.Future()

    async def send(message: Message) -> None:
        response.append(message)

    headers = Headers({"content-type": "application/json", "accept": "application/json, text/event-stream"})
    await app({**scope, "method": "POST", "headers": headers.raw}, receive, send)
    return Headers(raw=response[0]["headers"])


def _in_session(scope: Scope, sdk_id: str) -> Scope:
    scope = dict(scope)
    MutableHeaders(scope=scope)[MCP_SESSION_ID_HEADER] = sdk_id
    return scope


def _response_headers(message: Message) -> MutableHeaders | None:
    return MutableHeaders(scope=message) if message["type"] == "http.response.start" else None


def _tag(sdk_id: str, scope: Scope) -> str:
    return hashlib.sha256(f"{sdk_id} {caller_of(scope).digest}".encode()).hexdigest()[:16]


def _declares_forms(request: bytes) -> bool:
    with suppress(ValidationError):
        return shows_forms(InitializeRequest.model_validate_json(request).params.capabilities)
    return False
