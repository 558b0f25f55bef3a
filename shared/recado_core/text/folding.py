"""Folding text for matching: without case, accents or typographic variants."""

import re

from recado_core.text.characters import UNSEARCHED, normalize

_ACCENTS = re.compile(r"[\u0300-\u036f]")


def fold(text: str) -> str:
    """Return the text without case, accents or typographic variants."""
    if text.isascii():
        return text.lower()
    folded = _ACCENTS.sub("", normalize("NFKD", text)).casefold()
    return folded if folded.isascii() else normalize("NFC", UNSEARCHED.sub("", folded))
