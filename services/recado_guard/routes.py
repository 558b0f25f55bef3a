"""The two sockets' routes: see `recado_core.api.guard`. Nothing on the agent's can approve, unblock or pair."""

from typing import Annotated

import psycopg
from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import JSONResponse

from recado_core.api.gateway import Pairing, PairRequest
from recado_core.api.guard import (
    AllowedGroup,
    ApprovalPrompt,
    AuditRow,
    Blocked,
    BlockList,
    BlockReport,
    BlockRequest,
    PrepareRequest,
    Preview,
    SendRequest,
    TextEdit,
)
from recado_core.http.headers import bearer_token
from recado_core.http.server import answer_refusals
from recado_core.i18n import use_locale
from recado_core.people.tokens import digest_of
from recado_guard import blocking, groups
from recado_guard.audit import read_log
from recado_guard.context import Dependencies
from recado_guard.service import SendService
from recado_guard.violations import RuleViolation


async def _digest(request: Request) -> str:
    return digest_of(bearer_token(request.headers))


Digest = Annotated[str, Depends(_digest)]


def agent_app(deps: Dependencies, service: SendService) -> FastAPI:
    app = _new_app()

    @app.post("/previews")
    def prepare(digest: Digest, request: PrepareRequest) -> Preview:
        return service.prepare(digest, request)

    @app.post("/question")
    def question(digest: Digest, request: SendRequest) -> ApprovalPrompt:
        return ApprovalPrompt(text=service.question(digest, request))

    @app.post("/send")
    def send(digest: Digest, request: SendRequest) -> Preview:
        return service.send(digest, request)

    @app.post("/blocked")
    def block(digest: Digest, request: BlockRequest) -> BlockReport:
        with deps.use_locale(request.locale).for_agent(digest) as ctx:
            return blocking.block_for_agent(ctx, request)

    return app


def owner_app(deps: Dependencies, service: SendService) -> FastAPI:
    app = _new_app()

    @app.exception_handler(RuleViolation)
    def without_advice(request: Request, violation: RuleViolation) -> JSONResponse:
        return JSONResponse({"detail": violation.fact}, violation.status)

    app.get("/waiting")(service.waiting)
    app.get("/preview")(service.preview)
    app.get("/scheduled")(service.scheduled)
    app.post("/decline")(service.decline)
    app.post("/renew")(service.renew)

    @app.post("/approve")
    def approve(code: str, edit: TextEdit | None = None) -> Preview:
        return service.approve(code, edit.text if edit else None)

    @app.post("/edit")
    def edit(code: str, edit: TextEdit) -> Preview:
        return service.edit(code, edit.text)

    @app.get("/groups")
    def allowed_groups() -> list[AllowedGroup]:
        with deps.for_owner() as ctx:
            return groups.list_allowed(ctx)

    @app.post("/groups")
    def allow_group(jid: str, is_allowed: bool) -> str:
        with deps.for_owner() as ctx:
            return groups.set_allowed(ctx, jid, is_allowed)

    @app.get("/audit")
    def audit(limit: Annotated[int, Query(ge=1)], before: Annotated[int, Query(ge=0, lt=2**63)]) -> list[AuditRow]:
        with deps.for_owner() as ctx:
            service.reconcile(ctx)
            return read_log(ctx, limit, before)

    @app.get("/blocked")
    def blocked() -> list[Blocked]:
        with deps.for_owner() as ctx:
            return blocking.list_blocked(ctx)

    @app.post("/blocked")
    def block(request: BlockRequest) -> BlockReport:
        with deps.for_owner() as ctx:
            return blocking.block_for_owner(ctx, request)

    @app.post("/blocked/list")
    def block_list(given: BlockList) -> BlockReport:
        with deps.for_owner() as ctx:
            return blocking.block_list(ctx, given.content)

    @app.post("/unblock/others")
    def others_lifted(request: BlockRequest) -> BlockReport:
        with deps.for_owner() as ctx:
            return blocking.others_lifted(ctx, request.who)

    @app.post("/unblock")
    def unblock(request: BlockRequest) -> BlockReport:
        with deps.for_owner() as ctx:
            return blocking.unblock(ctx, request.who)

    @app.get("/pairing")
    def pairing() -> Pairing:
        with use_locale(_locale(deps)):
            return deps.gateway.pairing()

    @app.post("/pairing")
    def pair(request: PairRequest) -> Pairing:
        with use_locale(_locale(deps)):
            return deps.gateway.pair(request)

    return app


def _new_app() -> FastAPI:
    app = FastAPI(openapi_url=None)
    answer_refusals(app, psycopg.OperationalError)
    return app


def _locale(deps: Dependencies) -> str:
    with deps.for_owner() as ctx:
        return ctx.preferences.locale
