"""The pairing page, and the first run's steps that follow it."""

import re
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from recado_console import preference_form
from recado_console.api.bridge import read_pairing, read_status, start_pairing
from recado_console.api.preferences import has_confirmed_zone, read_preferences
from recado_console.forms import Field
from recado_console.http.dependencies import Config, Database, Guard
from recado_console.http.page_context import Context, Page, redirect
from recado_console.states import headline
from recado_core.api.console import StartPairing
from recado_core.config.stored_preferences import choose_preferences
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import N_
from recado_core.status.bridge import load_health

router = APIRouter(prefix="/pair")
PAGE = Page(router, "/pair", N_("Your phone"), "phone", "setup", N_("Pair it with Recado"))


@router.get("")
def show(
    ctx: Context, guard: Guard, connection: Database, settings: Config, by: str = "", shown: bool = False
) -> Response:
    try:
        pairing, problem = read_pairing(guard), ""
    except Refusal as refusal:
        pairing, problem = None, str(refusal)
    is_phone = "Mobi" in ctx.request.headers.get("user-agent", "")  # which cannot scan its own screen
    status = read_status(connection, ctx.preferences, settings)
    return ctx.render(
        "pair.html",
        pairing=pairing,
        problem=problem,
        status=status,
        headline=headline,
        by_code=by == "code" or (is_phone and by != "qr"),
        first_run=not status.account or not has_confirmed_zone(connection),
        code_was_shown=shown,
    )


@router.post("")
def start(ctx: Context, guard: Guard) -> Response:
    request = StartPairing(phone=ctx.text("phone"), accept_other_account=bool(ctx.text("accept")))
    region = ctx.preferences.region or _browser_region(ctx.request)
    pairing = start_pairing(request, guard, ctx.preferences.model_copy(update={"region": region}))
    if pairing.about_code:
        return ctx.flash(pairing.about_code, "/pair?by=code&shown=1")
    return redirect(ctx.text("back").replace("&shown=1", ""))


@router.get("/place")
def show_place(ctx: Context, connection: Database) -> Response:
    return ctx.render("place.html", fields=_place_fields(connection), is_confirmed=has_confirmed_zone(connection))


@router.post("/place")
def confirm_place(ctx: Context, connection: Database) -> Response:
    fields = _place_fields(connection)
    with connection.transaction():
        changes = ctx.changes(fields)
        choose_preferences(connection, {field.name: field.value for field in fields})  # what was left is confirmed
        preference_form.save(changes, connection)
    return redirect("/pair/history")


@router.get("/history")
def show_history(ctx: Context, connection: Database, settings: Config) -> Response:
    status, missing = read_status(connection, ctx.preferences, settings), load_health(connection).history_warnings()
    return ctx.render("history.html", status=status, missing=missing)


def _place_fields(connection: Connection) -> list[Field]:
    choices = read_preferences(connection)
    choices.stated |= choices.in_force.model_dump()
    fields = (field for section in preference_form.sections(choices) for field in section.fields)
    return [
        replace(field, options={value: label for value, label in field.options.items() if value})
        for field in fields
        if field.name in ("timezone", "locale")
    ]


def _browser_region(request: Request) -> str:
    """Guess the country from the browser's language, unless that is English, which browsers use everywhere."""
    found = re.match(r"(?!en)[a-z]{2}-([A-Z]{2})", request.headers.get("accept-language", ""))
    return found[1] if found else ""
