"""The page that lets agents write to chosen groups."""

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.http.dependencies import Database, Guard
from recado_console.http.page_context import Context, Page
from recado_core.api.console import ChatRequest
from recado_core.i18n import N_

router = APIRouter(prefix="/groups")
PAGE = Page(router, "/groups", N_("Allowed groups"), "group", "agent", N_("Where an agent may write, with approval"))


@router.get("")
def show(ctx: Context, guard: Guard) -> Response:
    return ctx.render("groups.html", allowed=sending.allowed_groups(guard))


@router.post("")
def allow(ctx: Context, guard: Guard, connection: Database) -> Response:
    request = ChatRequest(chat=ctx.text("chat"))
    return ctx.flash(sending.allow_group("allow", request, guard, connection, ctx.preferences).sentence)


@router.post("/remove")
def deny(ctx: Context, guard: Guard) -> Response:
    return ctx.flash(guard.allow_group(ctx.text("chat"), False))
