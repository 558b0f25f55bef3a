"""Turns exceptions into responses: JSON for the owner's routes, else an error page."""

from collections.abc import Mapping
from http import HTTPStatus

import psycopg
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from recado_console.http.page_context import EarlyResponse
from recado_console.rendering import render
from recado_core.errors import Refusal
from recado_core.http.server import database_is_down
from recado_core.i18n import _, use_locale


def add_error_handlers(app: FastAPI) -> None:
    for kind in (EarlyResponse, Refusal, HTTPException, RequestValidationError, psycopg.OperationalError, Exception):
        app.add_exception_handler(kind, _handle)


def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, EarlyResponse):
        return error.response
    with use_locale(request.app.state.locale):  # the last one known: the database may be what failed
        refusal = _as_refusal(error)
        if request.scope["path"].startswith("/api"):
            return JSONResponse({"detail": str(refusal)}, refusal.status)
        is_invalid = isinstance(error, RequestValidationError)  # whose words are for programmers, and in English
        sentence = _("There is nothing at this address.") if is_invalid else str(refusal)
        return render("failed.html", refusal.status, sentence=sentence)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case psycopg.OperationalError():
            return database_is_down()
        case HTTPException(status_code=HTTPStatus.NOT_FOUND | HTTPStatus.METHOD_NOT_ALLOWED):
            return Refusal(_("There is nothing at this address."), error.status_code)
        case HTTPException():
            return Refusal(_("That could not be read: {reason}").format(reason=error.detail), error.status_code)
        case RequestValidationError():
            return Refusal(" ".join(map(_describe, error.errors()[:5])), HTTPStatus.UNPROCESSABLE_ENTITY)
    return Refusal(_("Recado failed at this, through a fault of its own. Its log says where."), 500)


def _describe(fault: Mapping[str, tuple[object, ...]]) -> str:
    return _("{name} is not valid: {reason}.").format(name=ascii(fault["loc"][-1]), reason=fault["msg"])
