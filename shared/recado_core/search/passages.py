"""The text that was read out of documents and photos: its pages, its search terms, and the passages that match."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from recado_core.search.query import Clause
from recado_core.search.terms import LINK_TERM, index_terms
from recado_core.text.characters import storable
from recado_core.text.folding import fold

PASSAGE_LENGTH = 400
_LINE_LENGTH = 160
PAGE_BREAK = "\f"
_MOST_BYTES_OF_TERMS = 700_000  # with the caption's they must fit in a megabyte
_MOST_MATCHES = 2000  # of one clause in one text
_NOT_SPACE = re.compile(r"\S")
_WRAPPED = re.compile(rf".{{1,{_LINE_LENGTH}}}(?=\s|$)|.{{{_LINE_LENGTH}}}")


@dataclass(slots=True)
class Passage:
    """A stretch of what a machine read in a file."""

    page: int
    text: str


def joined_pages(pages: Iterable[str]) -> str:
    """Return pages as the one text that is stored."""
    return PAGE_BREAK.join("\n".join(storable(page).splitlines()).strip() for page in pages)


def pages_of(text: str) -> list[str]:
    return text.split(PAGE_BREAK)


def document_terms(text: str) -> str:
    """Return a file's terms as a `tsvector` literal. Words come first, so a text with too many loses only phrases."""
    terms, seen, size = [], set(), 0
    for term in dict.fromkeys(index_terms(text).split()):
        word = term.partition(":")[0]
        size += 2 if word in seen else len(word.encode()) + 5
        seen.add(word)
        if size > _MOST_BYTES_OF_TERMS:
            break
        if not word.startswith("@") and word != LINK_TERM:  # those say what the message itself does
            terms.append(term)
    return " ".join(terms)


def best_passages(text: str, clauses: Sequence[Clause], limit: int = 1) -> list[Passage]:
    """Return the passages that match most of these clauses, the rarer ones counting for more, best first."""
    lines = _lines_of(text)
    folded = "\n".join(fold(line).replace("\n", " ") for _, line in lines)
    weights: dict[int, dict[Clause, float]] = defaultdict(dict)  # by line
    for clause in clauses:
        matches = list(islice(re.finditer(clause.pattern, folded), _MOST_MATCHES))
        # A phone number is found by its ending too, but 600 should not point to 1600 where the text has both.
        starts = [it.start() for it in matches if not _is_inside_a_number(it)] or [it.start() for it in matches]
        number = 0
        for previous, start in zip([0, *starts], starts, strict=False):
            number += folded.count("\n", previous, start)
            weights[number][clause] = math.log(1 + len(lines) / len(starts))

    def score(window: range) -> float:
        return sum({clause: weight for line in window for clause, weight in weights.get(line, {}).items()}.values())

    chosen: list[range] = []
    for window in sorted((_window(lines, start) for start in sorted(weights)), key=score, reverse=True):
        if len(chosen) < limit and all(window.stop <= it.start or it.stop <= window.start for it in chosen):
            chosen.append(window)
    return [_passage(lines, _with_lead_in(lines, window)) for window in chosen]


def passage_at(text: str, offset: int) -> Passage:
    """Return the passage that starts at the first word from this offset on. The text must hold one."""
    offset = word.start() if (word := _NOT_SPACE.search(text, offset)) else 0
    lines = _lines_of(text[offset : offset + 2 * PASSAGE_LENGTH])
    return Passage(page_at(text, offset), _passage(lines, _window(lines, 0)).text)


def page_at(text: str, offset: int) -> int:
    return text.count(PAGE_BREAK, 0, offset) + 1


def page_span(text: str, page: int) -> tuple[int, int]:
    """Return the offsets at which a page, counted from 1, starts and ends."""
    pages = pages_of(text)
    start = sum(len(earlier) + 1 for earlier in pages[: page - 1])
    return start, start + len(pages[page - 1])


def _is_inside_a_number(match: re.Match[str]) -> bool:
    return any(match.string[edge - 1 : edge + 1].isdigit() for edge in match.span() if 0 < edge < len(match.string))


def _lines_of(text: str) -> list[tuple[int, str]]:
    """Return the lines with their page numbers, long ones wrapped."""
    return [
        (number, piece)
        for number, page in enumerate(pages_of(text), 1)
        for line in filter(str.strip, page.split("\n"))
        for piece in ([line] if len(line) <= _LINE_LENGTH else _WRAPPED.findall(line))
    ]


def _window(lines: Sequence[tuple[int, str]], start: int) -> range:
    end, length = start, 0
    while end < len(lines) and lines[end][0] == lines[start][0]:
        length += len(lines[end][1]) + 1
        if length > PASSAGE_LENGTH:
            break
        end += 1
    return range(start, end)


def _with_lead_in(lines: Sequence[tuple[int, str]], window: range) -> range:
    """Add the lines before it that may say what it is about: one, or a few short ones."""
    start, length = window.start, 0
    while (
        start
        and lines[start - 1][0] == lines[start][0]
        and (length := length + len(lines[start - 1][1])) <= _LINE_LENGTH
    ):
        start -= 1
    return range(start, window.stop)


def _passage(lines: Sequence[tuple[int, str]], window: range) -> Passage:
    return Passage(lines[window.start][0], "\n".join(lines[number][1].strip() for number in window))
