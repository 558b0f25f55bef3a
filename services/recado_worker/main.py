"""The entry points of the worker, the transcriber and Flower. Each imports only its own part."""

import os
import signal

from recado_core.config.settings import Service, Settings, load_settings
from recado_core.logs import start_logging


def main() -> None:
    settings = _start("worker", "worker")
    from recado_worker import service

    service.serve(settings)


def transcriber() -> None:
    settings = _start("transcriber", "worker")
    from recado_worker.transcription import status

    status.announce(settings)
    if settings.transcription == "off":
        signal.pause()
    from recado_worker.transcription import service

    service.serve(settings)


def flower() -> None:
    settings = _start("flower", "flower")
    from recado_worker.runtime.flower import serve

    serve(settings)


def _start(name: str, secrets_of: Service) -> Settings:
    start_logging(name)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # there is nothing to tidy, until Celery takes over
    return load_settings(secrets_of)
