"""Showing a text with nothing hidden in it, on a page or a terminal."""

from recado_core.text.characters import UNSEEN, storable


def visible(text: str) -> str:
    """Control, invisible and direction-changing characters are spelled out, as in ⟨U+202E⟩. Line breaks stay."""
    return UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def is_blank(text: str) -> bool:
    return not UNSEEN.sub("", text).strip()


def is_broken(text: str) -> bool:
    return storable(text) != text
