"""Feeds one lane of the spool into Redis, a bounded window ahead of what Postgres has."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import redis

from recado_core.api.stream import (
    BATCH_EVENTS,
    EventBatch,
    Lane,
    batches_key,
    entries_within,
    offset_after,
    position_key,
)
from recado_core.events import Message
from recado_core.identifiers import is_group
from recado_gateway.convert import Converter
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError

WINDOW = 8  # batches that ingest has not confirmed
_BATCH_BYTES = 1 << 20  # a batch is closed once it is past this
_FIRST_PAUSE, _LAST_PAUSE = 0.005, 0.5  # between polls at ingest's position
_TRIM_SECONDS = 0.5  # between trims, each of which waits for the disk

log = logging.getLogger(__name__)


class Feeder:
    def __init__(self, inbox: Inbox, lane: Lane, converter: Converter, streams: redis.Redis) -> None:
        self._inbox, self._lane, self._converter, self._streams = inbox, lane, converter, streams
        self._spool = inbox.lanes[lane]
        self._unconfirmed: deque[int] = deque()  # the ends of batches
        self._batches: Iterator[EventBatch] = iter(())
        self._sent = self._confirmed = 0  # offsets
        self._trimmed, self._next_trim = 0, 0.0
        self._has_cleared = self._is_failing = False

    def run(self) -> None:
        arrival, pause = self._inbox.arrivals[self._lane], _FIRST_PAUSE
        while True:
            arrival.clear()
            pause = _FIRST_PAUSE if self.step() else min(pause * 2, _LAST_PAUSE)
            if self._is_failing or len(self._unconfirmed) >= WINDOW:
                time.sleep(pause)
            elif arrival.wait(pause if self._has_work_left() else None):
                pause = _FIRST_PAUSE

    def step(self) -> bool:
        """Returns whether ingest has moved on."""
        before = self._confirmed
        try:
            self._read_position()
            self._send()
            self._trim()
        except (redis.RedisError, StorageError) as error:
            if not self._is_failing:
                log.warning("The %s lane waits on disk: %s.", self._lane, type(error).__name__)
            self._is_failing = True
            self._batches = iter(())
            if isinstance(error, redis.RedisError):
                self._rewind()
        else:
            self._is_failing = False
        return self._confirmed > before

    def _has_work_left(self) -> bool:
        return bool(self._unconfirmed) or self._trimmed < entries_within(self._confirmed)

    def _read_position(self) -> None:
        if not self._has_cleared:
            self._streams.delete(batches_key(self._lane))  # an earlier run's: the spool has them all
            self._has_cleared = True
        if not self._unconfirmed:
            return
        with self._streams.pipeline() as pipeline:
            pipeline.xlen(batches_key(self._lane))
            pipeline.get(position_key(self._inbox.spool_name, self._lane))
            queued, position = pipeline.execute()
        self._confirmed = max(self._confirmed, int(position or 0))
        while self._unconfirmed and self._unconfirmed[0] <= self._confirmed:
            self._unconfirmed.popleft()
        # Ingest tells its position before it deletes what it read, so the rest was lost, or came after a gap.
        if self._unconfirmed and not queued:
            self._rewind()

    def _rewind(self) -> None:
        self._unconfirmed.clear()
        self._batches = iter(())
        self._sent = self._floor()

    def _floor(self) -> int:
        return offset_after(entries_within(self._confirmed))

    def _send(self) -> None:
        for _ in range(WINDOW - len(self._unconfirmed)):
            batch = next(self._batches, None)
            if batch is None:
                self._batches = self._batches_after(entries_within(self._sent))
                if (batch := next(self._batches, None)) is None:
                    return
            fields: dict[Any, Any] = batch.to_fields()
            self._streams.xadd(batches_key(self._lane), fields)
            self._sent = batch.end
            self._unconfirmed.append(batch.end)

    def _batches_after(self, number: int) -> Iterator[EventBatch]:
        """Convert the entries after this one. Each event takes an offset, whatever the sizes of the batches."""
        start = end = offset_after(number)
        lines: list[bytes] = []
        size = 0
        while (entry := self._spool.first_after(number)) and self._inbox.is_accepted(entry):
            number = entry.number
            for offset, event in enumerate(self._converter.events_of(entry), offset_after(number - 1)):
                if len(lines) == BATCH_EVENTS or size > _BATCH_BYTES:
                    end = min(offset, offset_after(number) - 1)
                    yield self._batch(start, end, lines)
                    start, lines, size = end, [], 0
                lines.append(line := EventBatch.line_of(event))
                size += len(line)
                if self._lane == "live" and isinstance(event, Message) and is_group(event.chat):
                    self._inbox.groups_seen.add(event.chat)
            end = offset_after(number)
        if end > start:
            yield self._batch(start, end, lines)

    def _batch(self, start: int, end: int, lines: list[bytes]) -> EventBatch:
        return EventBatch(self._inbox.spool_name, self._floor(), start, end, b"\n".join(lines))

    def _trim(self) -> None:
        through = entries_within(self._confirmed)
        if through > self._trimmed and time.monotonic() >= self._next_trim:
            self._spool.trim(through)
            self._trimmed, self._next_trim = through, time.monotonic() + _TRIM_SECONDS
