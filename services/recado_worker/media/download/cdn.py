"""WhatsApp's content network. The sender chooses the path and states the size, so neither is trusted."""

import base64
import time
from collections.abc import Generator, Iterator
from functools import cached_property
from http import HTTPStatus

import httpx2

from recado_core.config.settings import Settings
from recado_worker.runtime.job import TransientError, WorkerCrashError

HOSTS = ("mmg.whatsapp.net", "mmg-fallback.whatsapp.net")
MAX_BYTES = 200_000_000
SILENCE_SECONDS = 20
LONGEST_SECONDS = 1800
_HEADERS = {"Origin": "https://web.whatsapp.com", "Referer": "https://web.whatsapp.com/", "Accept-Encoding": "identity"}
_GONE = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
_DEMO_PREFIX = "/demo/"


class Expired(Exception):
    """WhatsApp no longer serves this path."""


class Unfetchable(Exception):
    """The path is malformed, or the file is over the limit."""


class Cdn:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def chunks(self, direct_path: str, enc_sha256: bytes | None, media_type: str) -> Generator[bytes]:
        """The encrypted file."""
        if self._settings.backend == "demo":
            yield _demo_file(direct_path)
            return
        if not direct_path.startswith("/"):
            raise Unfetchable
        digest = base64.urlsafe_b64encode(enc_sha256 or b"").decode()
        target = f"{direct_path}{'&' if '?' in direct_path else '?'}hash={digest}&mms-type={media_type}&__wa-mms="
        response = self._open(target)
        try:
            yield from _capped(response)
        except httpx2.TransportError as error:
            raise TransientError(f"the download broke off ({type(error).__name__})") from None
        finally:
            response.close()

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


def _capped(response: httpx2.Response) -> Iterator[bytes]:
    deadline = time.monotonic() + LONGEST_SECONDS
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise Unfetchable
    for chunk in response.iter_raw():
        if response.num_bytes_downloaded > MAX_BYTES:
            raise Unfetchable
        if time.monotonic() > deadline:
            raise TransientError("the download is too slow")
        yield chunk


def _demo_file(direct_path: str) -> bytes:
    """The demo carries its files in the path itself, and never uses the network."""
    if not direct_path.startswith(_DEMO_PREFIX):
        raise Expired
    return base64.urlsafe_b64decode(direct_path.removeprefix(_DEMO_PREFIX) + "==")
