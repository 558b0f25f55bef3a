"""`POST /webhook`. Evolution gives up after 400, 401, 403, 404 and 422, and tries again after any other failure."""

import hmac
import json
from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from recado_core.http.body_limit import read_body
from recado_core.http.headers import bearer_token
from recado_gateway.backends.evolution.baileys import Json
from recado_gateway.local_db import StorageError

MAX_BODY_BYTES = 64 * 2**20


def webhook_app(secret: str, take: Callable[[Json], bool]) -> FastAPI:
    """Build the webhook's app. `take` returns once the event is on the disk, or False if it cannot be taken now."""
    app = FastAPI(openapi_url=None)

    def store(body: bytes) -> HTTPStatus:
        try:
            envelope = json.loads(body.decode(errors="replace"))
            if not isinstance(envelope, dict):
                return HTTPStatus.BAD_REQUEST
            return HTTPStatus.OK if take(envelope) else HTTPStatus.SERVICE_UNAVAILABLE
        except (ValueError, RecursionError):  # not JSON, or nested past Python's limit
            return HTTPStatus.BAD_REQUEST
        except StorageError:
            return HTTPStatus.SERVICE_UNAVAILABLE

    @app.post("/webhook")
    @app.post("/webhook/{event}")  # as Evolution's `byEvents` addresses it
    async def receive(request: Request) -> Response:
        if not hmac.compare_digest(bearer_token(request.headers).encode("latin-1"), secret.encode()):
            return Response(status_code=HTTPStatus.UNAUTHORIZED)
        try:
            body = await read_body(request, MAX_BODY_BYTES, lambda: HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE))
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        return Response(status_code=await run_in_threadpool(store, body))

    return app
