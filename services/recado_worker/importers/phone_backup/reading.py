"""What the readers of Android's and Apple's databases share."""

import base64
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Protocol

from recado_core.events import Alias, Event, Message
from recado_core.identifiers import is_group, is_lid, is_person, is_phone, parse_jid
from recado_worker.importers.rows import UNREADABLE_ROW, ConvertedRow, NotAChat

Related = Mapping[str, list[Any]]  # a message's rows in other tables, by a short name for each
_MAX_RELATED = 4096  # for one message: four times the largest group
_NOTHING: Related = {}
_CLOCK_SLACK = 7 * 86_400


@dataclass
class BackupContents:
    """What a backup holds, counted without converting it."""

    rows: int = 0  # all that will be read, which progress counts
    messages: int = 0
    calls: int = 0
    chats: set[str] = field(default_factory=set)
    times: list[int] = field(default_factory=list)  # among them the first and the last

    def add(self, chat: str | None, count: int, first: float, last: float) -> None:
        if chat and (is_person(chat) or is_group(chat)):
            self.messages += count
            self.chats.add(chat)
            self.times += [int(at) for at in (first, last) if 0 < at < time.time() + _CLOCK_SLACK]


class BackupReader(Protocol):
    source: str  # as the list of imports names it
    knows_privacy: bool  # whether the format says which chats are locked, and which messages disappear

    def contents(self) -> BackupContents: ...

    def aliases(self) -> Iterable[Alias]: ...

    def names(self) -> Iterable[Event]:
        """Yield the chats' subjects and locks, and people's names."""

    def rows(self, counts: Counter[str]) -> Iterator[ConvertedRow]:
        """Yield one item for each message and call, in the same order every time. What is left out is counted."""


def with_related(messages: Iterable[Any], **tables: Iterable[Any]) -> Iterator[tuple[Any, Related]]:
    """Pair messages with their rows in other tables. All must be sorted by their first column, the message's id.

    Unlike a join, it takes linear time whatever indexes the file has, and cannot multiply rows.
    """

    def tagged(name: str) -> Iterator[tuple[int, str, Any]]:
        return ((row[0], name, row) for row in tables[name])

    groups = groupby(heapq.merge(*map(tagged, tables), key=itemgetter(0)), itemgetter(0))
    end: tuple[float, Iterable[tuple[int, str, Any]]] = (float("inf"), ())
    waiting, rows = next(groups, end)
    for message in messages:
        while waiting < message[0]:
            waiting, rows = next(groups, end)
        if waiting != message[0]:
            yield message, _NOTHING
            continue
        related: dict[str, list[Any]] = defaultdict(list)
        for _id, name, row in rows:
            if len(related[name]) < _MAX_RELATED:
                related[name].append(row)
        yield message, related


def first_of(related: Related, name: str) -> Any:
    return related[name][0] if name in related else None


def convert_or_count(counts: Counter[str], convert: Callable[..., ConvertedRow], *row: Any) -> ConvertedRow:
    """Convert a row, or count why it is left out."""
    try:
        converted = convert(*row)
    except NotAChat:
        counts["not_chats"] += 1
    except UNREADABLE_ROW:
        counts["unreadable"] += 1
    else:
        counts["system"] += not converted.events
        return converted
    return ConvertedRow([])


@lru_cache(maxsize=16_384)
def jid_from(written: object) -> str | None:
    return parse_jid(written) if isinstance(written, str) else None


def alias_of(phone: str | None, lid: str | None) -> Iterator[Alias]:
    if phone and lid and is_phone(phone) and is_lid(lid):
        yield Alias(phone=phone, lid=lid)


def past_time(seconds: float) -> int:
    """Return a row's time, and refuse one that cannot be true, which would stay a chat's newest for years."""
    if not 0 < seconds < time.time() + _CLOCK_SLACK:
        raise ValueError
    return int(seconds)


def digest_from(written: object) -> bytes | None:
    with suppress(ValueError):
        return base64.b64decode(written) if isinstance(written, str) else None
    return None


def coordinates(latitude: float, longitude: float, is_live: bool) -> dict[str, str | int]:
    point: dict[str, str | int] = {"latitude": str(round(latitude, 6)), "longitude": str(round(longitude, 6))}
    return point | {"live": 1} if is_live else point


def call_row(
    authored: Mapping[str, Any], call_id: str | None, is_video: bool, outcome: str, seconds: float
) -> ConvertedRow:
    """A logged call. It counts as history, so that it merges with the same call as it rang or as history brought it."""
    detail: dict[str, Any] = {"video": int(is_video), "outcome": outcome, "seconds": max(int(seconds), 0)}
    call = Message(
        **authored,
        id=call_id or f"call:{authored['at']}",
        kind="call",
        detail={name: value for name, value in detail.items() if value},
        has_call_id=bool(call_id),
        origin="history",
    )
    return ConvertedRow([call])
