"""How text becomes the terms of the search index. Words are stored as written; a query brings their other forms."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import add

from recado_core.text.folding import fold
from recado_core.text.words import PHONE_DIGITS, THOUSANDS_SEPARATOR, digits_of, split_folded

PREFIX = ":*"  # after a word of a query: any word that starts so
LINK_TERM = "_link"  # of a text that holds a link

_SMALL_WORD = 3  # letters
# Postgres keeps no more positions than these. A text with more is marked, and its phrases are found by pairs of words.
_LAST_POSITION, _POSITIONS_OF_A_WORD = 16_383, 255
_MOST_BYTES_OF_PAIRS = 400_000  # over three hours of speech
_MOST_BYTES = 700_000  # Postgres refuses a megabyte of terms and positions; only a made-up text has so many
_LONG_TEXT = "_"
_POSITIONS = [f":{position}" for position in range(1, 201)]

_DIGIT = re.compile(r"[0-9]")
_MENTION = re.compile(r"@(?<!\w@)[0-9]{10,}")  # its digits may be a hidden person's
# A term of its own, which only a search for a visible person, or for that `@name`, asks for.
_MENTION_TERM = re.compile(r"(?<!\w)@(?:[0-9]{6,20}|[a-z]{1,64})")
_EMAIL_DOMAIN = re.compile(r"(?<=\w)@[\w.-]+")
_LINK = re.compile(r"https?://\S|\bwww\.\w|\w\.(?:(?:com|net|org|br)\b|[a-z]{2,3}/)")
_LINK_PUNCTUATION = re.compile(r"[.:][\w/]")  # far quicker to rule out
_LONG_NUMBER = re.compile(rf"[0-9](?:[ ()./-]{{0,2}}[0-9]){{{PHONE_DIGITS - 1},19}}")


def index_terms(text: str) -> str:
    """Return a text's terms as a `tsvector` literal."""
    folded = fold(text)
    extras: list[str] = _MENTION_TERM.findall(folded) if "@" in folded else []
    if _LINK_PUNCTUATION.search(folded) and _LINK.search(_EMAIL_DOMAIN.sub("", folded)):
        extras.append(LINK_TERM)
    if _DIGIT.search(folded):
        folded = _MENTION.sub(" ", folded)
        # So a phone number is found however it is punctuated, and without its country or area code.
        for digits in map(digits_of, _LONG_NUMBER.findall(folded)):
            extras += {digits, *(digits[-length:] for length in range(PHONE_DIGITS, 12))}
        folded = THOUSANDS_SEPARATOR.sub("", folded)
    words = split_folded(folded)
    positions = _POSITIONS
    if len(words) > len(positions):
        positions = [f":{min(position, _LAST_POSITION)}" for position in range(1, len(words) + 1)]
        if len(words) > _LAST_POSITION or max(Counter(words).values()) > _POSITIONS_OF_A_WORD:
            pairs = " ".join(dict.fromkeys(_pairs(words))).encode()[:_MOST_BYTES_OF_PAIRS]
            extras += (_LONG_TEXT, pairs.decode(errors="ignore"))
        if len(words) > _LAST_POSITION:  # past it, a word that comes again adds nothing
            extras += dict.fromkeys(_short_pairs(words))
            words = [*words[: _LAST_POSITION - 1], *dict.fromkeys(words[_LAST_POSITION - 1 :])]
    terms = " ".join([*map(add, words, positions), *_short_pairs(words[:_LAST_POSITION]), *dict.fromkeys(extras)])
    if len(terms) > _MOST_BYTES // 4 and len(encoded := terms.encode()) > _MOST_BYTES:
        return encoded[:_MOST_BYTES].rpartition(b" ")[0].decode()
    return terms


def phrase_query(words: Sequence[str]) -> str:
    """Return the `tsquery` for these words in a row."""
    if len(words) == 1:
        return words[0]
    if words[-1].endswith(PREFIX):
        return "<->".join(words)
    return "&".join(["<->".join(words), *_short_pairs(words)]) + "|" + "&".join([_LONG_TEXT, *_pairs(words)])


def _short_pairs(words: Sequence[str]) -> list[str]:
    """Join small or repeated neighbours into terms, or a phrase of them would visit much of the archive."""
    return [
        f"{first}_{second}"
        for first, second in pairwise(words)
        if (len(first) <= _SMALL_WORD >= len(second) or first == second) and first.isascii() and second.isascii()
    ]


def _pairs(words: Sequence[str]) -> Iterator[str]:
    return map("_".join, pairwise(words))
