"""Replacing wrong spellings: whole words only, in any letter case, in one pass."""

import re
from collections.abc import Sequence

from recado_core.text.characters import normalize
from recado_core.vocabulary.entries import VocabularyEntry, key_of

# Words, with their hyphens and marks, and each other sign by itself.
_TOKEN = re.compile(r"[\w\u0300-\u036f\u0900-\u0963]+(?:-\w+)*|\S")


class Corrections:
    def __init__(self, entries: Sequence[VocabularyEntry]) -> None:
        """Index the entries. The most important comes first, and wins where two disagree."""
        self._replacements: dict[tuple[str, ...], str | None] = {}
        for entry in entries:
            for wrong in entry.wrong:
                self._replacements.setdefault(_tokens_of(wrong), entry.right)
        # What is right already stays whole, or `Ana Souza: Souza` would make "Ana Ana Souza".
        for entry in entries:
            if entry.wrong:
                self._replacements.setdefault(_tokens_of(entry.right), None)
        self._longest_from: dict[str, int] = {}
        for first, *rest in self._replacements:
            self._longest_from[first] = max(self._longest_from.get(first, 0), 1 + len(rest))

    def apply(self, text: str) -> str:
        if not self._replacements:
            return text
        text = normalize("NFC", text)
        tokens = list(_TOKEN.finditer(text))
        keys = tuple(token[0].casefold() for token in tokens)
        parts, copied_to, place = [], 0, 0
        while place < len(keys):
            length = self._match_at(keys, place)
            if length and (right := self._replacements[keys[place : place + length]]):
                parts += [text[copied_to : tokens[place].start()], right]
                copied_to = tokens[place + length - 1].end()
            place += length or 1
        return "".join(parts) + text[copied_to:]

    def _match_at(self, keys: tuple[str, ...], place: int) -> int:
        """How many tokens the longest known phrase has there."""
        length = min(self._longest_from.get(keys[place], 0), len(keys) - place)
        while length and keys[place : place + length] not in self._replacements:
            length -= 1
        return length


def _tokens_of(spelling: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(key_of(spelling)))
