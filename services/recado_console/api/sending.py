"""Routes that pass approvals, the audit log and the do-not-contact list on to the guard."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from recado_console.http.dependencies import Database, Guard, Prefs
from recado_core.api.console import ActionResult, ChatRequest
from recado_core.api.guard import (
    AllowedGroup,
    AuditRow,
    Blocked,
    BlockReport,
    BlockRequest,
    GroupRef,
    Preview,
    TextEdit,
)
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.http.body_limit import read_body
from recado_core.i18n import _
from recado_core.identifiers import is_person
from recado_core.people.do_not_contact import MAX_LIST_BYTES, list_is_too_long, read_entry
from recado_core.people.lookup import find_chat
from recado_core.text.decoding import decode_text

router = APIRouter(tags=["sending"])


@router.get("/waiting")
def waiting(guard: Guard) -> list[Preview]:
    return guard.waiting()


@router.get("/waiting/{code}")
def preview(code: str, guard: Guard) -> Preview:
    return guard.preview(code)


@router.post("/waiting/{code}/approve")
def approve(code: str, guard: Guard, edit: TextEdit | None = None) -> Preview:
    """Send or schedule the message. With a body, that text goes in place of the agent's."""
    return guard.approve(code, edit.text if edit else None)


@router.post("/waiting/{code}/decline")
def decline(code: str, guard: Guard) -> Preview:
    return guard.decline(code)


@router.post("/waiting/{code}/renew")
def renew(code: str, guard: Guard) -> Preview:
    return guard.renew(code)


@router.get("/scheduled")
def scheduled(guard: Guard) -> list[Preview]:
    """List the messages that are approved for later. Declining one cancels it."""
    return guard.scheduled()


@router.get("/groups")
def allowed_groups(guard: Guard) -> list[AllowedGroup]:
    return guard.allowed_groups()


@router.get("/groups/find")
def find_group(chat: str, connection: Database, preferences: Prefs) -> GroupRef:
    """Say which group a name means, so that the owner can be asked about that one."""
    found = find_chat(connection, chat, preferences.region)
    if not found.is_group:
        raise Refusal(_("{chat} is not a group. Name one group.").format(chat=found.title))
    return GroupRef(jid=found.jid, title=found.title)


@router.post("/groups/{choice}")
def allow_group(
    choice: Literal["allow", "deny"], request: ChatRequest, guard: Guard, connection: Database, preferences: Prefs
) -> ActionResult:
    group = find_group(request.chat, connection, preferences)
    return ActionResult(sentence=guard.allow_group(group.jid, choice == "allow"))


@router.get("/sends")
def sends(guard: Guard, limit: Annotated[int, Query(ge=1, le=10_000)] = 50, before: int = 0) -> list[AuditRow]:
    return guard.audit(limit, before)


@router.get("/blocked")
def blocked(guard: Guard) -> list[Blocked]:
    return guard.blocked()


@router.post("/blocked")
def block(request: BlockRequest, guard: Guard, connection: Database, preferences: Prefs) -> BlockReport:
    return guard.block(_number_or_jid(request.who, connection, preferences), request.reason)


@router.get("/unblock")
def others_lifted(who: str, guard: Guard, connection: Database, preferences: Prefs) -> BlockReport:
    """Say who else unblocking this person would take off the list. The sentence is empty if nobody."""
    return guard.others_lifted(_number_or_jid(who, connection, preferences))


@router.post("/unblock")
def unblock(request: BlockRequest, guard: Guard, connection: Database, preferences: Prefs) -> BlockReport:
    return guard.unblock(_number_or_jid(request.who, connection, preferences))


@router.post("/blocked/list")
async def upload_list(request: Request, guard: Guard) -> BlockReport:
    """Block everyone in a list. The body is the file itself."""
    content = await read_body(request, MAX_LIST_BYTES, list_is_too_long)
    return await run_in_threadpool(block_list, content, guard)


def block_list(content: bytes, guard: Guard) -> BlockReport:
    if len(content) > MAX_LIST_BYTES:
        raise list_is_too_long()
    return guard.block_list(decode_text(content))


def _number_or_jid(who: str, connection: Connection, preferences: Preferences) -> str:
    """Look a name up, and pass anything else on as it is."""
    if not any(map(str.isalpha, who)) or read_entry(who, preferences.region):
        return who
    chat = find_chat(connection, who, preferences.region)
    if not is_person(chat.jid):
        raise Refusal(_("The do-not-contact list is for people, and {chat} is not one.").format(chat=chat.label))
    return chat.jid
