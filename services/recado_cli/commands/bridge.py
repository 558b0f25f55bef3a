"""How the link to WhatsApp is doing, pairing it, and connecting an agent."""

import json
import sys
import time
from typing import Annotated, Any

import typer

from recado_cli.console import Console, agrees, confirm, for_terminal
from recado_core.api.heartbeat import PAIRABLE
from recado_core.errors import Refusal
from recado_core.i18n import _, ngettext
from recado_core.text.formatting import format_number
from recado_launcher.probe import answers

STATUS_SECONDS = 10
POLL_SECONDS = 0.3
PATIENCE_SECONDS = 45  # with no code to show
_CANNOT_PAIR = ("network_down", "disk_full", "outdated", "damaged")
_CLEAR_SCREEN = "\x1b[2J\x1b[H"

commands = typer.Typer()


@commands.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Say how the bridge is doing and what is stored. Exits with 1 unless it is up and connected."""
    try:
        report = _report(Console())
    except Refusal as refusal:
        state = "process_dead" if refusal.status >= 500 else "misconfigured"
        report = {"state": state, "sentence": str(refusal)} | dict.fromkeys(
            ["messages", "chats", "voice_notes_waiting"]
        )
    if as_json:
        typer.echo(json.dumps(report))
    else:
        hint = _("On the server, `recado pair` does the same.") if report["state"] in PAIRABLE else ""
        typer.echo(for_terminal(f"{report['sentence']} {hint}".strip()))
        if report["messages"] is not None:
            facts = _facts(report)
            for label in filter(facts.get, facts):
                typer.echo(f"{label + ':':<{max(map(len, facts)) + 2}}{for_terminal(facts[label], one_line=True)}")
    raise typer.Exit(0 if report["state"] == "connected" else 1)


@commands.command()
def pair(
    phone: Annotated[
        str, typer.Option(metavar="NUMBER", help="Yours, with its country code: get a code to type, not a QR.")
    ] = "",
) -> None:
    """Link Recado to your WhatsApp. It shows each new QR code until one is scanned."""
    console = Console()
    pairing = _read_pairing(console)
    if pairing["state"] == "damaged":
        typer.echo(for_terminal(pairing["detail"]))
    if pairing["state"] == "other_account":
        typer.echo(pairing["question"])
        accept = _accepts_the_new_number()
        pairing = console.post("/pairing", {"phone": "" if accept else phone, "accept_other_account": accept})
    elif pairing["state"] != "connected" and (phone or not pairing["qr"]):
        pairing = console.post("/pairing", {"phone": phone})
    if pairing["about_code"]:
        typer.echo(pairing["about_code"].replace("-", " "))  # or its end would look like the code
    _follow(console, pairing, "code" if phone else "qr")
    typer.echo(_("Paired and connected. Run `recado connect` to set an agent up."))


@commands.command()
def connect() -> None:
    """Print set-up to paste into Claude Code, Claude Desktop and Cursor, and a sign-in link for the console."""
    from recado_core.render.qr import terminal_qr

    console = Console()
    connecting = console.post("/connect")
    for client in connecting["clients"]:
        typer.secho(client["name"], bold=True)
        typer.echo(f"{client['how']}\n\n{client['paste']}\n")
    typer.secho(_("The console: {url}").format(url=connecting["console_url"]), bold=True)
    typer.echo(_("This link signs one browser in, once, within a day:"))
    typer.echo(f"\n{connecting['sign_in_url']}\n\n{terminal_qr(connecting['sign_in_url'])}")
    if connecting["only_this_machine"]:
        hint = _("These addresses work on this machine only. To let other devices in, start with RECADO_HOST set.")
        typer.echo(f"\n{hint}")


def _report(console: Console) -> Any:
    report, mcp_url = console.call("GET", "/status", seconds=STATUS_SECONDS), console.settings.inner_url("mcp")
    if report["state"] == "connected" and not answers(mcp_url):
        sentence = _(
            "WhatsApp is connected, but agents cannot reach Recado: nothing answers at {url}. "
            "It restarts by itself; if this lasts, read Recado's log."
        )
        report |= {"state": "process_dead", "sentence": sentence.format(url=mcp_url)}
    return report


def _facts(report: Any) -> dict[str, str]:
    messages, chats, dead_letters = report["messages"], report["chats"], report["events_set_aside"]
    is_arriving = report["events_waiting"] and (report["catching_up"] or report["history_percent"] not in (None, 100))
    stored = _("{messages} in {chats}; more are arriving") if is_arriving else _("{messages} in {chats}")
    unread = ngettext("{count} event that could not be read", "{count} events that could not be read", dead_letters)
    waiting = _("{count} waiting.").format(count=format_number(report["voice_notes_waiting"]))
    return {
        _("Account"): f"{report['account_name']} {report['account']}".strip(),
        _("Archive"): stored.format(
            messages=ngettext("{count} message", "{count} messages", messages).format(count=format_number(messages)),
            chats=ngettext("{count} chat", "{count} chats", chats).format(count=format_number(chats)),
        ),
        _("Set aside"): unread.format(count=format_number(dead_letters)) if dead_letters else "",
        _("Voice notes"): f"{waiting} {report['transcription_sentence']}",
        _("Search"): report["indexing_sentence"],
        _("Assistant"): report["assistant"],
        _("Console"): report["console_url"],
    }


def _read_pairing(console: Console) -> Any:
    try:
        return console.get("/pairing")
    except Refusal:
        report = console.get("/status")
        if report["state"] == "damaged":  # the gateway cannot start, and says why
            raise Refusal(for_terminal(report["sentence"])) from None
        raise


def _accepts_the_new_number() -> bool:
    if not sys.stdin.isatty():
        raise Refusal(_("There is no terminal to ask on. Run this in one, or decide in the console. Nothing was done."))
    if agrees(_("Accept the new number?")):
        return True
    confirm(_("Unpair it, and pair the old number?"), yes=False)
    return False


def _follow(console: Console, pairing: Any, wanted: str) -> None:
    """Show each new code until the bridge is connected."""
    shown, deadline = "", time.monotonic() + PATIENCE_SECONDS
    while pairing["state"] != "connected":
        if pairing["state"] == "other_account":
            raise Refusal(f"{pairing['question']} {_('Nothing is stored until you decide: run `recado pair` again.')}")
        if shown and pairing["state"] == "connecting":  # a slow disk takes minutes, and a failure changes the state
            deadline = time.monotonic() + PATIENCE_SECONDS
        elif pairing[wanted]:
            deadline = time.monotonic() + PATIENCE_SECONDS
            if pairing[wanted] != shown:
                _show(wanted, pairing[wanted], replaces=bool(shown))
                shown = pairing[wanted]
        elif shown and pairing["state"] in PAIRABLE:
            ran_out = _("The code ran out before it was used. Run `recado pair` again for a new one.")
            raise Refusal(for_terminal(pairing["detail"]) or ran_out)
        elif time.monotonic() > deadline or (not shown and pairing["state"] in _CANNOT_PAIR):
            raise Refusal(f"{_('Pairing did not finish.')} {for_terminal(console.get('/status')['sentence'])}")
        time.sleep(POLL_SECONDS)
        pairing = console.get("/pairing")


def _show(kind: str, code: str, replaces: bool) -> None:
    from recado_core.render.qr import terminal_qr

    if kind == "code":
        how = _("On the phone, open WhatsApp, Linked devices, Link a device, Link with phone number instead, and type:")
        typer.echo(f"{how}\n\n    {for_terminal(code)}\n")
        return
    if replaces and sys.stdout.isatty():
        typer.echo(_CLEAR_SCREEN, nl=False)
    how = _(
        "On the phone, open WhatsApp, Linked devices, Link a device, and scan this. It replaces any code before it."
    )
    typer.echo(f"{how}\n{terminal_qr(code)}")
