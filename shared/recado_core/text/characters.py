"""Characters that need care: invisible ones, those that cannot be stored, and runs of combining marks."""

import unicodedata
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time. Unicode's stream-safe format (UAX 15) allows 30 in a row.
_TOO_MANY_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")

# The invisible characters that each use cares for. They differ on purpose.
# Dropped from lines, since they can hide or reorder text. Emoji and some scripts need the joiners and the selector.
HIDING = regex.compile(r"[[\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}]--[\t\u200c\u200d\ufe0f]]", regex.V1)
# Ignored in matching, with keycaps and the vowel marks of Arabic and Hebrew.
UNSEARCHED = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u20e3\u064b-\u065f\u0591-\u05c7]")
# Spelled out in a text that the owner approves: all that does not show.
UNSEEN = regex.compile(
    r"""
    (?: \p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]? (?: \u200d (?=\p{Extended_Pictographic}) )?
      | [0-9\#*] \ufe0f \u20e3
    ) (*SKIP)(*FAIL)  # emoji are built with joiners and selectors, and those do show
    | (?!\n) [\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]
    """,
    regex.VERBOSE,
)
# Spelled out on a terminal, which they could drive.
TERMINAL_CONTROLS = regex.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\p{Cs}]")
# What editors and pasting leave in a word list, and what no word list holds.
EDITOR_MARKS = regex.compile(r"[\u200b\u200e\u200f\ufeff\x1a]")
BINARY = regex.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\p{Cs}]")
# What phones put around names and numbers, and before WhatsApp's own words in an export.
LEADING_MARKS = "\u200e\u200f"
DIRECTION_MARKS = LEADING_MARKS + "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
_FORMATTING = regex.compile(r"\p{Cf}")


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalise Unicode in linear time, by dropping the combining marks past the thirtieth in a row."""
    return unicodedata.normalize(form, _TOO_MANY_MARKS.sub(r"\1", text) if len(text) > 30 else text)


def storable(text: str) -> str:
    """Drop NULs and replace lone surrogates, which neither Postgres nor WhatsApp can carry."""
    return text.replace("\0", "").encode(errors="replace").decode()


def without_formatting(text: str) -> str:
    """Return a pasted number with plain digits, and without the direction marks that a phone wraps it in."""
    return _FORMATTING.sub("", normalize("NFKC", text)).strip()
