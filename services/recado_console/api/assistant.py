"""The assistant's settings for the owner, and the one route that the assistant itself may call."""

import hmac
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError

from recado_console import allow_list
from recado_console.http.dependencies import Config, Connections, Database, Prefs
from recado_core.api.assistant import CHECK_IN_PATH, AllowedSender, AssistantConfig, AssistantReport, Pause
from recado_core.api.console import ActionResult, ChatRequest
from recado_core.db.connection import Pool
from recado_core.errors import Refusal
from recado_core.events import Label, Text
from recado_core.i18n import N_, _
from recado_core.identifiers import is_person
from recado_core.people.lookup import resolve_jid, title_of
from recado_core.status.assistant import assistant_is_working, assistant_sentence

MAX_INSTRUCTIONS = 20_000
MAX_SENDERS = 200
_PAUSES: dict[Pause, str] = {
    "owner_wrote": N_("Paused for 12 hours, because you wrote in this chat."),
    "too_many_turns": N_("Paused for 12 hours, because the other side may be a bot."),
}

router = APIRouter(prefix="/assistant", tags=["assistant"])
check_in_router = APIRouter()


class AssistantUpdate(BaseModel):
    """Changes to the assistant's settings. What is left out stays as it is."""

    instructions: Text | None = None
    model: Label | None = None


class SenderRequest(ChatRequest):
    automatic: bool = False  # replies go out with no approval
    reads_all: bool = False  # it may read every chat that is not hidden, to answer this sender


class SenderStatus(BaseModel):
    jid: str
    title: str
    token: str
    automatic: bool
    reads_all: bool
    pause: str  # why it is silent for now, if it is


class AssistantStatus(BaseModel):
    sentence: str
    is_working: bool
    instructions: str
    model: str
    models: list[str]
    senders: list[SenderStatus]


@router.get("")
def read_assistant(connection: Database, settings: Config) -> AssistantStatus:
    (row,) = connection.execute("SELECT * FROM assistant")
    report = AssistantReport.model_validate(row.report)
    return AssistantStatus(
        sentence=assistant_sentence(connection, settings)
        or _("The assistant is off. To turn it on, set RECADO_ASSISTANT_URL and start Recado again."),
        is_working=assistant_is_working(connection, settings),
        instructions=row.instructions,
        model=row.model,
        models=report.models,
        senders=[
            SenderStatus(
                jid=sender.jid,
                title=title_of(connection, sender.jid),
                token=sender.name,
                automatic=sender.automatic,
                reads_all=sender.reads is None,
                pause=_why_silent(sender, report),
            )
            for sender in allow_list.senders(connection)
        ],
    )


@router.patch("")
def choose(update: AssistantUpdate, connection: Database, settings: Config) -> AssistantStatus:
    if len(update.instructions or "") > MAX_INSTRUCTIONS:
        raise Refusal(_("Instructions can have {count} characters at most.").format(count=MAX_INSTRUCTIONS))
    connection.execute(
        "UPDATE assistant SET instructions = coalesce(%s, instructions), model = coalesce(btrim(%s), model)",
        [update.instructions, update.model],
    )
    return read_assistant(connection, settings)


@router.get("/models")
def list_models(connection: Database, settings: Config) -> list[str]:
    """List the endpoint's models as the assistant last read them: only it holds the key."""
    return read_assistant(connection, settings).models


@router.post("/senders")
def allow(request: SenderRequest, connection: Database, preferences: Prefs, settings: Config) -> ActionResult:
    jid = resolve_jid(connection, request.chat, preferences.region)
    if not is_person(jid):
        raise Refusal(_("The assistant answers people, never groups. Name one person."))
    if sum(sender.jid != jid for sender in allow_list.senders(connection)) >= MAX_SENDERS:
        raise Refusal(_("The list can hold {count} people at most. Remove one first.").format(count=MAX_SENDERS))
    allow_list.allow(
        connection,
        jid,
        reads_all=request.reads_all,
        automatic=request.automatic,
        assistant_token=settings.assistant_token,
    )
    if not assistant_is_working(connection, settings):
        sentence = _("{chat} is on the list, but nobody is answered until the assistant is on and working.")
    elif request.automatic:
        sentence = _("The assistant will answer {chat} with no approval.")
    else:
        sentence = _("The assistant will draft answers to {chat} for your approval.")
    return ActionResult(sentence=sentence.format(chat=title_of(connection, jid)))


@router.delete("/senders/{chat:path}")
def disallow(chat: str, connection: Database, preferences: Prefs) -> ActionResult:
    jid = resolve_jid(connection, chat, preferences.region)
    if not allow_list.disallow(connection, jid):
        raise Refusal(_("That person is not on the assistant's list."), HTTPStatus.NOT_FOUND)
    return ActionResult(sentence=_("The assistant no longer answers {chat}.").format(chat=title_of(connection, jid)))


async def _require_assistant(settings: Config, authorization: Annotated[str, Header()] = "") -> None:
    expected = f"Bearer {settings.assistant_token}".encode()
    if not (settings.assistant_token and hmac.compare_digest(authorization.encode(), expected)):
        raise Refusal("This needs the assistant's token.", HTTPStatus.UNAUTHORIZED)


@check_in_router.post(CHECK_IN_PATH, dependencies=[Depends(_require_assistant)])
async def check_in(request: Request, pool: Connections, settings: Config) -> AssistantConfig:
    """Take the report. The body is not declared, or FastAPI would read a stranger's before the token is checked."""
    try:
        report = AssistantReport.model_validate_json(await request.body())
    except ValidationError:
        raise Refusal("That is not a report.") from None
    return await run_in_threadpool(_record_check_in, pool, report, settings.assistant_token)


def _record_check_in(pool: Pool, report: AssistantReport, assistant_token: str) -> AssistantConfig:
    with pool.connection() as connection, connection.transaction():
        update = "UPDATE assistant SET seen_at = now(), report = %s::jsonb RETURNING *"
        (row,) = connection.execute(update, [report.model_dump_json()])
        allow_list.follow_registered_numbers(connection)
        allowed = allow_list.senders(connection)
        watching_secret = allow_list.refresh(connection, allowed, assistant_token)
        sent = allow_list.sent_replies(connection)
    senders = [
        AllowedSender(
            **vars(sender),
            secret=allow_list.secret_of(sender.name, assistant_token),
            since=sender.created_at,
            sent=sent.get(sender.name, []),
        )
        for sender in allowed
    ]
    return AssistantConfig(
        instructions=row.instructions, model=row.model, watching_secret=watching_secret, senders=senders
    )


def _why_silent(sender: allow_list.SenderToken, report: AssistantReport) -> str:
    if sender.is_closed:
        return _("Not answered, because this person is hidden or on the do-not-contact list.")
    if sender.name in report.paused:
        return _(_PAUSES[report.paused[sender.name]])
    if sender.name in report.unanswered:
        return _("The assistant could not answer their last message. Answer it yourself.")
    return ""
