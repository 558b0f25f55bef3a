"""Run `recado up`, or one part of Recado, in a process that holds no more than that part needs."""

import logging
import os
import pkgutil
import sys
from typing import NoReturn

from pydantic import BaseModel

from recado_core.errors import Refusal
from recado_launcher.exits import exit_on_refusal

ENTRY_POINTS = {
    "up": "recado_launcher.up:main",
    "setup": "recado_launcher.setup:main",
    "gateway": "recado_gateway.main:main",
    "ingest": "recado_ingest.main:main",
    "worker": "recado_worker.main:main",
    "transcriber": "recado_worker.main:transcriber",
    "flower": "recado_worker.main:flower",
    "guard": "recado_guard.main:main",
    "mcp": "recado_mcp.main:main",
    "console": "recado_console.main:main",
    "assistant": "recado_assistant.main:main",
    "tour": "recado_cli.tour:main",
}


def service_command(name: str) -> list[str]:
    return [sys.executable, "-P", "-m", "recado_launcher.service", name]


def exec_service(name: str) -> NoReturn:
    """Replace this process with a service, which frees the CLI's memory."""
    if name not in ENTRY_POINTS:
        raise Refusal(f"There is no service called {name!r}. Choose from: {', '.join(ENTRY_POINTS)}.")
    os.execv(sys.executable, service_command(name))


def _run(name: str) -> None:
    BaseModel.model_config["defer_build"] = True  # most models of the libraries, and many of ours, are never used
    if name != "flower":
        sys.modules["tornado"] = None  # type: ignore[assignment]  # tenacity loads it if it can
    main = pkgutil.resolve_name(ENTRY_POINTS[name])
    try:
        main()
    except Refusal:
        raise
    except Exception:
        # Python's own report would show the exception's text, which may quote a message.
        logging.exception("Stopped by an unexpected error.")
        sys.exit(1)


if __name__ == "__main__":
    with exit_on_refusal():
        _run(sys.argv[1])
