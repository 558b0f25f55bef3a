"""Tokens for agents that should have less than everything."""

from fastapi import APIRouter, Response

from recado_console.api import tokens
from recado_console.api.connecting import client_setups
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View
from recado_core.i18n import N_, _

router = APIRouter(prefix="/tokens")
PAGE = Page(router, "/tokens", N_("Tokens"), "key", "agent", N_("Give an agent less access"))


@router.get("")
def show(view: View, connection: Database) -> Response:
    return view.render("tokens.html", tokens=tokens.list_tokens(connection))


@router.post("")
def create(view: View, connection: Database, settings: Config) -> Response:
    chats = [line for line in view.text("chats").splitlines() if line.strip()]
    wish = tokens.Wish(name=view.text("name"), read_only=bool(view.text("read_only")), chats=chats or None)
    token = tokens.create_token(wish, connection, view.preferences)
    return view.render("new_token.html", token=token, clients=client_setups(settings, token.secret))


@router.post("/revoke")
def revoke(view: View, connection: Database) -> Response:
    name = view.text("name")
    view.ask_again(
        _("Revoke {name}?").format(name=name), _("Whatever uses this token stops working at once."), _("Revoke")
    )
    return view.done(tokens.revoke_token(name, connection).sentence)
