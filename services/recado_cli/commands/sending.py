"""Approving a message, the audit log and the do-not-contact list."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from recado_cli.console import Console, OwnersYes, confirm_as_owner, for_terminal, say
from recado_core.api.guard import AuditRow, Blocked, BlockReport, Preview
from recado_core.errors import Refusal
from recado_core.i18n import N_, _

commands = typer.Typer()

_STATES = {"waiting": N_("waiting"), "expired": N_("expired"), "overtaken": N_("chat has a new message")}


@commands.command()
def approve(
    code: Annotated[str, typer.Argument(help="The preview's code. Without it, list what waits for you.")] = "",
    yes: OwnersYes = False,
) -> None:
    """Show a prepared message and, if you agree, send it at once."""
    console = Console()
    if not code:
        waiting = [Preview(**row) for row in console.get("/waiting")]
        for preview in waiting:
            state = _(_STATES.get(preview.state, preview.state))
            say(f"{preview.code}  {state}  {preview.recipient}: {preview.shown_text}")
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
    outcome = Preview(**console.post(f"/waiting/{code}/approve"))
    if outcome.state != "sent":
        raise Refusal(for_terminal(outcome.sentence))
    say(outcome.sentence)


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
    number: Annotated[str, typer.Argument(help="A phone number or a JID. Without it, show the list.")] = "",
    reason: Annotated[str, typer.Argument(help="Why, for your own records.")] = "",
    file: Annotated[
        Path | None, typer.Option(help="A list with one person a line, or a CSV file. `-` is standard input.")
    ] = None,
) -> None:
    """Put someone on the do-not-contact list, or show it. No agent can write to them."""
    console = Console()
    if file and number:
        raise Refusal("Give a number or --file, not both.")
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
