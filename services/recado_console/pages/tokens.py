"""The page that creates and revokes agents' tokens."""

from fastapi import APIRouter, Response

from recado_console.api import tokens
from recado_console.api.connecting import client_setups
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page
from recado_console.main_tokens import replace_token
from recado_core.api.console import TokenRequest
from recado_core.i18n import N_, _

router = APIRouter(prefix="/tokens")
PAGE = Page(router, "/tokens", N_("Tokens"), "key", "agent", N_("Give an agent less access"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("tokens.html", tokens=tokens.list_tokens(connection))


@router.post("")
def create(ctx: Context, connection: Database, settings: Config) -> Response:
    chats = [line for line in ctx.text("chats").splitlines() if line.strip()]
    request = TokenRequest(name=ctx.text("name"), read_only=bool(ctx.text("read_only")), chats=chats or None)
    token = tokens.create_token(request, connection, ctx.preferences)
    return ctx.show_result("new_token.html", token=token, clients=client_setups(settings, token.secret))


@router.post("/revoke")
def revoke(ctx: Context, connection: Database) -> Response:
    name = ctx.text("name")
    ctx.confirm(
        _("Revoke {name}?").format(name=name), _("Whatever uses this token stops working at once."), _("Revoke")
    )
    return ctx.flash(tokens.revoke_token(name, connection).sentence)


@router.post("/replace")
def replace_main(ctx: Context, connection: Database, settings: Config) -> Response:
    effect = _("Every agent that uses it stops working at once, and the messages that it prepared are cancelled.")
    ctx.confirm(_("Replace the agent's token?"), effect, _("Replace it"))
    replace_token("agent_token", connection, settings)
    return ctx.flash(_("The agent's token was replaced. Give your agent the new set-up, below."), "/connect")
