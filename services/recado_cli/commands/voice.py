"""Transcribing files, checking the installation, and the vocabulary."""

from pathlib import Path
from typing import Annotated

import typer

from recado_cli.console import Console, for_terminal, reading
from recado_core.i18n import _

commands = typer.Typer()
vocabulary = typer.Typer()
commands.add_typer(vocabulary, name="vocabulary")

UseVocabulary = Annotated[
    bool, typer.Option("--vocabulary/--no-vocabulary", help="Use the owner's hint and corrections, or leave them out.")
]


@commands.command()
def transcribe(
    files: Annotated[list[str], typer.Argument(help="Audio files; - is standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line, with `file` and `text`.")] = False,
    language: Annotated[
        str, typer.Option(metavar="CODE", help="Such as pt. Default: RECADO_LANGUAGE, else detected.")
    ] = "",
    use_vocabulary: UseVocabulary = True,
) -> None:
    """Transcribe audio files with the worker's own engine. Recado need not be running.

    A file that cannot be read is reported on standard error, the rest go on, and the exit status is 1.
    """
    from recado_cli.transcribe import print_transcripts

    if not print_transcripts(files, as_json, language, use_vocabulary):
        raise typer.Exit(1)


@commands.command()
def doctor(
    file: Annotated[str | None, typer.Argument(help="Audio to time the engine on; - is standard input.")] = None,
    use_vocabulary: UseVocabulary = True,
) -> None:
    """Check each part and say how to fix it. With a file, show how fast this machine transcribes."""
    from recado_cli.doctor import examine

    if not examine(file, use_vocabulary):
        raise typer.Exit(1)


@vocabulary.callback(invoke_without_command=True)
def vocabulary_or_show(context: typer.Context) -> None:
    """Names and words that transcripts should spell right. With no command, it shows them."""
    if context.invoked_subcommand is None:
        show()


@vocabulary.command()
def show(chat: Annotated[str, typer.Argument(help="A name or number: show the hint for that chat.")] = "") -> None:
    """Show your list, the packs, and the hint that the engine gets."""
    overview = Console().get("/vocabulary", chat=chat)
    empty = _("(empty)")
    lines = [_("Your list:"), *(f"  {line}" for line in overview["own"].splitlines() or [empty]), "", _("Packs:")]
    for pack in overview["packs"]:
        lines.append(
            f"  {pack['name']} ({pack['words']}): {_('installed') if pack['is_installed'] else _('available')}"
        )
    title = _("Hint for {chat}, the most important last:") if overview["chat"] else _("Hint, the most important last:")
    lines += ["", title.format(chat=overview["chat"]), f"  {overview['hint'] or empty}"]
    typer.echo(for_terminal("\n".join(lines)))


@vocabulary.command()
def add(
    words: Annotated[list[str], typer.Argument(help='Each in quotes: "Água Verde", or "Batel: batéu, bateu".')],
) -> None:
    """Add right spellings to your list. Each may name the wrong ones that it replaces."""
    _change("POST", "/vocabulary/words", {"text": "\n".join(words)})


@vocabulary.command()
def install(pack: Annotated[str, typer.Argument(help="A built-in pack, or a file; - is standard input.")]) -> None:
    """Install a pack of words. It has one right spelling a line, optionally `Right: wrong, wrong`, with # comments."""
    from recado_core.vocabulary.entries import MAX_BYTES, decode

    text = None
    if pack == "-" or (Path(pack).exists() and not Path(pack).is_dir()):
        with reading(Path(pack)) as file:
            text = decode(file.read(MAX_BYTES + 1))
    _change("POST", "/vocabulary/packs", {"name": Path(pack).stem, "text": text})


@vocabulary.command()
def remove(name: Annotated[str, typer.Argument(help="A word of your list, a pack, or `base`.")]) -> None:
    """Remove a word, a pack or the built-in base. Its corrections are undone."""
    _change("DELETE", "/vocabulary", name=name)


def _change(method: str, path: str, body: object = None, **query: str) -> None:
    typer.echo(for_terminal(Console().call(method, path, body, query)["sentence"]))
