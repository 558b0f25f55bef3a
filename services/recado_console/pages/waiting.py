"""The page where the owner approves, edits, declines or renews messages, and cancels scheduled ones."""

from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.conversation import last_lines
from recado_console.http.dependencies import Database, Guard
from recado_console.http.page_context import Context, Page
from recado_core.api.guard import Preview, waiting_path
from recado_core.archive.sending_records import unsent_schedules
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.people.lookup import title_of
from recado_core.render.lines import Line

CONTEXT_MESSAGES = 4
SHOWN = 20  # the rest follow as these are dealt with

router = APIRouter(prefix="/waiting")
PAGE = Page(router, "/waiting", N_("Waiting"), "send", "main")


@router.get("")
def show_all(ctx: Context, guard: Guard, connection: Database) -> Response:
    previews = sorted(sending.waiting(guard), key=lambda preview: not preview.can_be_approved)
    cards = [_with_context(connection, preview) for preview in previews[:SHOWN]]
    # Those that were handed back are among the cards.
    codes = {preview.code for preview in previews}
    unsent = [(row, title_of(connection, row.jid)) for row in unsent_schedules(connection) if row.code not in codes]
    return ctx.render(
        "waiting.html",
        cards=cards,
        more=len(previews[SHOWN:]),
        is_single=False,
        scheduled=sending.scheduled(guard),
        unsent=unsent[:SHOWN],
    )


@router.get("/{code}")
def show_one(code: str, ctx: Context, guard: Guard, connection: Database) -> Response:
    cards = [_with_context(connection, sending.preview(code, guard))]
    return ctx.render("waiting.html", cards=cards, more=0, is_single=True, scheduled=[], unsent=[])


@router.post("/{code}/{decision}")
def decide(code: str, decision: Literal["approve", "decline", "renew"], ctx: Context, guard: Guard) -> Response:
    try:
        preview = _apply(decision, code, ctx, guard)
    except Refusal as refusal:  # above this message alone: in the list, another person's could sit under the notice
        return ctx.flash(str(refusal), waiting_path(quote(code, safe="")), "bad", keep_typed=True)
    if decision == "renew" and preview.can_be_approved:
        sentence = _("Renewed. Check it against the chat as it is now, then approve or decline it.")
        return ctx.flash(sentence, waiting_path(preview.code))
    is_settled = preview.state in ("sent", "scheduled", "declined")
    to = "/waiting" if is_settled else waiting_path(preview.code)
    return ctx.flash(preview.sentence, to, "good" if is_settled else "warn")


def _apply(decision: str, code: str, ctx: Context, guard: Guard) -> Preview:
    """Act on the text in the card's box, so that what goes is what this card showed or the owner typed."""
    if decision == "decline":
        return guard.decline(code)
    text = _as_typed(ctx.text("text")) if "text" in ctx.form else None
    if text is not None and text == _as_typed(stored := guard.preview(code).text):
        text = stored  # a browser changes line ends, and that is no edit
    if decision == "approve":
        return guard.approve(code, text)
    if text is not None:
        guard.edit(code, text)
    return guard.renew(code)


def _as_typed(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _with_context(connection: Connection, preview: Preview) -> tuple[Preview, list[Line]]:
    return preview, last_lines(connection, preview.jid, CONTEXT_MESSAGES)
