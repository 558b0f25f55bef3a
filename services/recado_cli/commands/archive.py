"""Moving data in and out: import, export, forget, backup and restore."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from recado_cli.console import Console, confirm, for_terminal, say
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.formatting import format_number

commands = typer.Typer()

_NO_WORKER_SECONDS = 20  # before saying that no worker has taken a job

Chat = Annotated[str, typer.Argument(help="A name, a phone number or a JID.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


@commands.command("import")
def import_(
    path: Annotated[Path, typer.Argument(help="A .txt, a .zip, a database or a folder; - reads standard input.")],
    chat: Annotated[str, typer.Option(metavar="NUMBER", help="Whose chat an export is, or the group's name.")] = "",
    me: Annotated[str, typer.Option(metavar="NAME", help="Your own name as an export shows it.")] = "",
    dates: Annotated[
        Literal["day-first", "month-first", "year-first"] | None,
        typer.Option(help="How to read 03/04/25, where the export does not show it."),
    ] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="The phone's time zone, if it was not yours.")] = "",
    name: Annotated[str, typer.Option(metavar="FILE", help="With -: the file's name, which names its chat.")] = "",
) -> None:
    """Import a WhatsApp chat export, or the data of whatsapp-reader, whatsapp-mcp or wacli.

    Importing again, or over what was received live, adds only what is new. It asks for what it cannot tell.
    """
    from recado_cli.packing import packed

    console = Console()
    with packed(path) as source:
        options = {"chat": chat, "me": me, "dates": dates, "timezone": timezone}
        job = console.upload("/imports", source, file_name=name or path.absolute().name, **options)
    while question := (job := _wait_for_job(console, job))["question"]:
        try:
            answer = _ask(question)
        except (Refusal, typer.Abort):
            console.call("DELETE", f"/imports/{job['id']}")
            raise
        job = console.post(f"/imports/{job['id']}/answer", {"value": answer})
    _say(job["sentences"])


@commands.command()
def export(
    chat: Chat,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file or a folder; - is standard output. Default: the current folder."),
    ] = None,
) -> None:
    """Write all that is stored about a person or a group to a zip: readable, as JSON, and with its files."""
    console = Console()
    summary = console.get("/held", chat=chat)
    target = output or Path.cwd()
    if target.is_dir():
        target /= summary["file_name"]
    console.download("/export", target, chat=summary["jid"])
    if str(target) != "-":
        _say([summary["sentence"], _("Exported to {file}").format(file=target)])


@commands.command()
def forget(chat: Chat, yes: Yes = False) -> None:
    """Erase a person or a group for good. No history sync, import or restore brings them back."""
    console = Console()
    summary = console.get("/held", chat=chat)
    confirm(f"{for_terminal(summary['sentence'])} {_('Erase them, with their files and names, for good?')}", yes)
    _say([summary["title"], *_wait_for_job(console, console.post("/forget", {"chat": summary["jid"]}))["sentences"]])


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The file to write; - is standard output.")]) -> None:
    """Write the archive, its media and your settings to one file, while Recado runs.

    It leaves out the WhatsApp session. It is not encrypted, and only you can read it.
    """
    Console().download("/backup", file)
    if str(file) != "-":
        size = format_number(round(file.stat().st_size / 1e6, 1))
        say(_("Backed up to {file} ({size} MB), without the WhatsApp session.").format(file=file, size=size))


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup; - reads standard input.")], yes: Yes = False) -> None:
    """Replace the archive with a backup. Newer blocks, hiding, forgetting and revocations are kept."""
    console = Console().reached()
    confirm(_("This replaces the archive: messages that arrived after the backup was made are lost. Go on?"), yes)
    typer.echo(_("Checking and restoring. A large archive takes minutes, during which reads wait."), err=True)
    _say(console.upload("/restore", file)["sentences"])


def _wait_for_job(console: Console, job: dict[str, Any]) -> dict[str, Any]:
    from tqdm import tqdm

    started, is_told = time.monotonic(), False
    # Off a terminal the bar is a line now and then, for a log.
    interval = 0.1 if sys.stderr.isatty() else 5
    with tqdm(unit=" messages", delay=1, mininterval=interval, leave=False) as bar:
        while not job["is_finished"]:
            waited = time.monotonic() - started
            if waited > _NO_WORKER_SECONDS and not (job["is_running"] or is_told):
                bar.write(_("Waiting for a worker. The job is kept, and is done even if you stop this."), sys.stderr)
                is_told = True
            time.sleep(min(0.02 + waited / 20, 0.25))
            job = console.get(f"/jobs/{job['id']}")
            bar.total = job["total"] or None
            bar.update(job["done"] - bar.n)
    if job["refusal"]:
        raise Refusal(for_terminal(job["refusal"]))
    return job


def _ask(question: dict[str, Any]) -> str:
    from shlex import quote

    option, choices = f"--{question['option']}", question["choices"]
    lines = [question["sentence"]]
    if not sys.stdin.isatty():
        lines.append(_("Nothing was imported. Run it again with your answer as {option}.").format(option=option))
        for choice in choices:
            remark = "" if choice["label"] == choice["value"] else f"  ({choice['label']})"
            lines.append(f"  {option} {quote(choice['value'])}{remark}")
        raise Refusal(for_terminal("\n".join(lines)))
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    _say([*lines, *(f"  {number}. {choice['label']}" for number, choice in numbered.items())])
    while True:
        answer: str = typer.prompt(option).strip()
        if answer in numbered:
            return str(numbered[answer]["value"])
        if question["is_open"] or any(answer == choice["value"] for choice in choices):
            return answer


def _say(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        say(sentence)
