"""What the kinds of content have in common."""

from typing import Any, NamedTuple

from recado_core.events import Attachment, Kind, MediaType
from recado_gateway.convert.envelope import Detail, seconds_of

_DIGEST_BYTES = 32
_LARGEST_AMOUNT = 1e18


class Content(NamedTuple):
    kind: Kind
    text: str = ""
    detail: Detail | None = None
    attachment: Attachment | None = None
    about: str = ""  # the id of a message that this one concerns


def lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def price(currency: str, amount: Any, units: Any = 1000) -> str:
    """Format an amount that is counted in `units` to the whole. Empty for zero, and for what is no number."""
    try:
        value = float(amount) / float(units)
    except (TypeError, ValueError, ArithmeticError):
        return ""
    return " ".join((currency, f"{value:.2f}")).strip() if 0 < abs(value) < _LARGEST_AMOUNT else ""


def notice(name: str, text: str = "", about: str = "") -> Content:
    return Content("notice", text, {"notice": name}, about=about)


def on_the_phone(type_name: str, text: str = "") -> Content:
    """Stand in for content that WhatsApp does not give to linked devices."""
    return Content("unknown", text, {"type": type_name, "phone_only": 1})


def attachment_of(media: Any, media_type: MediaType) -> Attachment:
    """Describe a media message's file. A key or hash of the wrong length is left out, so the message still shows."""
    return Attachment(
        media_type=media_type,
        mime=media.mimetype,
        file_name=(media.fileName or media.title) if media_type == "document" else "",
        seconds=seconds_of(media.seconds) or None if media_type in ("audio", "video") else None,
        size=media.fileLength if 0 < media.fileLength < 2**63 else None,
        sha256=digest(media.fileSHA256),
        enc_sha256=digest(media.fileEncSHA256),
        media_key=digest(media.mediaKey),
        direct_path=media.directPath or _path_in(media.URL),
    )


def digest(value: bytes) -> bytes | None:
    return value if len(value) == _DIGEST_BYTES else None


def _path_in(url: str) -> str:
    """Return a URL's path, and never its host, which the sender chooses."""
    _, slash, path = url.removeprefix("https://").partition("/")
    return slash + path
