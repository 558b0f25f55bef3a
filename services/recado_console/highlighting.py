"""Finds the words of a search in a message's text, for a page to mark."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import regex

from recado_core.search.query import MAX_QUERY
from recado_core.search.word_forms import forms_of
from recado_core.text.words import words_of

EXCERPT_LENGTH = 400
_WORD = regex.compile(r"[\p{L}\p{M}]{1,64}|\d{1,64}(?:[.,]\d{3}(?!\d)){0,4}|\p{Extended_Pictographic}")


@dataclass(frozen=True)
class Highlighter:
    words: frozenset[str]  # folded

    @classmethod
    def of(cls, typed: Iterable[str]) -> Self:
        words = (word for text in typed for word in words_of(text[:MAX_QUERY].replace(" OR ", " ")))
        return cls(frozenset(form for word in words for form in forms_of(word)))

    def split(self, text: str) -> list[tuple[str, str]]:
        """Cut a text into pairs: a run with no match, then the matching word that follows it."""
        pairs, end = [], 0
        for start, stop in self._spans(text):
            pairs.append((text[end:start], text[start:stop]))
            end = stop
        return [*pairs, (text[end:], "")]

    def excerpt(self, text: str) -> str:
        """Return the part of a long text that is around its first match."""
        first, _end = next(iter(self._spans(text)), (0, 0))
        start = max(min(first - EXCERPT_LENGTH // 4, len(text) - EXCERPT_LENGTH), 0)
        end = start + EXCERPT_LENGTH
        return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")

    def _spans(self, text: str) -> Iterable[tuple[int, int]]:
        matches = _WORD.finditer(text if self.words else "")
        return (match.span() for match in matches if not self.words.isdisjoint(words_of(match[0])))
