"""The control socket: see `recado_core.api.gateway`."""

import logging
from contextlib import suppress
from http import HTTPStatus

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from recado_core.api.gateway import Found, Outcome, Pairing, PairRequest, Recipient, SpoolPosition
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.errors import Refusal
from recado_core.http.server import answer_refusals
from recado_core.i18n import N_
from recado_core.identifiers import is_group, is_person
from recado_gateway.backends.base import Backend, not_connected
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError

log = logging.getLogger(__name__)


def control_app(inbox: Inbox, backend: Backend) -> FastAPI:
    app = FastAPI(openapi_url=None)
    answer_refusals(app)

    @app.exception_handler(StorageError)
    def answer_storage_error(*_: object) -> JSONResponse:
        return JSONResponse({"detail": str(not_connected())}, HTTPStatus.INTERNAL_SERVER_ERROR)

    def require_reachable(jid: str) -> None:
        if not (is_person(jid) or is_group(jid)):
            raise Refusal(N_("Recado writes only to one person or one group, never to a list or a channel."))
        require_connected()

    def require_connected() -> None:
        if inbox.status.current.state != "connected":
            raise not_connected()

    @app.get("/head")
    def head() -> SpoolPosition:
        return inbox.head()

    @app.post("/look-up")
    def look_up(recipient: Recipient) -> Found:
        require_reachable(recipient.jid)
        return backend.look_up(recipient.jid)

    @app.post("/group")
    def describe_group(recipient: Recipient) -> GroupFacts:
        require_reachable(recipient.jid)
        return backend.describe_group(recipient.jid)

    @app.post("/upload")
    def upload(file: OutgoingFile) -> OutgoingFile:
        require_connected()
        return file.model_copy(update={"upload": backend.upload(file)})

    @app.post("/typing", status_code=HTTPStatus.NO_CONTENT)
    def show_typing(recipient: Recipient) -> None:
        require_reachable(recipient.jid)
        backend.show_typing(recipient.jid)

    @app.post("/send")
    def send(outgoing: Outgoing) -> Outcome:
        require_reachable(outgoing.jid)
        outcome = backend.send(outgoing)
        if outcome.result == "sent":
            with suppress(StorageError):  # it went out all the same
                outcome.head = inbox.head()
        else:
            log.warning("A send ended as %s: %s.", outcome.result, outcome.reason)
        return outcome

    @app.get("/pairing")
    def pairing() -> Pairing:
        current, shown = inbox.status.current, backend.codes()
        account = current.account.phone if current.account else None
        return Pairing(
            state=current.state,
            qr=shown.qr,
            code=shown.code,
            detail=current.detail if current.state == current.backend_state else "",
            account=current.pending_account.phone if current.pending_account else account,
            previous_account=account if current.pending_account else None,
        )

    @app.post("/pairing")
    def pair(request: PairRequest) -> Pairing:
        current = inbox.status.current
        if current.disk_full:
            raise Refusal(N_("The server's disk is nearly full. Free some space, then pair."), HTTPStatus.CONFLICT)
        if current.pending_account and request.accept_other_account:
            inbox.accept_pending_account()
        else:
            backend.pair(request)
        return pairing()

    return app
