"""WhatsApp's content network. The sender chooses the path and states the size, so neither is trusted."""

import base64
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from http import HTTPStatus
from typing import BinaryIO

import httpx2

from recado_core.config.settings import Settings
from recado_worker.runtime.job import TransientError, WorkerCrashError

HOSTS = ("mmg.whatsapp.net", "mmg-fallback.whatsapp.net")
MAX_BYTES = 200_000_000
SILENCE_SECONDS = 20
LONGEST_SECONDS = 1800
_HEADERS = {"Origin": "https://web.whatsapp.com", "Referer": "https://web.whatsapp.com/", "Accept-Encoding": "identity"}
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_DEMO_PREFIX = "/demo/"


class Expired(Exception):
    """WhatsApp no longer serves this path."""


class Forbidden(Exception):
    """WhatsApp refuses the link, as it does when one has expired, and now and then when it has not."""


class Unfetchable(Exception):
    """The path is malformed, the file is over the limit, or it is not what its sender claims."""


class Cdn:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def copy(
        self,
        direct_path: str,
        enc_sha256: bytes | None,
        media_type: str,
        target: BinaryIO,
        count: Callable[[int, int], None],
    ) -> None:
        """Write the encrypted file. `count` gets the bytes received and those announced before each write."""
        if self._settings.backend == "demo":
            target.write(_demo_file(direct_path))
            return
        if not direct_path.startswith("/"):
            raise Unfetchable
        digest = base64.urlsafe_b64encode(enc_sha256 or b"").decode()
        options = f"{'&' if '?' in direct_path else '?'}hash={digest}&mms-type={media_type}&__wa-mms="
        try:
            response = self._open(direct_path + options)
        except Forbidden:  # some fresh documents are served only by the bare signed path
            response = self._open(direct_path)
        try:
            with closing(response):
                _copy_body(response, target, count)
        except httpx2.TransportError as error:
            raise TransientError(f"the download broke off ({type(error).__name__})") from None

    def _open(self, target: str) -> httpx2.Response:
        for host in HOSTS:
            try:
                response = self._client.send(self._client.build_request("GET", f"https://{host}{target}"), stream=True)
            except (httpx2.InvalidURL, httpx2.LocalProtocolError):
                raise Unfetchable from None
            except httpx2.TransportError as error:
                cause = f"WhatsApp's media servers cannot be reached ({type(error).__name__})"
                continue
            if response.status_code == HTTPStatus.OK:
                return response
            response.close()
            cause = f"WhatsApp's media server answered {response.status_code}"
            if response.status_code == HTTPStatus.FORBIDDEN:
                raise Forbidden
            if response.status_code in _GONE:
                raise Expired
            if not (response.is_server_error or response.status_code in _BUSY):
                raise WorkerCrashError(cause)
        raise TransientError(cause)

    @cached_property
    def _client(self) -> httpx2.Client:
        try:
            return httpx2.Client(
                proxy=self._settings.proxy or None,
                verify=httpx2.create_ssl_context(),  # it honours SSL_CERT_FILE
                trust_env=False,
                headers=_HEADERS,
                timeout=SILENCE_SECONDS,
                follow_redirects=False,
            )
        except (ValueError, httpx2.InvalidURL):
            raise TransientError("RECADO_PROXY is not an http, https or socks5 URL") from None


def _copy_body(response: httpx2.Response, target: BinaryIO, count: Callable[[int, int], None]) -> None:
    deadline = time.monotonic() + LONGEST_SECONDS
    announced = int(response.headers.get("Content-Length", 0))
    for chunk in response.iter_raw():
        if max(announced, response.num_bytes_downloaded) > MAX_BYTES:
            raise Unfetchable
        if time.monotonic() > deadline:
            raise TransientError("the download is too slow")
        count(response.num_bytes_downloaded, announced)
        target.write(chunk)


def _demo_file(direct_path: str) -> bytes:
    """Decode a file that the demo carries in the path itself, since it never uses the network."""
    if not direct_path.startswith(_DEMO_PREFIX):
        raise Expired
    return base64.urlsafe_b64decode(direct_path.removeprefix(_DEMO_PREFIX) + "==")
