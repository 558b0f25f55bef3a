"""Vocabulary files: one right spelling a line, optionally `Right: wrong, wrong`, with `#` comments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.characters import BINARY, EDITOR_MARKS, normalize
from recado_core.text.decoding import decode_text

MAX_BYTES = 200_000
MAX_SPELLING = 100

_COMMENT = re.compile(r"(?:^|\s)#.*")
_PACK_NAME = re.compile(r"^[ \t]*#[ \t]*(?:pack|pacote)[ \t]*:(.+)", re.IGNORECASE | re.MULTILINE)
# A tab is what two spreadsheet columns paste as. The colon of a time or a link belongs to the spelling.
_AFTER_RIGHT = re.compile(r"\t|：|(?<!\d):(?!//)|:(?![\d/])")
_CSV_DELIMITER = re.compile(r";(?! )|(?<!\d),(?! )|,(?![\d ])")
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_OTHER_SEPARATOR = re.compile(r"[;|→←⇒]|[-=]>|<-|^[^/]*=|\s[-\u2013\u2014/>]\s|\s\(")
_HEADING = re.compile(
    r"(right|corre[ct]+[oa]?|cert[oa]|word|palavra|termo?)s?\W+(wrong|errad[oa]|erro|error)s?\W*", re.I
)
_BETWEEN_WRONG = re.compile(r"[;\t，、]|(?<!\d),|,(?!\d)")
_BULLET = re.compile(r"^[-*•]\s")


@dataclass(frozen=True)
class VocabularyEntry:
    right: str
    wrong: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.wrong:
            return f"{self.right}: {', '.join(self.wrong)}"
        return f'"{self.right}"' if _is_ambiguous(self.right) or _CSV_DELIMITER.search(self.right) else self.right


def decode(data: bytes) -> str:
    _check_size(len(data))
    return decode_text(data)


def check_unambiguous(text: str) -> None:
    """Refuse a line that may be two spellings as well as one. Lists that are stored already are read without this."""
    for number, line in enumerate(text.splitlines(), 1):
        entry = parse_line(line, number)
        if entry and not entry.wrong and not _QUOTED.match(_content(line)) and _is_ambiguous(entry.right):
            sentence = _(
                "Line {number} may be one spelling or several: {line}. Write it as “Right: wrong, wrong”, put each "
                "word on its own line, or put it in quotes if it is one name."
            )
            raise Refusal(sentence.format(number=number, line=entry.right))


def parse(text: str) -> list[VocabularyEntry]:
    _check_size(len(text))
    return [entry for number, line in enumerate(text.splitlines(), 1) if (entry := parse_line(line, number))]


def parse_line(line: str, number: int = 1) -> VocabularyEntry | None:
    if BINARY.search(EDITOR_MARKS.sub("", line)):
        raise Refusal(_("Line {number} is not text. Save the file as plain text.").format(number=number))
    line = _content(line)
    if line.startswith("sep=") or _HEADING.fullmatch(line.lstrip('"')):
        return None
    first, *rest = _split_after_right(line)
    right = _tidy(first)
    wrong = tuple(filter(None, map(_tidy, _BETWEEN_WRONG.split(rest[0])))) if rest else ()
    if wrong and not right:
        raise Refusal(
            _("Line {number} lacks the right spelling. Write it as “Right: wrong, wrong”.").format(number=number)
        )
    if any(len(spelling) > MAX_SPELLING for spelling in (right, *wrong)):
        raise Refusal(
            _("Line {number} has a spelling of over {limit} characters. Put each word or name on its own line.").format(
                number=number, limit=MAX_SPELLING
            )
        )
    return VocabularyEntry(right, wrong) if right else None


def pack_name_in(text: str) -> str:
    match = _PACK_NAME.search(EDITOR_MARKS.sub("", "\n".join(text.splitlines())))
    return match[1].strip() if match else ""


def key_of(spelling: str) -> str:
    """The key that spellings of the same word share."""
    return " ".join(normalize("NFC", spelling).casefold().split())


def distinct(spellings: Iterable[str]) -> list[str]:
    """The first of each word, in order."""
    firsts: dict[str, str] = {}
    for spelling in spellings:
        firsts.setdefault(key_of(spelling), spelling)
    return list(firsts.values())


def _content(line: str) -> str:
    """A line without its comment, its bullet and invisible characters."""
    line = normalize("NFC", EDITOR_MARKS.sub("", line))
    return _BULLET.sub("", _COMMENT.sub("", line).strip())


def _split_after_right(line: str) -> list[str]:
    """Cut after the right spelling: at a colon or a tab, else after a CSV's first cell."""
    if _AFTER_RIGHT.search(line):
        return _AFTER_RIGHT.split(line, maxsplit=1)
    if quoted := _QUOTED.match(line):
        return [quoted[1], line[quoted.end() :]] if line[quoted.end() :].startswith((",", ";")) else [line]
    delimiter = re.search(r";(?! )", line) or _CSV_DELIMITER.search(line)
    return [line[: delimiter.start()], line[delimiter.end() :]] if delimiter else [line]


def _is_ambiguous(spelling: str) -> bool:
    """A comma belongs to a name only between capitalised phrases, as in `Minha Casa, Minha Vida`."""
    parts = spelling.split(", ")
    is_list = len(parts) > 1 and not all(" " in part and not part[0].islower() for part in parts)
    return is_list or bool(_OTHER_SEPARATOR.search(spelling))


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
