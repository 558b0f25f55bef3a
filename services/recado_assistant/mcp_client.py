"""The assistant's client of Recado's MCP server. It has no rights that another agent could not be given."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from http import HTTPStatus
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

_STRUCTURED: Any = {"recado/structured": True}
_CALL_SECONDS = 60


class ToolRefused(Exception):
    """A tool's refusal. Its sentence is left out, since it may hold a name."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Outage(Exception):
    """Some part of Recado is down or behind, so the same call may work later."""


class ChatMessage(BaseModel):
    number: int
    at: datetime
    from_me: bool
    kind: str
    origin: str
    text: str
    label: str = ""  # such as `voice 0:42 · transcript`
    transcript: str = ""
    awaiting_transcript: bool
    deleted: bool


class ChatAddress(BaseModel):
    jid: str


class Conversation(BaseModel):
    chat: ChatAddress
    messages: list[ChatMessage]


class McpClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def data(self, tool: str, **arguments: Any) -> Any:
        result = await self._client.call_tool(tool, arguments, meta=_STRUCTURED)
        if result.is_error:
            status = (result.structured_content or {}).get("status", HTTPStatus.SERVICE_UNAVAILABLE)
            raise Outage() if status == HTTPStatus.SERVICE_UNAVAILABLE else ToolRefused(status)
        return result.structured_content

    async def text(self, tool: str, arguments: dict[str, Any]) -> str:
        """Return a tool's answer, or its refusal, as a model would read it."""
        result = await self._client.call_tool(tool, arguments)
        return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))

    async def tools(self) -> list[types.Tool]:
        return (await self._client.list_tools()).tools

    async def conversation(self, jid: str) -> Conversation:
        return Conversation.model_validate(await self.data("read_messages", chat=jid))


@asynccontextmanager
async def open_client(url: str, secret: str) -> AsyncIterator[McpClient]:
    """Connect with one token. It cannot be asked for approval, so the guard leaves its messages to the owner."""
    headers = {"Authorization": f"Bearer {secret}"}
    async with (
        # The address is plain HTTP, so there is no use in loading certificates.
        httpx2.AsyncClient(headers=headers, timeout=_CALL_SECONDS, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):
        yield McpClient(client)
