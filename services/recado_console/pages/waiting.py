"""The page where the owner approves, declines or renews messages."""

from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.conversation import last_lines
from recado_console.http.dependencies import Database, Guard
from recado_console.http.page_context import Context, Page
from recado_core.api.guard import Preview, waiting_path
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.render.lines import Line

CONTEXT_MESSAGES = 4
SHOWN = 20  # the rest follow as these are dealt with

router = APIRouter(prefix="/waiting")
PAGE = Page(router, "/waiting", N_("Waiting"), "send", "main")


@router.get("")
def show_all(ctx: Context, guard: Guard, connection: Database) -> Response:
    previews = sorted(sending.waiting(guard), key=lambda preview: not preview.can_be_approved)
    cards = [_with_context(connection, preview) for preview in previews[:SHOWN]]
    return ctx.render("waiting.html", cards=cards, more=len(previews[SHOWN:]), is_single=False)


@router.get("/{code}")
def show_one(code: str, ctx: Context, guard: Guard, connection: Database) -> Response:
    cards = [_with_context(connection, sending.preview(code, guard))]
    return ctx.render("waiting.html", cards=cards, more=0, is_single=True)


@router.post("/{code}/{decision}")
def decide(code: str, decision: Literal["approve", "decline", "renew"], ctx: Context, guard: Guard) -> Response:
    action = {"approve": sending.approve, "decline": sending.decline, "renew": sending.renew}[decision]
    try:
        preview = action(code, guard)
    except Refusal as refusal:  # above this message alone: in the list, another person's could sit under the notice
        return ctx.flash(str(refusal), waiting_path(quote(code, safe="")), "bad")
    if decision == "renew" and preview.can_be_approved:
        sentence = _("Renewed. Check it against the chat as it is now, then approve or decline it.")
        return ctx.flash(sentence, waiting_path(preview.code))
    is_settled = preview.state in ("sent", "declined")
    to = "/waiting" if is_settled else waiting_path(preview.code)
    return ctx.flash(preview.sentence, to, "good" if is_settled else "warn")


def _with_context(connection: Connection, preview: Preview) -> tuple[Preview, list[Line]]:
    return preview, last_lines(connection, preview.jid, CONTEXT_MESSAGES)
