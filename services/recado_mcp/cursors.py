"""Cursors: a few whole numbers, and a search's query, as one word.

They grant nothing, since every read goes through the views.
"""

import base64
import re
import zlib
from datetime import UTC, datetime
from typing import Literal

from recado_core.errors import Refusal
from recado_core.i18n import _

Purpose = Literal["chats", "older", "newer", "search", "part", "follow_ups", "since", "changes", "members"]

_LETTERS: dict[Purpose, str] = {
    "chats": "l",
    "older": "o",
    "newer": "n",
    "search": "s",
    "part": "p",
    "follow_ups": "w",
    "since": "t",
    "changes": "u",
    "members": "g",
}
_CURSOR = re.compile(
    r"(?P<body>(?P<numbers>[g-w](?:[0-9a-f]{0,13}x){1,12})(?:z(?P<text>[a-z2-7]+))?)(?P<check>[0-9a-f]{4})"
)
_LAST_SECOND = 253_370_000_000  # the year 9998


def write_cursor(purpose: Purpose, *numbers: int, text: str = "") -> str:
    body = _LETTERS[purpose] + "".join(f"{number:x}x" if number else "x" for number in numbers)
    if text:
        body += "z" + base64.b32encode(text.encode(errors="replace")).decode().rstrip("=").lower()
    return body + _check_digits(body)


def is_cursor(text: str, purpose: Purpose | None = None) -> bool:
    found = _CURSOR.fullmatch(text.strip())
    return found is not None and (purpose is None or found[1][0] == _LETTERS[purpose])


def read_cursor(text: str, purpose: Purpose, count: int) -> list[int]:
    """A model may miscopy one, and must not then get a wrong page."""
    found = _CURSOR.fullmatch(text.strip())
    if not (found and is_cursor(text, purpose) and found["check"] == _check_digits(found["body"])):
        raise not_a_cursor()
    numbers = [int(digits or "0", 16) for digits in found["numbers"][1:-1].split("x")]
    if len(numbers) != count:
        raise not_a_cursor()
    return numbers


def text_in_cursor(cursor: str) -> str:
    """Return the text that a cursor carries, once `read_cursor` has accepted it."""
    found = _CURSOR.fullmatch(cursor.strip())
    encoded = (found and found["text"]) or ""
    try:
        return base64.b32decode(encoded + "=" * (-len(encoded) % 8), casefold=True).decode()
    except ValueError:
        raise not_a_cursor() from None


def not_a_cursor() -> Refusal:
    sentence = _("That cursor is not valid here. Copy it exactly from this tool's answer, or start without one.")
    return Refusal(sentence, code="bad_cursor")


def seconds_of(moment: datetime | None) -> int:
    """Zero stands for none."""
    return max(int(moment.timestamp()), 0) + 1 if moment else 0


def moment_at(seconds: int) -> datetime:
    if seconds > _LAST_SECOND:
        raise not_a_cursor()
    return datetime.fromtimestamp(seconds - 1, UTC)


def _check_digits(body: str) -> str:
    return f"{zlib.crc32(body.encode()) & 0xFFFF:04x}"
