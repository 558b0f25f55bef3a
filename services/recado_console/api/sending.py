"""Routes that pass approvals, the audit log and the do-not-contact list on to the guard."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from recado_console.http.dependencies import Guard
from recado_core.api.guard import AuditRow, Blocked, BlockReport, BlockRequest, Preview
from recado_core.http.body_limit import read_body
from recado_core.people.do_not_contact import MAX_LIST_BYTES, list_is_too_long
from recado_core.text.decoding import decode_text

router = APIRouter(tags=["sending"])


@router.get("/waiting")
def waiting(guard: Guard) -> list[Preview]:
    return guard.waiting()


@router.get("/waiting/{code}")
def preview(code: str, guard: Guard) -> Preview:
    return guard.preview(code)


@router.post("/waiting/{code}/approve")
def approve(code: str, guard: Guard) -> Preview:
    return guard.approve(code)


@router.post("/waiting/{code}/decline")
def decline(code: str, guard: Guard) -> Preview:
    return guard.decline(code)


@router.post("/waiting/{code}/renew")
def renew(code: str, guard: Guard) -> Preview:
    return guard.renew(code)


@router.get("/sends")
def sends(guard: Guard, limit: Annotated[int, Query(ge=1, le=10_000)] = 50, before: int = 0) -> list[AuditRow]:
    return guard.audit(limit, before)


@router.get("/blocked")
def blocked(guard: Guard) -> list[Blocked]:
    return guard.blocked()


@router.post("/blocked")
def block(request: BlockRequest, guard: Guard) -> BlockReport:
    return guard.block(request.who, request.reason)


@router.post("/unblock")
def unblock(request: BlockRequest, guard: Guard) -> BlockReport:
    return guard.unblock(request.who)


@router.post("/blocked/list")
async def upload_list(request: Request, guard: Guard) -> BlockReport:
    """Block everyone in a list. The body is the file itself."""
    content = await read_body(request, MAX_LIST_BYTES, list_is_too_long)
    return await run_in_threadpool(block_list, content, guard)


def block_list(content: bytes, guard: Guard) -> BlockReport:
    if len(content) > MAX_LIST_BYTES:
        raise list_is_too_long()
    return guard.block_list(decode_text(content))
