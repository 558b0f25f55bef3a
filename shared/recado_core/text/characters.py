"""Characters that need care: invisible ones, those that cannot be stored, and runs of combining marks."""

import unicodedata
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time. Unicode's stream-safe format (UAX 15) allows 30 in a row.
_TOO_MANY_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")
_UNSTORABLE = regex.compile(r"[\0\p{Cs}]")


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalise Unicode in linear time, by dropping the combining marks past the thirtieth in a row."""
    return unicodedata.normalize(form, _TOO_MANY_MARKS.sub(r"\1", text) if len(text) > 30 else text)


def storable(text: str) -> str:
    """Drop NULs and lone surrogates, which neither Postgres nor WhatsApp can carry."""
    return _UNSTORABLE.sub("", text)
