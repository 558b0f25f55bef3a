"""Adding, listing and removing webhooks."""

import json
from typing import Annotated

import typer

from recado_cli.console import Console, OwnersYes, confirm_as_owner, for_terminal, say
from recado_core.i18n import _

commands = typer.Typer()
webhook = typer.Typer(no_args_is_help=True, help="Add, list and remove addresses that are sent each new message.")
commands.add_typer(webhook, name="webhook")


@webhook.command()
def add(
    url: Annotated[str, typer.Argument(help="Where to post each message.")],
    token: Annotated[str, typer.Option(metavar="NAME", help="It gets what the token of this name may read.")] = "agent",
    yes: OwnersYes = False,
) -> None:
    """Add a webhook. Its signing secret goes to standard output, this once."""
    console = Console().reached()
    question = _("Send to {url} every new message that the token {name} may read?")
    confirm_as_owner(for_terminal(question.format(url=url, name=token)), yes)
    typer.echo(console.post("/webhooks", {"url": url, "token": token})["secret"])


@webhook.command("list")
def list_webhooks(as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False) -> None:
    """List the webhooks, and say how their deliveries go."""
    for listed in Console().get("/webhooks"):
        say(json.dumps(listed) if as_json else "{id} | {url} | {token} | {sentence}".format_map(listed))


@webhook.command()
def remove(webhook_id: Annotated[int, typer.Argument(metavar="ID", help="As `list` gives it.")]) -> None:
    """Remove a webhook."""
    say(Console().call("DELETE", f"/webhooks/{webhook_id}")["sentence"])
