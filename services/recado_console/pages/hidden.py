"""The page that hides chats from agents."""

from fastapi import APIRouter, Response

from recado_console.api import hiding
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Context, Page
from recado_core.api.console import ChatRequest
from recado_core.i18n import N_

router = APIRouter(prefix="/hidden")
PAGE = Page(router, "/hidden", N_("Hidden chats"), "hidden", "agent", N_("What no agent can see"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("hidden.html", chats=hiding.hidden_chats(connection))


@router.post("")
def add(ctx: Context, connection: Database) -> Response:
    return ctx.flash(hiding.hide(ChatRequest(chat=ctx.text("chat")), connection, ctx.preferences).sentence)


@router.post("/remove")
def remove(ctx: Context, connection: Database) -> Response:
    return ctx.flash(hiding.unhide(ChatRequest(chat=ctx.text("chat")), connection, ctx.preferences).sentence)
