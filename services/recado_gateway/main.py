"""The gateway service."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from recado_core.config.settings import load_settings
from recado_core.errors import Refusal
from recado_core.logs import start_logging


def main() -> None:
    start_logging("gateway")
    os.umask(0o077)
    try:
        settings = load_settings("gateway")
        with _lock_folder(settings.folder("gateway")):
            from recado_gateway.service import serve  # only now, so that a second gateway is refused at once

            needs_restart = serve(settings)
    except Refusal as refusal:
        sys.exit(str(refusal))
    if needs_restart:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    """Be the folder's only gateway. The system frees the lock of a process that dies."""
    holder = folder / "gateway.pid"
    try:
        lock = FileLock(folder / "gateway.lock").acquire(blocking=False)
    except Timeout:
        raise Refusal(
            f"Another gateway already holds the WhatsApp session in {folder}: "
            f"{holder.read_text() if holder.exists() else 'just starting'}. "
            "Stop that one first, or give this one its own RECADO_HOME."
        ) from None
    with lock:
        with suppress(OSError):  # a full disk must not keep us from saying that it is full
            since = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
            holder.write_text(f"process {os.getpid()} on {socket.gethostname()}, since {since}")
        yield
