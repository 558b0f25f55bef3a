"""`POST /webhook`. Evolution gives up after 400, 401, 403, 404 and 422, and tries again after any other failure."""

import hmac
import json
from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from recado_gateway.backends.evolution.baileys import Json
from recado_gateway.local_db import StorageError

MAX_BODY_BYTES = 64 * 2**20


def webhook_app(secret: str, take: Callable[[Json], bool]) -> FastAPI:
    """Build the webhook's app. `take` returns once the event is on the disk, or False if it cannot be taken now."""
    app = FastAPI(openapi_url=None)
    expected = f"Bearer {secret}".encode()

    def store(body: bytearray) -> HTTPStatus:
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
        if not hmac.compare_digest(request.headers.get("authorization", "").encode("latin-1"), expected):
            return Response(status_code=HTTPStatus.UNAUTHORIZED)
        body = bytearray()
        try:
            async for piece in request.stream():
                body += piece
                if max(len(body), int(request.headers.get("content-length", 0))) > MAX_BODY_BYTES:
                    return Response(status_code=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        return Response(status_code=await run_in_threadpool(store, body))

    return app
