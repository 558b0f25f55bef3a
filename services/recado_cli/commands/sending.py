"""Approving a message, allowed groups, the audit log and the do-not-contact list."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from recado_cli.console import Console, OwnersYes, confirm_as_owner, for_terminal, say
from recado_core.api.guard import AllowedGroup, AuditRow, Blocked, BlockReport, GroupRef, Preview
from recado_core.errors import Refusal
from recado_core.i18n import N_, _

commands = typer.Typer()
groups = typer.Typer()
commands.add_typer(groups, name="groups")

GroupName = Annotated[str, typer.Argument(help="The group's name or JID.")]

_STATES = {"waiting": N_("waiting"), "expired": N_("expired"), "overtaken": N_("chat has a new message")}


@commands.command()
def approve(
    code: Annotated[str, typer.Argument(help="The preview's code. Without it, list what waits for you.")] = "",
    yes: OwnersYes = False,
) -> None:
    """Show a prepared message and, if you agree, send it at once, or at the time that it names."""
    console = Console()
    if not code:
        waiting = [Preview(**row) for path in ("/waiting", "/scheduled") for row in console.get(path)]
        for preview in waiting:
            state = " ".join(filter(None, [_(_STATES.get(preview.state, preview.state)), preview.send_at_text]))
            attached = f"[{preview.attachment.description}] " if preview.attachment else ""
            say(f"{preview.code}  {state}  {preview.recipient}: {attached}{preview.shown_text}")
        if not waiting:
            say(_("No message waits for you."))
        return
    preview = Preview(**console.get(f"/waiting/{code}"))
    say(_("To: {recipient}").format(recipient=preview.recipient))
    for line in (_("Prepared by token: {name}").format(name=preview.token), *preview.details()):
        say(line)
    if not preview.can_be_approved:
        raise Refusal(for_terminal(preview.sentence))
    confirm_as_owner(_("Send it?"), yes)
    outcome = Preview(**console.post(f"/waiting/{code}/approve", {"text": preview.text}))  # as it was shown
    if outcome.state not in ("sent", "scheduled"):
        raise Refusal(for_terminal(outcome.sentence))
    say(outcome.sentence)


@groups.callback(invoke_without_command=True)
def list_groups(context: typer.Context) -> None:
    """List, allow or deny the groups that agents may write to. A person approves each message."""
    if context.invoked_subcommand is None:
        titles = [AllowedGroup(**row).title for row in Console().get("/groups")]
        for line in titles or [_("Until you allow one, every message to a group is refused.")]:
            say(line)


@groups.command()
def allow(chat: GroupName, yes: OwnersYes = False) -> None:
    """Let agents prepare messages for a group."""
    _choose_for_group("allow", chat, _("Let agents prepare messages for {chat}?"), yes)


@groups.command()
def deny(chat: GroupName, yes: OwnersYes = False) -> None:
    """Refuse agents' messages to a group again, those that wait or are scheduled too."""
    _choose_for_group("deny", chat, _("Refuse agents' messages to {chat}?"), yes)


def _choose_for_group(choice: str, chat: str, question: str, yes: bool) -> None:
    console = Console()
    group = GroupRef(**console.get("/groups/find", chat=chat))
    confirm_as_owner(question.format(chat=for_terminal(group.title)), yes)
    say(console.post(f"/groups/{choice}", {"chat": group.jid})["sentence"])


@commands.command()
def sends(
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="How many of the newest rows to show.")
    ] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Show the audit log: every send and refusal, and each change to the do-not-contact list."""
    rows = Console().get("/sends", limit=limit)
    for given in reversed(rows):
        if as_json:
            typer.echo(json.dumps(given))
            continue
        row = AuditRow(**given)
        actor = f"token {row.token}" if row.token else _("owner")
        facts = filter(None, [row.summary, row.recipient, actor, row.code, row.text])
        say(f"[{row.at:%Y-%m-%d %H:%M:%S}] {' | '.join(facts)}")
    if not rows and not as_json:
        say(_("Nothing has been sent or refused yet."))


@commands.command()
def block(
    number: Annotated[str, typer.Argument(help="A name, a number or a JID. Without it, show the list.")] = "",
    reason: Annotated[str, typer.Argument(help="Why, for your own records.")] = "",
    file: Annotated[
        Path | None, typer.Option(help="A list with one person a line, or a CSV file. `-` is standard input.")
    ] = None,
) -> None:
    """Put someone on the do-not-contact list, or show it. No agent can write to them."""
    console = Console()
    if file and number:
        raise Refusal(_("Give a number or --file, not both."))
    if file:
        _report(console.upload("/blocked/list", file))
    elif number:
        _report(console.post("/blocked", {"who": number, "reason": reason}))
    else:
        entries = [Blocked(**row) for row in console.get("/blocked")]
        for entry in entries:
            say(" | ".join(filter(None, [entry.who, entry.reason, entry.added_by and f"token {entry.added_by}"])))
        if not entries:
            say(_("The do-not-contact list is empty."))


@commands.command()
def unblock(number: Annotated[str, typer.Argument(help="A name, a number or a JID.")], yes: OwnersYes = False) -> None:
    """Take someone off the do-not-contact list."""
    console, others = Console().reached(), ""
    if sys.stdin.isatty() and not yes:
        others = for_terminal(BlockReport.model_validate(console.get("/unblock", who=number)).sentence)
    question = _("Let agents write to {number} again?").format(number=for_terminal(number))
    confirm_as_owner(f"{others}\n{question}".strip(), yes)
    _report(console.post("/unblock", {"who": number}))


def _report(answer: object) -> None:
    report = BlockReport.model_validate(answer)
    for line in (report.sentence, *report.notes):
        say(line)
    if report.unread:
        raise Refusal("\n".join(for_terminal(line, one_line=True) for line in report.unread))
