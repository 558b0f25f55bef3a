"""Starts a session process, calls its commands and receives its notifications."""

import itertools
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from recado_gateway.backends.neonize import client_version
from recado_gateway.backends.neonize.errors import NO_ANSWER, NOT_READY, CallFailed

Notification = tuple[str, Any]

_CALL_SECONDS = 20


class SessionProcess:
    """What the process reports goes into `notifications`; the last is `("exited", None)`."""

    def __init__(
        self, folder: Path, lock: IO[str], account: str, proxy: str, version: str | None, on_spooled: Callable[[], None]
    ) -> None:
        self.notifications: queue.SimpleQueue[Notification] = queue.SimpleQueue()
        self.spooled_at = 0.0
        self._on_spooled = on_spooled
        self._numbers = itertools.count()
        self._replies: dict[int, Future[Any]] = {}
        self._sending = threading.Lock()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "recado_gateway.backends.neonize.session", folder, str(theirs.fileno())],
                # The library marks what it sends as a bot's, unless its process starts with this.
                env=os.environ | {"NEONIZE_BOT_TAG": "off", client_version.VARIABLE: version or ""},
                pass_fds=[theirs.fileno(), lock.fileno()],
                process_group=0,  # so that killing the gateway's group leaves it to drain; it then ends by itself
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
        self._channel = Connection(os.dup(self._socket.fileno()))
        with suppress(OSError):
            self._channel.send((account, proxy))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def call(self, command: str, *arguments: object, seconds: float = _CALL_SECONDS) -> Any:
        """Run one of `Commands`."""
        number = next(self._numbers)
        reply = self._replies[number] = Future()
        try:
            try:
                with self._sending:
                    self._channel.send((number, command, arguments))
            except OSError:
                raise CallFailed(NOT_READY) from None
            return reply.result(seconds)
        except TimeoutError:
            raise CallFailed(NO_ANSWER) from None
        finally:
            del self._replies[number]

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def wait(self, seconds: float) -> bool:
        """Returns whether it has ended."""
        self._listener.join(seconds)
        return not self._listener.is_alive()

    def kill(self) -> None:
        self._process.kill()
        self._listener.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                name, value = self._channel.recv()
                if name == "spooled":
                    self.spooled_at = time.monotonic()
                    self._on_spooled()
                elif name == "reply":
                    self._resolve(*value)
                else:
                    self.notifications.put((name, value))
        self._process.wait()
        with self._sending:
            self._channel.close()
            self._socket.close()
        for number in list(self._replies):
            self._resolve(number, None, NO_ANSWER)
        self._on_spooled()
        self.notifications.put(("exited", None))

    def _resolve(self, number: int, value: object, failure: str | None) -> None:
        if (reply := self._replies.get(number)) and not reply.done():
            if failure:
                reply.set_exception(CallFailed(failure))
            else:
                reply.set_result(value)
