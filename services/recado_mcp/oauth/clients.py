"""OAuth clients, of which nothing is stored, so that no stranger can fill a table by registering.

A client's id is either the URL of its metadata on a named host, or its own registration under our signature.
"""

import base64
import hmac
import re
import secrets
import time
from collections import OrderedDict
from contextlib import suppress

import anyio
import httpx2
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl, BaseModel, Field, ValidationError

from recado_core.api.oauth import KNOWN_HOSTS
from recado_core.http.headers import LOOPBACK_HOSTS

_MAX_ID_LENGTH = 2000
_MAX_DOCUMENT_BYTES, _FETCH_SECONDS, _FETCHES_AT_ONCE = 10 << 10, 5, 4
_CACHED_DOCUMENTS, _CACHE_SECONDS, _FAILURE_CACHE_SECONDS = 64, 300, 10
# Other paths on those hosts can hold what their users wrote.
_METADATA_URL = re.compile(
    rf"https://(?:{'|'.join(map(re.escape, KNOWN_HOSTS))})/oauth(?:/[\w-][\w.-]{{0,99}}){{1,4}}", re.ASCII
)


class OAuthClient(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """Accept any scope: it is the owner who chooses what a grant may do."""
        return (requested_scope or "").split()

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """Match exactly, but for the port of a loopback address, which a program picks as it starts."""
        if redirect_uri and _is_loopback(redirect_uri):
            for known in self.redirect_uris or ():
                if _without_port(known) == _without_port(redirect_uri):
                    return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class _Metadata(BaseModel):
    """All that we use of a registration or of a metadata document."""

    client_id: str
    client_name: str = ""
    redirect_uris: list[AnyUrl] = Field([], max_length=10)
    token_endpoint_auth_method: str = "none"


class ClientDirectory:
    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._documents: OrderedDict[str, tuple[float, _Metadata]] = OrderedDict()  # with when each is stale
        self._fetches = anyio.Semaphore(_FETCHES_AT_ONCE)

    def register(self, client: OAuthClientInformationFull) -> None:
        """Give the client an id that holds its registration, and a secret that follows from the id."""
        uris = client.redirect_uris or []
        if len(uris) > 10 or not all(map(_is_safe_redirect, uris)):
            raise RegistrationError(
                "invalid_redirect_uri", "Give up to 10 https or loopback addresses, with no fragment."
            )
        registration = _Metadata(
            client_id=secrets.token_urlsafe(6),
            client_name=(client.client_name or "")[:80],
            redirect_uris=uris,
            token_endpoint_auth_method=client.token_endpoint_auth_method or "none",
        )
        packed = (
            base64.urlsafe_b64encode(registration.model_dump_json(exclude_defaults=True).encode()).decode().rstrip("=")
        )
        client.client_id = f"{packed}.{self._sign('id', packed)}"
        if len(client.client_id) > _MAX_ID_LENGTH:
            raise RegistrationError("invalid_redirect_uri", "The redirect addresses are too long.")
        client.client_secret = client.client_secret and self._sign("secret", packed)

    async def find(self, client_id: str) -> OAuthClient | None:
        if _METADATA_URL.fullmatch(client_id):
            document = await self._document(client_id)
            uris = list(filter(_is_safe_redirect, document.redirect_uris))
            # ChatGPT prefers a signed assertion, and falls back on PKCE alone.
            return OAuthClient(
                client_id=client_id,
                client_name=document.client_name[:80],
                redirect_uris=uris,
                token_endpoint_auth_method="none",
            )
        packed, _, signature = client_id.partition(".")
        if not (client_id.isascii() and hmac.compare_digest(signature, self._sign("id", packed))):
            return None
        registration = _Metadata.model_validate_json(base64.urlsafe_b64decode(packed + "=="))
        secret = None if registration.token_endpoint_auth_method == "none" else self._sign("secret", packed)
        return OAuthClient(**vars(registration) | {"client_id": client_id, "client_secret": secret})

    async def _document(self, url: str) -> _Metadata:
        """Fetch a client's metadata, or keep the last. With none it has no redirect address, but can still refresh."""
        stale_at, document = self._documents.get(url, (0.0, _Metadata(client_id=url)))
        if time.monotonic() > stale_at:
            fetched = None
            with anyio.move_on_after(_FETCH_SECONDS), suppress(httpx2.HTTPError, ValidationError):
                async with self._fetches:
                    fetched = _Metadata.model_validate_json(await fetch_document(url))
            is_good = fetched is not None and fetched.client_id == url
            document = fetched if fetched and is_good else document
            self._documents[url] = (
                time.monotonic() + (_CACHE_SECONDS if is_good else _FAILURE_CACHE_SECONDS),
                document,
            )
            if len(self._documents) > _CACHED_DOCUMENTS:
                self._documents.popitem(last=False)
        return document

    def _sign(self, purpose: str, packed: str) -> str:
        return hmac.new(self._key, f"{purpose} {packed}".encode(), "sha256").hexdigest()[:32]


async def fetch_document(url: str) -> bytes:
    """Return a small document's body, or nothing. Redirects are not followed."""
    body = b""
    async with (
        httpx2.AsyncClient() as http,
        http.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
    ):
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > _MAX_DOCUMENT_BYTES:
                return b""
    return body if response.is_success else b""


def _is_safe_redirect(uri: AnyUrl) -> bool:
    is_private = uri.scheme == "https" or (uri.scheme == "http" and _is_loopback(uri))
    return is_private and uri.fragment is None and not (uri.username or uri.password)


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment


def _is_loopback(uri: AnyUrl) -> bool:
    return (uri.host or "").strip("[]") in LOOPBACK_HOSTS
