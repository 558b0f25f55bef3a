"""The assistant: its instructions, its model, and whom it answers."""

from fastapi import APIRouter, Response

from recado_console.api import assistant
from recado_console.forms import Field, Section
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page
from recado_core.i18n import N_, _
from recado_core.people.lookup import resolve_jid, title_of

router = APIRouter(prefix="/assistant")
PAGE = Page(router, "/assistant", N_("Assistant"), "assistant", "agent", N_("Let a model answer chosen people"))


@router.get("")
def show(ctx: Context, connection: Database, settings: Config) -> Response:
    state = assistant.read_assistant(connection, settings)
    sections, is_on = [Section(_("How it answers"), _fields(state))], bool(settings.assistant_url)
    return ctx.render("assistant.html", title=_("Assistant"), sections=sections, state=state, is_on=is_on)


@router.post("")
def save(ctx: Context, connection: Database, settings: Config) -> Response:
    changes = ctx.changes(_fields(assistant.read_assistant(connection, settings)))
    assistant.choose(assistant.AssistantUpdate(**changes), connection, settings)
    return ctx.flash(_("Saved."))


@router.post("/senders")
def allow(ctx: Context, connection: Database, settings: Config) -> Response:
    permission = assistant.SenderRequest(
        chat=ctx.text("chat"), automatic=bool(ctx.text("automatic")), reads_all=bool(ctx.text("reads_all"))
    )
    if permission.reads_all:
        person = title_of(connection, resolve_jid(connection, permission.chat, ctx.preferences.region))
        ctx.confirm(
            _("Open all your chats to {chat}?").format(chat=person),
            _("Whoever writes from that number can ask the assistant about every chat that is not hidden."),
            _("Open them"),
        )
    return ctx.flash(assistant.allow(permission, connection, ctx.preferences, settings).sentence)


@router.post("/senders/remove")
def disallow(ctx: Context, connection: Database) -> Response:
    return ctx.flash(assistant.disallow(ctx.text("chat"), connection, ctx.preferences).sentence)


def _fields(state: assistant.AssistantStatus) -> list[Field]:
    options = {"": _("The only one that the endpoint has")} | {m: m for m in filter(None, [state.model, *state.models])}
    return [
        Field("model", "select" if state.models else "text", _("Model"), value=state.model, options=options),
        Field(
            "instructions",
            "textarea",
            _("Instructions"),
            _("Anyone whom it answers can get it to repeat these, so put no secret here."),
            state.instructions,
        ),
    ]
