"""Vocabulary files: one right spelling a line, optionally `Right: wrong, wrong`, with `#` comments."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from recado_core.errors import Refusal
from recado_core.i18n import _

MAX_BYTES = 200_000
MAX_SPELLING = 100

_COMMENT = re.compile(r"(?:^|\s)#.*")
_PACK_NAME = re.compile(r"^[ \t]*#[ \t]*(?:pack|pacote)[ \t]*:(.+)", re.IGNORECASE | re.MULTILINE)
# A tab is what two spreadsheet columns paste as. The colon of a time or a link belongs to the spelling.
_AFTER_RIGHT = re.compile(r"\t|：|(?<!\d):(?!//)|:(?![\d/])")
_BETWEEN_WRONG = re.compile(r"[;\t，、]|(?<!\d),|,(?!\d)")
_BULLET = re.compile(r"^[-*•]\s")
_INVISIBLE = re.compile(r"[\u200b\u200e\u200f\ufeff\x1a]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class VocabularyEntry:
    right: str
    wrong: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.right}: {', '.join(self.wrong)}" if self.wrong else self.right


def decode(data: bytes) -> str:
    _check_size(len(data))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(_("This file is not UTF-8 text. Save it as plain text, with the encoding UTF-8.")) from None


def parse(text: str) -> list[VocabularyEntry]:
    _check_size(len(text))
    return [entry for number, line in enumerate(text.splitlines(), 1) if (entry := parse_line(line, number))]


def parse_line(line: str, number: int = 1) -> VocabularyEntry | None:
    line = unicodedata.normalize("NFC", _INVISIBLE.sub("", line))
    if _CONTROL.search(line):
        raise Refusal(
            _("Line {number} is not text. Save the file as plain text, with the encoding UTF-8.").format(number=number)
        )
    line = _BULLET.sub("", _COMMENT.sub("", line).strip())
    first, *rest = _AFTER_RIGHT.split(line, maxsplit=1)
    right = _tidy(first)
    wrong = tuple(filter(None, map(_tidy, _BETWEEN_WRONG.split(rest[0])))) if rest else ()
    if wrong and not right:
        raise Refusal(
            _("Line {number} lacks the right spelling. Write it as `Right: wrong, wrong`.").format(number=number)
        )
    if any(len(spelling) > MAX_SPELLING for spelling in (right, *wrong)):
        raise Refusal(
            _("Line {number} has a spelling of over {limit} characters. Put each word or name on its own line.").format(
                number=number, limit=MAX_SPELLING
            )
        )
    return VocabularyEntry(right, wrong) if right else None


def pack_name_in(text: str) -> str:
    match = _PACK_NAME.search(_INVISIBLE.sub("", "\n".join(text.splitlines())))
    return match[1].strip() if match else ""


def key_of(spelling: str) -> str:
    """The key that spellings of the same word share."""
    return " ".join(unicodedata.normalize("NFC", spelling).casefold().split())


def distinct(spellings: Iterable[str]) -> list[str]:
    """The first of each word, in order."""
    firsts: dict[str, str] = {}
    for spelling in spellings:
        firsts.setdefault(key_of(spelling), spelling)
    return list(firsts.values())


def _tidy(spelling: str) -> str:
    """Strip the quotes and separators that a spreadsheet leaves. Punctuation alone is no word."""
    tidied = " ".join(spelling.split()).strip('"“”,; ')
    return tidied if any(map(str.isalnum, tidied)) else ""


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(
            _("A word list may hold {limit} kB at most. Keep the words that matter most.").format(
                limit=MAX_BYTES // 1000
            )
        )
