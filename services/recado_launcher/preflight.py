"""What `recado up` must have to itself: its home, its ports and a folder for sockets."""

import errno
import fcntl
import hashlib
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from recado_core.config.settings import PREFIX, Settings
from recado_core.errors import Refusal

_LEFTOVER_SECONDS = 15  # how long the children of a killed `recado up` are given to go
_SHORT_PUBLIC_FOLDER = Path("/tmp")  # not TMPDIR, which may be too long for a socket, or closed to Postgres's user


@contextmanager
def lock_home(home: Path) -> Iterator[int]:
    """Lock the home, and yield a locked file for children to inherit.

    By that file the next start can tell when the last child has gone.
    """
    with ExitStack() as files:
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            ours, childrens = (files.enter_context((home / name).open("a+")) for name in ("up.lock", "children.lock"))
        except OSError as error:
            raise Refusal(
                f"Recado cannot keep its data in {home}: {error.strerror}. Set RECADO_HOME to a folder of your own."
            ) from None
        if not _try_locking(ours):
            ours.seek(0)
            raise Refusal(
                f"Recado is already running on {home}, as process {ours.read()}. "
                "Stop that one, or give this one its own RECADO_HOME and ports."
            )
        ours.truncate(0)
        print(os.getpid(), end="", file=ours, flush=True)
        deadline = time.monotonic() + _LEFTOVER_SECONDS
        while not _try_locking(childrens):
            if time.monotonic() > deadline:
                raise Refusal(f"Processes of an earlier start still hold {childrens.name}. End them, and start again.")
            time.sleep(0.05)
        yield childrens.fileno()


def _try_locking(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def check_ports(settings: Settings) -> None:
    addresses = dict.fromkeys(("mcp_port", "console_port"), settings.listen_address) | {"flower_port": "127.0.0.1"}
    if settings.backend == "evolution":
        addresses["webhook_port"] = "0.0.0.0"
    with ExitStack() as taken:  # held together, so that one port given twice is found too
        for name, address in addresses.items():
            port = getattr(settings, name)
            try:
                taken.enter_context(socket.create_server((address, port)))
            except OSError as error:
                fault = "is already in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
                raise Refusal(f"Port {port} {fault}. Choose another with {PREFIX}{name.upper()}.") from None


@contextmanager
def run_folder_for(home: Path) -> Iterator[Path]:
    """Make a temporary folder for sockets.

    Their paths may have about 100 bytes, so it cannot be under the home. Call it with the home locked.
    """
    prefix = f"recado-{hashlib.sha256(bytes(home.resolve())).hexdigest()[:10]}-"
    for stale in _SHORT_PUBLIC_FOLDER.glob(f"{prefix}*"):
        if stale.lstat().st_uid == os.geteuid():
            shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=_SHORT_PUBLIC_FOLDER, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        if os.geteuid() == 0:
            folder.chmod(0o711)  # Postgres's user passes through it, to a folder of its own
        handle = os.open(folder, os.O_RDONLY)
        fcntl.flock(handle, fcntl.LOCK_SH)  # systemd's cleaner of old files spares a locked folder
        try:
            yield folder
        finally:
            os.close(handle)
