"""What every HTTP service does alike: its refusals and its server."""

import logging
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp

from recado_core.errors import Refusal
from recado_core.i18n import _

SHUTDOWN_SECONDS = 2  # open event streams never end by themselves


def database_is_down() -> Refusal:
    return Refusal(_("The archive is not answering. It restarts by itself: try again in a minute."), 503)


def answer_refusals(app: FastAPI, *database_errors: type[Exception]) -> None:
    """Make the app answer a refusal as JSON, with its status, and these errors as the archive being down."""

    def answer(request: Request, error: Exception) -> JSONResponse:
        refusal = error if isinstance(error, Refusal) else database_is_down()
        return JSONResponse(refusal.as_json(), refusal.status)

    app.add_exception_handler(Refusal, answer)
    for kind in database_errors:
        app.add_exception_handler(kind, answer)


def server_for(app: ASGIApp, address: Path | tuple[str, int]) -> uvicorn.Server:
    """Make a server on a Unix socket or a TCP port.

    It has no access log, since addresses can hold search words and codes.
    """
    config = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        log_level=logging.WARNING,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        ws="none",
    )
    if isinstance(address, Path):
        address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        config.uds = str(address)
    else:
        config.host, config.port = address
    return uvicorn.Server(config)
