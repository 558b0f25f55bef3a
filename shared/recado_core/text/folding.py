"""Folding text for matching: without case, accents or typographic variants."""

import re
import unicodedata

import regex

_ACCENTS = re.compile(r"[\u0300-\u036f]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u20e3\u064b-\u065f\u0591-\u05c7]")


def fold(text: str) -> str:
    """Without case, accents or typographic variants."""
    if text.isascii():
        return text.lower()
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return folded if folded.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", folded))
