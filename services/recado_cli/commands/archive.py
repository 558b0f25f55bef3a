"""Moving data in and out: import, export, forget, backup and restore."""

import json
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
imports = typer.Typer()
commands.add_typer(imports, name="imports")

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
    yes: Annotated[bool, typer.Option("--yes", help="Go on although the export looks like another chat's.")] = False,
) -> None:
    """Import a WhatsApp chat export, or the data of whatsapp-reader, whatsapp-mcp or wacli.

    Importing again, or over what was received live, adds only what is new. It asks for what it cannot tell.
    """
    from recado_cli.packing import packed

    console = Console()
    with packed(path) as source:
        options = {"chat": chat, "me": me, "dates": dates, "timezone": timezone, "yes": yes}
        job = console.upload("/imports", source, file_name=name or path.absolute().name, **options)
    while question := (job := _wait_for_job(console, job))["question"]:
        try:
            answer = _ask(question)
        except (Refusal, typer.Abort):
            console.call("DELETE", f"/imports/{job['id']}")
            raise
        job = console.post(f"/imports/{job['id']}/answer", {"value": answer})
    _say(job["sentences"])
    if job["import_id"]:
        say(_("To take it back: recado imports undo {id}").format(id=job["import_id"]))


@imports.callback(invoke_without_command=True)
def list_imports(
    context: typer.Context, as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False
) -> None:
    """List your imports, newest first, or undo one."""
    if context.invoked_subcommand:
        return
    found = Console().get("/imports")
    if as_json:
        typer.echo(json.dumps(found))
    else:
        _say([f"{it['id']}  {it['file_name']} · {it['description']}" for it in found] or [_("There are no imports.")])


@imports.command()
def undo(
    import_id: Annotated[int, typer.Argument(metavar="ID", help="Its number in the list.")], yes: Yes = False
) -> None:
    """Remove what an import added. Whatever WhatsApp itself delivered stays."""
    from recado_core.api.imports import undo_warning

    console = Console()
    description = for_terminal(console.get(f"/imports/{import_id}")["description"], one_line=True)
    confirm(f"{description}\n{undo_warning()} {_('Undo this import?')}", yes)
    _say(_wait_for_job(console, console.post(f"/imports/{import_id}/undo"))["sentences"])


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
    if summary["files_missing"]:
        typer.echo(
            _("Fetching their files from WhatsApp first: {count}.").format(count=summary["files_missing"]), err=True
        )
    console.download("/export", target, chat=summary["jid"])
    if str(target) != "-":
        _say([summary["sentence"], _("Exported to {file}").format(file=target)])
    if missing := console.get("/held", chat=summary["jid"])["files_missing"]:
        sentence = _("Files that could not be fetched from WhatsApp, and are not in the export: {count}.")
        typer.echo(sentence.format(count=missing), err=str(target) == "-")


@commands.command()
def forget(chat: Chat, yes: Yes = False) -> None:
    """Erase a person or a group for good. No history sync, import or restore on this server brings them back."""
    console = Console()
    summary = console.get("/held", chat=chat)
    confirm(f"{for_terminal(summary['sentence'])} {_('Erase them, with their files and names, for good?')}", yes)
    _say([summary["title"], *_wait_for_job(console, console.post("/forget", {"chat": summary["jid"]}))["sentences"]])


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The file to write; - is standard output.")]) -> None:
    """Write the archive, its media and your settings to one file, while Recado runs.

    It leaves out the WhatsApp session. It is not encrypted, and only you can read it.
    """
    console = Console()
    console.download("/backup", file)
    if str(file) != "-":
        size = format_number(round(file.stat().st_size / 1e6, 1))
        say(_("Backed up to {file} ({size} MB), without the WhatsApp session.").format(file=file, size=size))
    if missing := console.get("/backup/summary")["sentence"]:
        typer.echo(missing, err=str(file) == "-")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup; - reads standard input.")], yes: Yes = False) -> None:
    """Add a backup to the archive, and take its settings. Newer messages, blocks and revocations are kept."""
    console = Console().reached()
    confirm(_("This adds the backup to the archive, and takes its settings. Newer messages are kept. Go on?"), yes)
    typer.echo(_("Checking and restoring. A large archive takes minutes, during which new messages wait."), err=True)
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

    if question["option"] == "yes":
        warning = for_terminal(question["sentence"], one_line=True)
        if not sys.stdin.isatty():
            raise Refusal(f"{warning}\n{_('Nothing was imported. If it is right, run it again with --yes.')}")
        confirm(warning, False)
        return "yes"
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
