"""Starting Recado."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Play an invented account, apart from any real one.")] = False,
) -> None:
    """Run all of Recado without Docker, until Ctrl-C."""
    from recado_launcher.up import run_stack

    run_stack(demo)


@commands.command(hidden=True)
def service(name: str) -> None:
    """Run one service, as compose does."""
    from recado_launcher.service import run_service

    run_service(name)
