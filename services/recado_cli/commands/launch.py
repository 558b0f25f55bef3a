"""Starting Recado."""

import os
from typing import Annotated

import typer

from recado_launcher.service import exec_service

commands = typer.Typer()


@commands.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Play an invented account, apart from any real one.")] = False,
) -> None:
    """Run all of Recado without Docker, until Ctrl-C."""
    if demo:
        os.environ["RECADO_BACKEND"] = "demo"
    exec_service("up")


@commands.command(hidden=True)
def service(name: str) -> None:
    """Run one service, as compose does."""
    exec_service(name)
