"""The official TypeScript client and conformance suite against mcp. They need Node.js 22, or micromamba."""

import json

import pytest

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool
from recado_mcp.app import create_app
from tests.support.console import serving
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import CONTACTS, transcribe
from tests.support.samples import voice_note
from tests.support.servers import AGENT_TOKEN

pytestmark = pytest.mark.interop

# The others expect tools of the suite's own.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


@pytest.mark.parametrize("transport", ["sse", "mcp"])
def test_the_typescript_client_reads_a_transcript(db, node, transport):
    db.store(*CONTACTS, voice_note())
    transcribe(db, "amanhã eu passo aí")
    with running_mcp_service(db) as mcp_service:
        seen = json.loads(node("node", "client.mjs", f"{mcp_service.url}/{transport}", AGENT_TOKEN))
    assert "Ana Souza: [áudio 0:07 · transcrição] amanhã eu passo aí" in seen["text"]
    assert "read_messages" in seen["tools"] and seen["refused"]["isError"]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_conformance_scenarios_that_apply_pass(db, node, scenario):
    async def with_token(scope, receive, send):
        """The suite cannot send a header."""
        headers = [*scope.get("headers", ()), (b"authorization", f"Bearer {AGENT_TOKEN}".encode())]
        await app(scope | {"headers": headers}, receive, send)

    with open_pool(db.url("mcp")) as pool:
        app = create_app(Settings(), pool)
        with serving(with_token, ("127.0.0.1", 0)) as (_, port):
            report = node("conformance", "server", "--url", f"http://127.0.0.1:{port}/mcp", "--scenario", scenario)
    assert ", 0 failed" in report and "Passed: 0/" not in report, report
