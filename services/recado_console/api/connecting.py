"""Routes for the set-up that MCP clients need, and for sign-in links."""

import json
import shlex
import shutil
import sysconfig
from typing import Any

from fastapi import APIRouter

from recado_console.http.dependencies import Config, Database
from recado_console.http.sessions import BrowserSessions
from recado_core.api.console import ClientSetup, ConnectInfo, SignInLink
from recado_core.config.settings import PREFIX, Settings
from recado_core.i18n import _

router = APIRouter()


@router.post("/sign-in-links")
def new_sign_in_link(connection: Database, settings: Config) -> SignInLink:
    return SignInLink(url=BrowserSessions(connection, settings).new_link())


@router.post("/connect")
def connect(connection: Database, settings: Config) -> ConnectInfo:
    return ConnectInfo(
        clients=client_setups(settings, settings.agent_token),
        console_url=settings.public_console_url,
        sign_in_url=new_sign_in_link(connection, settings).url,
        only_this_machine=is_only_this_machine(settings),
    )


def is_only_this_machine(settings: Settings) -> bool:
    return not (settings.host or settings.console_url or settings.mcp_url)


def client_setups(settings: Settings, token: str) -> list[ClientSetup]:
    base, bearer = settings.public_mcp_url, f"Bearer {token}"
    add = ["claude", "mcp", "add", "--scope", "user", "--transport", "http", "recado", f"{base}/mcp"]
    return [
        ClientSetup(
            name="Claude Code",
            how=_("Run this in a terminal."),
            paste=shlex.join([*add, "--header", f"Authorization: {bearer}"]),
        ),
        _claude_desktop(settings, token),
        ClientSetup(
            name="Cursor",
            how=_("Add this to ~/.cursor/mcp.json."),
            paste=_servers({"url": f"{base}/mcp", "headers": {"Authorization": bearer}}),
        ),
        ClientSetup(
            name=_("Any other client"),
            how=_("Give it one of these addresses, and the header."),
            paste=f"MCP   {base}/mcp\nSSE   {base}/sse\nREST  {base}/api\nAuthorization: {bearer}",
        ),
    ]


def _claude_desktop(settings: Settings, token: str) -> ClientSetup:
    """Build Claude Desktop's set-up. It reaches a home network only through a program on its own computer."""
    how = _("Open Settings, Developer, Edit Config, add this, and restart Claude Desktop.")
    is_elsewhere = settings.in_container or not is_only_this_machine(settings)
    recado = shutil.which("recado", path=sysconfig.get_path("scripts")) or shutil.which("recado")
    if recado and not is_elsewhere:
        values = {"HOME": settings.home, "MCP_PORT": settings.mcp_port, "AGENT_TOKEN": token}
        server = {"command": recado, "args": ["mcp"], "env": {PREFIX + name: str(v) for name, v in values.items()}}
    else:
        how += " " + _("That computer needs Node.js.")
        # The header's space stays out of the arguments, which some systems split at spaces.
        arguments = ["-y", "mcp-remote", f"{settings.public_mcp_url}/mcp", "--allow-http"]
        header = ["--header", "Authorization:${RECADO_AUTHORIZATION}"]
        server = {"command": "npx", "args": arguments + header, "env": {"RECADO_AUTHORIZATION": f"Bearer {token}"}}
    return ClientSetup(name="Claude Desktop", how=how, paste=_servers(server))


def _servers(server: dict[str, Any]) -> str:
    return json.dumps({"mcpServers": {"recado": server}}, indent=2)
