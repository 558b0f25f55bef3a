"""Fitting an answer into its size budget, with a way on for whatever is left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from recado_core.i18n import _
from recado_core.people.names import ChatRef
from recado_core.render.labels import ON_REQUEST, SPEECH
from recado_core.render.lines import Line, format_line
from recado_core.search.query import Query
from recado_core.text.formatting import local_time, weekday_of
from recado_mcp.cursors import write_cursor
from recado_mcp.definition import Answer, Call

BUDGET = 18_000  # characters of lines; with notes and headings an answer stays under 20,000
LONGEST_TEXT = 4000  # of one message in a list: about five minutes of speech
LONGEST_HIT = 500
MAX_LIMIT = 200
_ALBUM_SPAN = timedelta(minutes=15)  # an item that comes later has a line, and so a time, of its own

Source = Literal["text", "transcript", "document"]
SOURCES: tuple[Source, ...] = ("text", "transcript", "document")


def _within_range(limit: int) -> int:
    if limit < 1:
        raise ValueError(_("it must be from 1 to {most}").format(most=MAX_LIMIT))
    return min(limit, MAX_LIMIT)


Limit = Annotated[
    int,
    AfterValidator(_within_range),
    Field(description=f"How many at most, from 1 to {MAX_LIMIT}.", json_schema_extra={"minimum": 1}),
]
Cursor = Annotated[str, Field(description="From the end of the previous answer, to go on from there.")]


@dataclass(kw_only=True)
class Read(Answer):
    notes: list[str]  # what may be missing, and why
    cursor: str | None = None  # for the next page


@dataclass(kw_only=True)
class Messages(Read):
    messages: list[Line]
    chat: ChatRef | None = None
    newer_cursor: str | None = None  # with `around`, `cursor` leads to older messages and this to newer ones
    content: str | None = None  # when going on through one long text: this part of it
    continuations: dict[int, str] = field(default_factory=dict)  # for each message that was cut, a cursor to its rest


class PageBuilder:
    """The lines of one answer. It shortens long messages, and takes no more than the budget holds."""

    def __init__(
        self,
        call: Call,
        *,
        with_chat: bool = False,
        longest: int = LONGEST_TEXT,
        query: Query | None = None,
        starts: Mapping[int, int] | None = None,
    ):
        """A long text is cut around the `query`'s match, or from the offset in `starts` under its number."""
        self._call, self._with_chat, self._longest, self._query = call, with_chat, longest, query
        self._starts = starts or {}
        self._room = BUDGET
        self.lines: list[Line] = []
        self.texts: dict[int, str] = {}
        self.continuations: dict[int, str] = {}

    def fill(self, lines: Iterable[Line]) -> None:
        """Give the most wanted first."""
        for line in lines:
            if not self.add(line):
                break

    def add(self, line: Line, overhead: int = 0) -> bool:
        """The first always fits."""
        rests = [self._shorten(line, source) for source in SOURCES[:2] if len(getattr(line, source)) > self._longest]
        text = line_for_agent(self._call, line, self._with_chat)
        for cursor in rests:
            text += f" [{next_page_hint(self._call, _('cut; the rest'), 'read_messages', cursor)}]"
        self._room -= len(text) + 1 + overhead
        if self._room < 0 and self.lines:
            return False
        self.lines.append(line)
        self.texts[line.number] = text
        if rests:
            self.continuations[line.number] = rests[0]
        return True

    def in_order(self) -> list[Line]:
        return sorted(self.lines, key=lambda line: (line.at, line.number))

    def folded(self, lines: Iterable[Line]) -> list[str]:
        """Return the texts of these lines of the page, with each album as one."""
        runs: list[list[Line]] = []
        albums: dict[str, list[Line]] = {}
        for line in lines:
            may_fold = line.number not in self.continuations and self._call.offers("around")
            run = albums.get(line.album) if line.album and may_fold else None
            if run and line.at - run[0].at <= _ALBUM_SPAN:
                run.insert(0 if line.kind == "album" else len(run), line)
                continue
            runs.append([line])
            if line.album and may_fold:
                albums[line.album] = runs[-1]
        return [
            line_for_agent(self._call, first, self._with_chat, items) if items else self.texts[first.number]
            for first, *items in runs
        ]

    def media_notes(self) -> list[str]:
        return media_notes(self._call, self.lines)

    def _shorten(self, line: Line, source: Source) -> str:
        whole: str = getattr(line, source)
        start = max(self._query.first_match(whole) - self._longest // 3, 0) if self._query else 0
        start = start or min(self._starts.get(line.number, 0), len(whole) - self._longest // 2)
        end = cut_between_words(whole, start, start + self._longest)
        setattr(line, source, "…" * bool(start) + whole[start:end].rstrip() + "…" * (end < len(whole)))
        return part_cursor(line.number, source, 0 if start else end)


def media_notes(call: Call, lines: Iterable[Line]) -> list[str]:
    waits = any(line.media_status in ON_REQUEST and line.kind in SPEECH for line in lines)
    if not (waits and call.offers("get_media")):
        return []
    return [_("Audio that was not transcribed by itself is transcribed when you call get_media with its number.")]


def line_for_agent(call: Call, line: Line, with_chat: bool, album: Sequence[Line] = ()) -> str:
    """Format a line with its number and weekday, as people write "on Tuesday". whatsapp-reader's have neither."""
    if not call.offers("around"):
        return format_line(line, call.zone, with_chat=with_chat, with_number=False)
    return f"{format_line(line, call.zone, with_chat=with_chat, album=album)} [{weekday_of(line.at, call.zone)}]"


def cut_between_words(text: str, start: int, end: int) -> int:
    """At `end`, or shortly before it."""
    return end if end >= len(text) else text.rfind(" ", max(start, end - 100), end) + 1 or end


def part_cursor(number: int, source: Source, offset: int) -> str:
    return write_cursor("part", number, SOURCES.index(source), offset)


def next_page_hint(call: Call, what: str, tool: str, cursor: str) -> str:
    argument = "cursor" if call.offers("cursor") else call.name_of("before")
    return f"{what}: {call.name_of(tool)} {argument}={cursor}"


def heading(call: Call, subject: str) -> str:
    now = datetime.now(UTC)
    clock = _("now {weekday} {time}").format(weekday=weekday_of(now, call.zone), time=local_time(now, call.zone))
    return f"{subject} · {call.zone.key} · {clock}"


def assemble(head: str, notes: Sequence[str], *body: str) -> str:
    """A name holds no colon and a message never starts a line, so neither can pass for a note."""
    return "\n".join(filter(None, [head, *(_("Note: {note}").format(note=note) for note in notes), *body]))
