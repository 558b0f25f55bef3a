"""Which step is missing before a hosted client can reach Recado."""

import socket
from urllib.parse import urlsplit

import httpx2

from recado_core.api.oauth import SERVER_METADATA_PATH
from recado_core.config.settings import Settings
from recado_core.i18n import _

_ANSWER_SECONDS = 8


def public_access_problem(settings: Settings) -> str:
    """Try the public address as a client would. Return the first missing step in a sentence, or an empty string."""
    url, address = settings.public_mcp_url, urlsplit(settings.public_mcp_url)
    if not settings.oauth:
        return _("Hosted apps are turned off. Follow the steps to turn them on.")
    try:
        socket.getaddrinfo(address.hostname, None)
    except OSError:
        sentence = _(
            "The name {host} is not known on the internet. Check that the tunnel is running and signed in, that "
            "Funnel is allowed for it, and that this is its name. A new name can take 10 minutes."
        )
        return sentence.format(host=address.hostname)
    try:
        response = httpx2.get(url + SERVER_METADATA_PATH, timeout=_ANSWER_SECONDS)
        issuer = response.json().get("issuer") if response.is_success else None
    except httpx2.HTTPError:
        sentence = _(
            "Nothing answers securely at {url}. Check that the tunnel is running, and that HTTPS "
            "certificates are turned on for it."
        )
        return sentence.format(url=url)
    except (ValueError, AttributeError):
        issuer = None
    if issuer != url:
        sentence = _(
            "{url} answers, but not as this Recado. Point the tunnel at port {port} alone, and start Recado again."
        )
        return sentence.format(url=url, port=settings.mcp_port)
    if address.scheme == "https" and address.port not in (None, 443):
        return _("The address works, but Claude connects only to port 443. Use an address with no port.")
    return ""
