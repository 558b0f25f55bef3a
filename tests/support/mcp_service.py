"""The mcp service on a real port, over a test database."""

import tempfile
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool
from recado_core.people import tokens
from recado_launcher.invocation import program
from recado_mcp.app import create_app
from tests.support.agent import Agent, connected_agent
from tests.support.console import serving
from tests.support.servers import AGENT_TOKEN


class McpService:
    def __init__(self, db, settings, held):
        self.db, self.settings, self._held = db, settings, held
        self.url = f"http://127.0.0.1:{settings.mcp_port}"
        headers = {"Authorization": f"Bearer {AGENT_TOKEN}"}
        client = httpx2.Client(base_url=f"{self.url}/api", headers=headers, trust_env=False, verify=False, timeout=60)
        self.rest = held.enter_context(client)

    def client(self, transport="mcp", token=AGENT_TOKEN, **options):
        """A context manager for a `tests.support.agent.Agent`. Options: `mode`, `elicitation_callback`."""
        if transport == "stdio":
            return relayed_agent(self.url, token, **options)
        return connected_agent(f"{self.url}/{transport}", token, **options)

    @cached_property
    def agent(self):
        return self._held.enter_context(self.client())

    def text(self, tool, /, **arguments):
        return self.agent.call(tool, **arguments)

    def refusal(self, tool, /, **arguments):
        return self.agent.refusal(tool, **arguments)

    def post(self, tool, /, token=AGENT_TOKEN, **arguments):
        return self.rest.post(tool, json=arguments, headers={"Authorization": f"Bearer {token}"})

    def json(self, tool, /, **arguments):
        response = self.post(tool, **arguments)
        assert response.is_success, response.text
        return response.json()

    def new_token(self, name="scoped", reads=None, writes=None):
        secret = tokens.new_secret()
        self.db.admin.execute(
            "INSERT INTO token (name, digest, reads, writes) VALUES (%s, %s, %s, %s)",
            [name, tokens.digest_of(secret), reads, writes],
        )
        return secret


@contextmanager
def relayed_agent(url, token, **options):
    """Through `recado mcp`, as on a laptop that holds nothing of Recado's."""
    with tempfile.TemporaryDirectory(prefix="recado-test-") as home, start_blocking_portal() as portal:
        environment = {"RECADO_HOME": home, "RECADO_MCP_URL": url, "RECADO_AGENT_TOKEN": token}
        relay = StdioServerParameters(command=str(program()), args=["mcp"], env=environment)
        with portal.wrap_async_context_manager(Client(relay, **options)) as client:
            yield Agent(portal, client)


@contextmanager
def running_mcp_service(db, **overrides):
    with ExitStack() as held:
        home = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="recado-test-")))
        settings = Settings(**{"home": home, "database_url": db.url("mcp")} | overrides)
        pool = held.enter_context(open_pool(settings.database_url))
        address = ("127.0.0.1", overrides.get("mcp_port", 0))
        _, settings.mcp_port = held.enter_context(serving(create_app(settings, pool), address))
        yield McpService(db, settings, held)
