"""The two sockets' routes: see `recado_core.api.guard`. Nothing on the agent's can approve, unblock or pair."""

from typing import Annotated

from fastapi import Depends, FastAPI, Header, Query

from recado_core.api.gateway import Pairing, PairRequest
from recado_core.api.guard import (
    AuditRow,
    Blocked,
    BlockList,
    BlockReport,
    BlockRequest,
    Draft,
    Preview,
    Question,
    SendRequest,
)
from recado_core.http.server import answer_refusals
from recado_core.i18n import use_locale
from recado_core.people.tokens import digest_of
from recado_guard import blocking
from recado_guard.audit import read_log
from recado_guard.context import Dependencies
from recado_guard.sender import Sender


async def _digest(authorization: Annotated[str, Header()] = "") -> str:
    return digest_of(authorization.removeprefix("Bearer "))


Digest = Annotated[str, Depends(_digest)]


def agent_app(desk: Dependencies, sender: Sender) -> FastAPI:
    app = _new_app()

    @app.post("/previews")
    def prepare(digest: Digest, draft: Draft) -> Preview:
        return sender.prepare(digest, draft)

    @app.post("/question")
    def question(digest: Digest, request: SendRequest) -> Question:
        return Question(text=sender.question(digest, request))

    @app.post("/send")
    def send(digest: Digest, request: SendRequest) -> Preview:
        return sender.send(digest, request)

    @app.post("/blocked")
    def block(digest: Digest, request: BlockRequest) -> BlockReport:
        with desk.use_locale(request.locale).for_agent(digest) as visit:
            return blocking.block_for_agent(visit, request)

    return app


def owner_app(desk: Dependencies, sender: Sender) -> FastAPI:
    app = _new_app()
    app.get("/waiting")(sender.waiting)
    app.get("/preview")(sender.preview)
    app.post("/approve")(sender.approve)
    app.post("/decline")(sender.decline)
    app.post("/renew")(sender.renew)

    @app.get("/audit")
    def audit(limit: Annotated[int, Query(ge=1)], before: Annotated[int, Query(ge=0, lt=2**63)]) -> list[AuditRow]:
        with desk.for_owner() as visit:
            sender.settle(visit)
            return read_log(visit, limit, before)

    @app.get("/blocked")
    def blocked() -> list[Blocked]:
        with desk.for_owner() as visit:
            return blocking.list_blocked(visit)

    @app.post("/blocked")
    def block(request: BlockRequest) -> BlockReport:
        with desk.for_owner() as visit:
            return blocking.block_for_owner(visit, request)

    @app.post("/blocked/list")
    def block_list(given: BlockList) -> BlockReport:
        with desk.for_owner() as visit:
            return blocking.block_list(visit, given.content)

    @app.post("/unblock")
    def unblock(request: BlockRequest) -> BlockReport:
        with desk.for_owner() as visit:
            return blocking.unblock(visit, request.who)

    @app.get("/pairing")
    def pairing() -> Pairing:
        with use_locale(_locale(desk)):
            return desk.gateway.pairing()

    @app.post("/pairing")
    def pair(request: PairRequest) -> Pairing:
        with use_locale(_locale(desk)):
            return desk.gateway.pair(request)

    return app


def _new_app() -> FastAPI:
    app = FastAPI(openapi_url=None)
    answer_refusals(app)
    return app


def _locale(desk: Dependencies) -> str:
    with desk.for_owner() as visit:
        return visit.preferences.locale
