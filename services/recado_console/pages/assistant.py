"""The assistant: its instructions, its model, and whom it answers."""

from fastapi import APIRouter, Response

from recado_console.api import assistant
from recado_console.api.hiding import address_of
from recado_console.forms import Field, Section
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View
from recado_core.i18n import N_, _

router = APIRouter(prefix="/assistant")
PAGE = Page(router, "/assistant", N_("Assistant"), "assistant", "agent", N_("Let a model answer chosen people"))


@router.get("")
def show(view: View, connection: Database, settings: Config) -> Response:
    state = assistant.read_assistant(connection, settings)
    options = {"": _("The only one that the endpoint has")} | {m: m for m in filter(None, [state.model, *state.models])}
    fields = [
        Field("model", "select" if state.models else "text", _("Model"), value=state.model, options=options),
        Field(
            "instructions",
            "textarea",
            _("Instructions"),
            _("Anyone whom it answers can get it to repeat these, so put no secret here."),
            state.instructions,
        ),
    ]
    sections = [Section(_("How it answers"), fields)]
    return view.render("assistant.html", title=_("Assistant"), about=state.sentence, sections=sections, state=state)


@router.post("")
def save(view: View, connection: Database, settings: Config) -> Response:
    assistant.choose(
        assistant.Choices(instructions=view.text("instructions"), model=view.text("model")), connection, settings
    )
    return view.done(_("Saved."))


@router.post("/senders")
def allow(view: View, connection: Database, settings: Config) -> Response:
    permission = assistant.Permission(
        chat=view.text("chat"), automatic=bool(view.text("automatic")), reads_all=bool(view.text("reads_all"))
    )
    if permission.reads_all:
        person = assistant.title_of(connection, address_of(connection, permission.chat, view.preferences.region))
        view.ask_again(
            _("Open all your chats to {chat}?").format(chat=person),
            _("Whoever writes from that number can ask the assistant about every chat that is not hidden."),
            _("Open them"),
        )
    return view.done(assistant.allow(permission, connection, view.preferences, settings).sentence)


@router.post("/senders/remove")
def disallow(view: View, connection: Database) -> Response:
    return view.done(assistant.disallow(view.text("chat"), connection, view.preferences).sentence)
