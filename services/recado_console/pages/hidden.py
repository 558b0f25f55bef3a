"""The chats that no agent sees."""

from fastapi import APIRouter, Response

from recado_console.api import hiding
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Page, View
from recado_core.i18n import N_

router = APIRouter(prefix="/hidden")
PAGE = Page(router, "/hidden", N_("Hidden chats"), "hidden", "agent", N_("What no agent can see"))


@router.get("")
def show(view: View, connection: Database) -> Response:
    return view.render("hidden.html", chats=hiding.hidden_chats(connection))


@router.post("")
def add(view: View, connection: Database) -> Response:
    return view.done(hiding.hide(hiding.Named(chat=view.text("chat")), connection, view.preferences).sentence)


@router.post("/remove")
def remove(view: View, connection: Database) -> Response:
    return view.done(hiding.unhide(hiding.Named(chat=view.text("chat")), connection, view.preferences).sentence)
