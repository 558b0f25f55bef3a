"""A search as someone typed it, and as Postgres takes it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Self

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.search.terms import phrase_query
from recado_core.search.word_forms import inflections
from recado_core.text.folding import fold
from recado_core.text.words import PHONE_DIGITS, digits_of, words_of

MAX_QUERY = 500
MAX_PARTS = 32

_QUOTES = '"“”„«»'
_PHONE = r"(?:\+\d{1,3} ?)?(?:\(\d+\)|\b\d{2,3}) ?(?:9 )?\d{3,5}[ .-]?\d{4}\b(?!\S)"
_CURRENCY = r"(?:(?i:r|us)\$ ?(?=\d))?"  # the message may say `reais`, or nothing
_PART = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]+)[{_QUOTES}]|{_CURRENCY}({_PHONE}|[^\s{_QUOTES}]+)")
_ONLY_A_NUMBER = re.compile(r"[+(]?[0-9][0-9 ()./-]*")
_NO_CENTS = re.compile(r"(?<=\d)[.,]00$")
_LINK_START = re.compile(r"^(https?://)?(www\.)?(?=\S)", re.IGNORECASE)
_LONGEST_PHRASE = 64
_ANY_ENDING = ":*"


@dataclass(frozen=True)
class Part:
    """What must be in a message: any one of some runs of words."""

    runs: tuple[tuple[str, ...], ...]
    word: str = ""  # if it is a single word out of quotes, which may have been misspelt

    @classmethod
    def any_of(cls, words: Iterable[str], word: str = "") -> Self:
        return cls(tuple((form,) for form in words), word)

    @property
    def tsquery(self) -> str:
        return "(" + "|".join(map(phrase_query, self.runs)) + ")"


@dataclass(frozen=True)
class Query:
    parts: tuple[Part, ...]

    @classmethod
    def parse(cls, typed: str) -> Self:
        if len(typed) > MAX_QUERY:
            raise Refusal(_("A search can have {count} characters at most. Use fewer words.").format(count=MAX_QUERY))
        parts = tuple(dict.fromkeys(_parts_in(typed)))
        if not parts:
            raise Refusal(_("There is nothing to search for. Give a word, a number or an emoji."))
        if len(parts) > MAX_PARTS:
            raise Refusal(_("A search can have {count} words at most. Use fewer words.").format(count=MAX_PARTS))
        return cls(parts)

    @property
    def tsquery(self) -> str:
        return "&".join(part.tsquery for part in self.parts)

    def respelled(self, spellings: Mapping[str, list[str]]) -> Self:
        """With each of these words as any of its spellings, or as the start of a longer one."""

        def widened(word: str) -> Part:
            return Part.any_of([*chain.from_iterable(map(inflections, spellings[word])), word + _ANY_ENDING])

        return type(self)(tuple(widened(part.word) if part.word in spellings else part for part in self.parts))

    def first_match(self, text: str) -> int:
        """About where in a text the most telling part stands."""
        folded = fold(text)
        for part in sorted(self.parts, key=lambda part: -len("".join(part.runs[0]))):
            runs = "|".join(r"\W*".join(map(_pattern_of, run)) for run in part.runs)
            if match := re.search(rf"(?<![a-z])(?:{runs})(?![a-z])", folded):
                return match.start() * len(text) // len(folded)
        return 0


def _parts_in(typed: str) -> list[Part]:
    """`OR` between two makes one of them."""
    pieces = _PART.findall(typed)
    parts: list[Part] = []
    is_alternative = False
    for position, (quoted, bare) in enumerate(pieces, 1):
        if bare == "OR" and parts and position < len(pieces):
            is_alternative = True
        elif (part := _phrase(quoted) if quoted else _unquoted(bare)).runs[0]:
            parts.append(Part(parts.pop().runs + part.runs) if is_alternative else part)
            is_alternative = False
    return parts


def _pattern_of(word: str) -> str:
    if word.endswith(_ANY_ENDING):
        return re.escape(word.removesuffix(_ANY_ENDING)) + "[a-z]*"
    return "[.,]?".join(word) if word.isdigit() else re.escape(word)


def _phrase(text: str) -> Part:
    runs = [tuple(words_of(text)[:_LONGEST_PHRASE])]
    if _ONLY_A_NUMBER.fullmatch(text) and PHONE_DIGITS <= len(digits := digits_of(text)) <= 20:
        runs.append((digits,))
        if text.startswith("+"):  # the message may lack the country code
            runs += [(digits[-length:],) for length in (10, 11)]
    return Part(tuple(dict.fromkeys(runs)))


def _unquoted(text: str) -> Part:
    """Punctuation inside it, as in a link, a price or `segunda-feira`, keeps its words together."""
    text = _NO_CENTS.sub("", _LINK_START.sub("", text))
    words = words_of(text)
    if len(words) == 1 and words[0].isalpha():
        return Part.any_of(inflections(words[0]), words[0])
    return _phrase(text)
