"""The event batches that cross Redis from gateway to ingest. Redis may be wiped at any moment: the spool has it all.

A position in a lane is an *offset*. Spool entry `n` (from 1) covers the offsets from `offset_after(n - 1)` to
`offset_after(n)`, so that a large entry, such as a history blob, can travel as many batches.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

from recado_core.events import Event

Lane = Literal["live", "history"]
LANES: tuple[Lane, ...] = ("live", "history")
BATCH_EVENTS = 500  # at most, so that a batch holds the archive's lock for under 50 ms
_OFFSETS_PER_ENTRY = 1 << 20


def offset_after(entry: int) -> int:
    return entry * _OFFSETS_PER_ENTRY


def entries_within(offset: int) -> int:
    """The last spool entry that is wholly at or before the offset."""
    return offset // _OFFSETS_PER_ENTRY


def batches_key(lane: Lane) -> str:
    """A stream of batches. Ingest deletes what it has read."""
    return f"recado:batches:{lane}"


def position_key(spool: str, lane: Lane) -> str:
    """The offset up to which Postgres has everything. Ingest sets it after each commit."""
    return f"recado:position:{spool}:{lane}"


def account_key(database: str) -> str:
    """The phone JID that this archive belongs to, if any. Ingest sets it, for a gateway that remembers none."""
    return f"recado:account:{database}"


@dataclass(frozen=True)
class EventBatch:
    """The events between two offsets. It may hold none."""

    spool: str  # a random name, new each time the gateway starts
    floor: int  # the spool has nothing before this offset, so a restored database need not wait for it
    start: int
    end: int
    lines: bytes  # one event a line, so that one bad event does not spoil the rest

    @staticmethod
    def line_of(event: Event) -> bytes:
        return event.__pydantic_serializer__.to_json(event, exclude_none=True)

    @classmethod
    def pack(cls, events: Iterable[Event]) -> bytes:
        return b"\n".join(map(cls.line_of, events))

    def to_fields(self) -> dict[str, str | int | bytes]:
        return vars(self)

    @classmethod
    def from_fields(cls, fields: Mapping[bytes, bytes]) -> Self:
        floor, start, end = (int(fields[name]) for name in (b"floor", b"start", b"end"))
        return cls(fields[b"spool"].decode(), floor, start, end, fields[b"lines"])
