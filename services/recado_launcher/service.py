"""Run one part of Recado in this process. `recado up` starts this module, which spares each part the CLI's memory."""

import logging
import pkgutil
import sys

from recado_core.errors import Refusal
from recado_launcher.exits import exit_on_refusal

ENTRY_POINTS = {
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


def run_service(name: str) -> None:
    if name not in ENTRY_POINTS:
        raise Refusal(f"There is no service called {name!r}. Choose from: {', '.join(ENTRY_POINTS)}.")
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
        run_service(sys.argv[1])
