"""Splitting text into words and digits, for matching."""

import re

import regex

from recado_core.text.folding import fold

LONGEST_WORD = 64
PHONE_DIGITS = 8  # the shortest run of digits that is also found without its punctuation
_PLAIN_WORD = re.compile(rf"[a-z]{{1,{LONGEST_WORD}}}|[0-9]{{1,{LONGEST_WORD}}}")
# Where words are not spaced, each character is a term, and a word is a phrase of them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc"
_ANY_WORD = regex.compile(
    rf"""(?V1x) [a-z]{{1,{LONGEST_WORD}}}(?![[\p{{L}}\p{{M}}]--[a-z{_UNSPACED}]]) | \d{{1,{LONGEST_WORD}}}
    | [[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{1,{LONGEST_WORD}}}
    | [[{_UNSPACED}]&&[\p{{L}}\p{{M}}\p{{N}}]] | \p{{Regional_Indicator}}{{2}} | \p{{Extended_Pictographic}}"""
)
THOUSANDS_SEPARATOR = re.compile(r"(?<=[0-9])[.,](?=[0-9]{3}(?![0-9]))")
_NOT_DIGITS = re.compile(r"[^0-9]")


def words_of(text: str) -> list[str]:
    """Split a text into folded words. Letters and digits part, so `302` finds `apto302`; `1.500` is `1500`."""
    return split_folded(THOUSANDS_SEPARATOR.sub("", fold(text)))


def digits_of(text: str) -> str:
    return _NOT_DIGITS.sub("", text)


def split_folded(folded: str) -> list[str]:
    return _PLAIN_WORD.findall(folded) if folded.isascii() else _ANY_WORD.findall(folded)
