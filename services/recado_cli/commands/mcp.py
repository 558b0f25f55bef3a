"""MCP on standard input and output."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def mcp(
    url: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="Such as http://nas.lan:8765. Default: RECADO_MCP_URL, else this machine."
        ),
    ] = "",
    token: Annotated[
        str, typer.Option(metavar="SECRET", help="Default: RECADO_AGENT_TOKEN, which other users cannot see.")
    ] = "",
) -> None:
    """Speak MCP on stdio, for clients that start their servers themselves. It relays to a running Recado."""
    import asyncio

    from recado_cli.stdio_proxy import relay
    from recado_core.config.settings import load_settings
    from recado_core.errors import Refusal

    settings = load_settings("console")
    if not (token := token or settings.agent_token):
        raise Refusal(
            "There is no token here. Set RECADO_AGENT_TOKEN to the one that `recado connect` prints on the server."
        )
    url = url or (settings.inner_url("mcp") if settings.in_container else settings.public_mcp_url)
    if not url.startswith(("http://", "https://")):
        raise Refusal("The address should start with http:// or https://, as in http://nas.lan:8765.")
    asyncio.run(relay(url.rstrip("/").removesuffix("/sse").removesuffix("/mcp") + "/mcp", token))
