"""Recado's MCP door, as any agent uses it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

_STRUCTURED: Any = {"recado/structured": True}
_CALL_SECONDS = 60


class Refused(Exception):
    """A tool's refusal. Its sentence is left out, since it may hold a name."""


class Line(BaseModel):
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


class Chat(BaseModel):
    jid: str


class Thread(BaseModel):
    chat: Chat
    messages: list[Line]


class McpClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def data(self, tool: str, **arguments: Any) -> Any:
        result = await self._client.call_tool(tool, arguments, meta=_STRUCTURED)
        if result.is_error:
            raise Refused
        return result.structured_content

    async def text(self, tool: str, arguments: dict[str, Any]) -> str:
        """A refusal is an answer too."""
        result = await self._client.call_tool(tool, arguments)
        return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))

    async def tools(self) -> list[types.Tool]:
        return (await self._client.list_tools()).tools

    async def thread(self, jid: str) -> Thread:
        return Thread.model_validate(await self.data("read_messages", chat=jid))


@asynccontextmanager
async def open_client(url: str, secret: str) -> AsyncIterator[McpClient]:
    """It cannot be asked for approval, so the guard leaves its messages to the owner."""
    headers = {"Authorization": f"Bearer {secret}"}
    async with (
        # The address is plain HTTP, so there is no use in loading certificates.
        httpx2.AsyncClient(headers=headers, timeout=_CALL_SECONDS, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):
        yield McpClient(client)
