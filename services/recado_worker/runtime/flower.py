"""Flower: read only, on loopback, behind the owner's token. All it ever sees of a job is its kind and its id."""

import logging
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

from flower.app import Flower
from flower.options import options
from flower.urls import settings as flower_settings
from tornado.httputil import HTTPServerRequest

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.jobs.broker import open_celery

_REMEMBERED_TASKS = 1000


class _AnyUserName(Flower):  # type: ignore[misc]
    """Basic authentication that checks only the password, since there is one owner."""

    recado_settings: Settings

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        # Read at each request, since the console can replace it.
        token = self.recado_settings.token_in_force("owner_token", self.recado_settings.owner_token)
        options.basic_auth = [f":{_ascii(token.encode()).decode()}"]
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        with suppress(ValueError):
            password = b64decode(credentials).partition(b":")[2]
            request.headers["Authorization"] = f"{scheme} {b64encode(b':' + _ascii(password)).decode()}"
        return super().find_handler(request, **kwargs)


def serve(settings: Settings) -> None:
    if not settings.owner_token:
        raise Refusal("Flower has no password, so it does not start. Start it with `recado up` or compose.")
    options.address = "0.0.0.0" if settings.in_container else "127.0.0.1"
    options.port = settings.flower_port
    options.read_only = True
    options.enable_events = False  # workers send them unasked
    options.max_tasks = _REMEMBERED_TASKS
    options.max_workers = 100
    options.purge_offline_workers = 300  # each start has a new name
    for name in ("tornado.access", "flower", "kombu"):
        logging.getLogger(name).setLevel(logging.ERROR)
    app = _AnyUserName(capp=open_celery(settings), options=options, **flower_settings)
    app.recado_settings = settings
    app.start_http_server()
    app.start()


def _ascii(password: bytes) -> bytes:
    """Encode a password as ASCII, since Flower can compare nothing else."""
    return b64encode(password)
