"""The official TypeScript client and conformance suite against the door. They need Node.js 22, or micromamba."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool
from recado_mcp.app import create_app
from tests.support.console import serving
from tests.support.mcp_service import running_door
from tests.support.project import CHECKOUT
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


def has_recent_node(path):
    node = shutil.which("node", path=path)
    return node and int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) >= 22


@pytest.fixture(scope="module")
def node():
    """Runs a command in a folder where the packages are installed."""
    folder = CHECKOUT / ".tools/interop"
    folder.mkdir(parents=True, exist_ok=True)
    path = os.pathsep.join([str(folder / "node/bin"), str(folder / "node_modules/.bin"), os.environ["PATH"]])

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if not has_recent_node(path):
        assert shutil.which("micromamba"), "Install Node.js 22 or later, or micromamba."
        run("micromamba", "create", "--yes", "--prefix", folder / "node", "--channel", "conda-forge", "nodejs>=22")
    for name in ("package.json", "client.mjs"):
        shutil.copy(Path(__file__).with_name(name), folder)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
    return run


@pytest.mark.parametrize("transport", ["sse", "mcp"])
def test_the_typescript_client_reads_a_transcript(db, node, transport):
    db.store(*CONTACTS, voice_note())
    transcribe(db, "amanhã eu passo aí")
    with running_door(db) as door:
        seen = json.loads(node("node", "client.mjs", f"{door.url}/{transport}", AGENT_TOKEN))
    assert "Ana Souza: [áudio 0:07 · transcrição] amanhã eu passo aí" in seen["text"]
    assert len(seen["tools"]) == 12 and seen["refused"]["isError"]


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
