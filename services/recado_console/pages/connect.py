"""The page that shows the set-up to paste into an agent."""

from fastapi import APIRouter, Response

from recado_console.api.connecting import client_setups, is_only_this_machine
from recado_console.http.dependencies import Config
from recado_console.http.page_context import Context, Page
from recado_core.i18n import N_

router = APIRouter()
PAGE = Page(router, "/connect", N_("Connect an agent"), "agent", "agent", N_("Claude, Cursor and others"))


@router.get("/connect")
def show(ctx: Context, settings: Config, first_run: bool = False) -> Response:
    return ctx.render(
        "connect.html",
        clients=client_setups(settings, settings.agent_token),
        only_this_machine=is_only_this_machine(settings),
        first_run=first_run,
        owner_token=settings.owner_token,
    )
