"""Folding text for matching: without case, accents or typographic variants."""

import re

import regex

from recado_core.text.characters import normalize

_ACCENTS = re.compile(r"[\u0300-\u036f]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u20e3\u064b-\u065f\u0591-\u05c7]")


def fold(text: str) -> str:
    """Return the text without case, accents or typographic variants."""
    if text.isascii():
        return text.lower()
    folded = _ACCENTS.sub("", normalize("NFKD", text)).casefold()
    return folded if folded.isascii() else normalize("NFC", _INVISIBLE.sub("", folded))
