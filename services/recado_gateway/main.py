"""The gateway service."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from recado_core.config.settings import load_settings
from recado_core.errors import Refusal
from recado_core.logs import start_logging


def main() -> None:
    start_logging("gateway")
    os.umask(0o077)
    try:
        settings = load_settings("gateway")
        lock = claim(settings.folder("gateway"))
    except Refusal as refusal:
        sys.exit(str(refusal))
    with lock:
        from recado_gateway.service import serve  # only now, so that a second gateway is refused at once

        serve(settings)


def claim(folder: Path) -> TextIO:
    """Become the folder's only gateway until the file is closed, which the system does for a process that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = (folder / "gateway.lock").open("a+")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            lock.seek(0)
            holder = lock.read() or "just starting"
        raise Refusal(
            f"Another gateway already holds the WhatsApp session in {folder}: {holder}. "
            "Stop that one first, or give this one its own RECADO_HOME."
        ) from None
    lock.truncate(0)
    with suppress(OSError):  # a full disk must not keep us from saying that it is full
        since = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        os.write(lock.fileno(), f"process {os.getpid()} on {socket.gethostname()}, since {since}".encode())
    return lock
