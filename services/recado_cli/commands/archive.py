"""Moving data in and out: import, export, forget, backup and restore."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from recado_cli.console import Console, confirm, for_terminal, reading, say
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.formatting import format_number

if TYPE_CHECKING:
    from recado_core.phone_backups.credentials import BackupCredentials

commands = typer.Typer()
imports = typer.Typer()
commands.add_typer(imports, name="imports")

_NO_WORKER_SECONDS = 20  # before saying that no worker has taken a job

Chat = Annotated[str, typer.Argument(help="A name, a phone number or a JID.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
KeyFile = Annotated[
    Path | None, typer.Option(help="A file with an Android backup's 64-digit key, or an iPhone backup's password.")
]
App = Annotated[Literal["whatsapp", "business"] | None, typer.Option(help="Which app's chats, if a backup holds both.")]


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
    key_file: KeyFile = None,
    app: App = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask after a backup's preview, or a warning.")] = False,
) -> None:
    """Import your phone's backup, a WhatsApp chat export, or the data of whatsapp-reader, whatsapp-mcp or wacli.

    Importing again, or over what was received live, adds only what is new. It asks for what it cannot tell.
    """
    from recado_cli.packing import packed

    console = Console().reached()
    with packed(path, _credentials(key_file), app or "") as upload:
        source = upload if isinstance(upload, Path) else _with_progress(upload)
        options = {"chat": chat, "me": me, "dates": dates, "timezone": timezone, "yes": yes}
        job = console.upload("/imports", source, file_name=name or path.absolute().name, **options)
    while question := (job := _wait_for_job(console, job, shows_summary=yes))["question"]:
        try:
            answer = _ask(question)
        except (Refusal, typer.Abort):
            console.call("DELETE", f"/imports/{job['id']}")
            raise
        job = console.post(f"/imports/{job['id']}/answer", {"value": answer})
    _say(job["sentences"])
    if job["import_id"]:
        say(_("To take it back: recado imports undo {id}").format(id=job["import_id"]))


@commands.command(hidden=True)
def narrow_import(folder: Path, listing: Path, given: str = "", key_file: KeyFile = None, app: App = None) -> None:
    """For ./recado: if this list of a folder's files is a phone's backup, leave in it only those that are needed."""
    from recado_core.phone_backups.file_tree import FileTree, tree_of_folder
    from recado_core.phone_backups.selection import needed_paths

    Console().reached()
    names = [os.fsdecode(name).removeprefix("./") for name in listing.read_bytes().split(b"\0") if name]
    here = tree_of_folder(folder)
    tree = FileTree(
        dict.fromkeys(names, 0) | dict(here.sizes), lambda name: here.read(name) if name in here.sizes else iter(())
    )
    if needed := needed_paths(tree, _credentials(key_file), app or "", given):
        listing.write_bytes(b"".join(os.fsencode(f"./{name}\0") for name in needed))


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


def _credentials(key_file: Path | None) -> "BackupCredentials":
    from recado_core.phone_backups.credentials import MAX_SECRET_BYTES, BackupCredentials

    if key_file:
        with reading(key_file) as file:
            return BackupCredentials(file.read(MAX_SECRET_BYTES))
    return BackupCredentials(ask=_ask_secret if sys.stdin.isatty() else None)


def _ask_secret(prompt: str, is_whole: Callable[[str], bool]) -> str:
    """Read without echo. A key may be pasted as several lines, and an empty one ends it."""
    import termios

    before, hidden, text = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin), ""
    hidden[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, hidden)
    try:
        typer.echo(f"{prompt}: ", nl=False, err=True)
        while (line := sys.stdin.readline()).strip() and not is_whole(text := text + line):
            pass
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
        typer.echo(err=True)
    return text


def _with_progress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    from tqdm import tqdm

    with tqdm(desc=_("Uploading…"), unit="B", unit_scale=True, delay=1, mininterval=_bar_seconds(), leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))


def _bar_seconds() -> float:
    """Off a terminal a bar is a line now and then, for a log."""
    return 0.1 if sys.stderr.isatty() else 5


def _wait_for_job(console: Console, job: dict[str, Any], shows_summary: bool = False) -> dict[str, Any]:
    from tqdm import tqdm

    started, is_told = time.monotonic(), False
    with tqdm(unit=" messages", delay=1, mininterval=_bar_seconds(), leave=False) as bar:
        while not job["is_finished"]:
            waited = time.monotonic() - started
            if waited > _NO_WORKER_SECONDS and not (job["is_running"] or is_told):
                bar.write(_("Waiting for a worker. The job is kept, and is done even if you stop this."), sys.stderr)
                is_told = True
            time.sleep(min(0.02 + waited / 20, 0.25))
            job = console.get(f"/jobs/{job['id']}")
            if shows_summary and job["summary"]:
                bar.write(for_terminal(job["summary"]))
                shows_summary = False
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
