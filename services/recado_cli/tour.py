"""The demo's tour: real calls over MCP, and what to try next."""

import json
import shlex
import time
from typing import Any, NamedTuple

import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.types import CallToolResult, TextContent
from tenacity import retry, retry_if_exception_type, wait_fixed

from recado_cli.console import Console, for_terminal
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.logs import start_logging
from recado_launcher.invocation import pasteable
from recado_launcher.secrets import file_of
from recado_mcp.protocol import STRUCTURED

_CHAT = "Carla Mendes"  # one of the demo's people, who sent a voice note
_POLL_SECONDS = 0.5
_INDEXING_SECONDS = 90  # at most; a search that comes sooner says what it left out
# What an owner might ask, and the call that answers it.
_QUESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "what needs me today?": ("briefing", {}),
    "how long will the painter take?": ("search_messages", {"query": "prazo", "kind": "document"}),
    "who asked about animals?": ("search_by_meaning", {"question": "quem perguntou sobre animais?", "limit": 2}),
}


class TourRead(NamedTuple):
    tool: str
    argument: str
    listing_tool: str


_READS = {
    "recado": TourRead("read_messages", "chat", "list_chats"),
    "whatsapp-reader": TourRead("listar_mensagens", "conversa", "listar_conversas"),
}

_while_starting = retry(
    retry=retry_if_exception_type((Refusal, httpx2.TransportError, MCPError, ExceptionGroup)),
    wait=wait_fixed(_POLL_SECONDS),
)


def main() -> None:
    start_logging("tour")
    console = Console()
    settings, read = console.settings, _READS[console.settings.toolset]
    _wait_until_connected(console)
    answer = anyio.run(_read_once_transcribed, settings, read)
    answers = ""
    if settings.toolset == "recado":
        _wait_until_indexed(console)
        answers = anyio.run(_answer_questions, settings)
    sign_in_link = _while_starting(console.post)("/sign-in-links")["url"]
    # The token is a real account's too, so it stays out of the log.
    token = f"$(cat {shlex.quote(str(file_of(settings, 'console', 'agent_token')))})"
    curl = f'curl --fail -H "Authorization: Bearer {token}" {settings.public_mcp_url}/api/{read.listing_tool}'
    print(
        f"""
The demo is ready. Its people are invented, and its voices are synthetic.
This is what an agent gets from {read.tool}({read.argument}="{_CHAT}"), just asked over MCP:

{for_terminal(answer)}
{answers}
Open the console (the link signs one browser in):
  {sign_in_link}
In another terminal, see how it is doing, give it to your agent, or read it with no agent:
  {pasteable(settings, "status")}
  {pasteable(settings, "connect")}
  {curl}
Then ask your agent to send Ana the painter's quote tomorrow at 9, and approve it in the console.
What you send reaches only pretend contacts. Ctrl-C stops the demo.
""",
        flush=True,
    )


@_while_starting
def _wait_until_connected(console: Console) -> None:
    while console.get("/status")["state"] != "connected":
        time.sleep(_POLL_SECONDS)


@_while_starting
async def _read_once_transcribed(settings: Settings, read: TourRead) -> str:
    """Read a chat once its voice note has text, however long the model takes to download."""
    meta: Any = {STRUCTURED: True}
    async with _client(settings) as client:
        while True:
            result = await client.call_tool(read.tool, {read.argument: _CHAT}, meta=meta)
            messages = (result.structured_content or {}).get("messages", ())
            voice_notes = [message for message in messages if message["kind"] == "voice"]
            if voice_notes and not voice_notes[0]["awaiting_transcript"]:
                return _text_of(result)
            await anyio.sleep(_POLL_SECONDS)


@_while_starting
def _wait_until_indexed(console: Console) -> None:
    deadline = time.monotonic() + _INDEXING_SECONDS
    while console.get("/status")["indexing_waiting"] and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@_while_starting
async def _answer_questions(settings: Settings) -> str:
    answers = ""
    async with _client(settings) as client:
        for question, (tool, arguments) in _QUESTIONS.items():
            spelled = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
            text = _text_of(await client.call_tool(tool, arguments))
            answers += f'\nFor "{question}", it calls {tool}({spelled}):\n\n{for_terminal(text)}\n'
    return answers


def _client(settings: Settings) -> Client:
    return Client(sse_client(f"{settings.inner_url('mcp')}/sse", {"Authorization": f"Bearer {settings.agent_token}"}))


def _text_of(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, TextContent))
