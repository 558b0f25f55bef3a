"""Reading a request's host, origin and bearer token.

Without a check of the host, a web page could reach a service through a name of its own that points here.
"""

from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from recado_core.config.settings import Settings

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class HostCheck:
    """The host names that a service answers to."""

    def __init__(self, settings: Settings, service: Literal["mcp", "console"]) -> None:
        public_url = settings.public_mcp_url if service == "mcp" else settings.public_console_url
        urls = (public_url, settings.inner_url(service), f"//{settings.host}")
        self._hosts = {*LOOPBACK_HOSTS, settings.host.lower(), *map(_host_in, urls)} - {""}
        self._public_address = urlsplit(public_url).netloc

    def allows_host(self, headers: Mapping[str, str]) -> bool:
        return _host_in(f"//{headers.get('host', '')}") in self._hosts

    def allows_origin(self, headers: Mapping[str, str], *, any_port: bool) -> bool:
        """Whether the page that sent the request, if any, is ours. Cookies ignore ports, so they need the same one."""
        if not (origin := headers.get("origin")):
            return True
        if any_port:
            return _host_in(origin) in self._hosts
        # A reverse proxy may rewrite the Host header, but never the origin.
        return origin.partition("://")[2] in (headers.get("host"), self._public_address)


def bearer_token(headers: Mapping[str, str]) -> str:
    """The token of an `Authorization: Bearer` header, or an empty string."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
