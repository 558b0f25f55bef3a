"""The `recado` command."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from recado_cli.commands import access, archive, bridge, launch, mcp, sending, voice, webhooks
from recado_launcher.exits import exit_on_refusal

_SECTIONS = {
    "Starting": ("up", "pair", "connect", "status", "doctor"),
    "Sending": ("approve", "sends", "groups", "block", "unblock"),
    "What agents see": ("hide", "unhide", "token", "webhook", "mcp"),
    "Voice notes": ("transcribe", "vocabulary"),
    "Your archive": ("import", "imports", "export", "forget", "backup", "restore"),
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with exit_on_refusal():
            return super().invoke(ctx)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,  # its tables show every flag as if it took a value
    pretty_exceptions_enable=False,  # they can show local variables, which hold keys and messages
)
for _topic in (access, bridge, archive, launch, mcp, sending, voice, webhooks):
    app.add_typer(_topic.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"recado {version('recado')}")
        raise typer.Exit


@app.callback()
def recado(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Your WhatsApp for your AI agent. Start with `recado up`, or with `recado up --demo` if no phone is at hand."""
