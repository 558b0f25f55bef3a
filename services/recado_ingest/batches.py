"""Moves event batches from Redis into Postgres, each with its lane's position in the same transaction."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from redis import Redis

from recado_core import archive
from recado_core.api.stream import (
    BATCH_EVENTS,
    EventBatch,
    Lane,
    batches_key,
    entries_within,
    offset_after,
    position_key,
)
from recado_core.db.connection import Connection, scalar
from recado_core.events import EVENT, Event, Unreadable

StreamEntry = tuple[bytes, dict[bytes, Any]]

log = logging.getLogger(__name__)


def take_batches(connection: Connection, redis: Redis, lane: Lane, entries: Sequence[StreamEntry]) -> None:
    """Store as many of these stream entries as fit in one transaction, and delete them from the stream."""
    batches: list[EventBatch] = []
    size = taken = 0
    for _, fields in entries:
        try:
            batch = EventBatch.from_fields(fields)
        except (KeyError, ValueError):
            log.warning("Dropped a stream entry that is not a batch.")
        else:
            size += batch.lines.count(b"\n") + 1
            if batches and (size > BATCH_EVENTS or batch.spool != batches[0].spool):
                break
            batches.append(batch)
        taken += 1

    with redis.pipeline(transaction=False) as pipeline:
        if batches:
            pipeline.set(position_key(batches[0].spool, lane), _store_batches(connection, lane, batches))
        pipeline.xdel(batches_key(lane), *(entry_id for entry_id, _ in entries[:taken]))
        pipeline.execute()


def prune_positions(connection: Connection) -> None:
    """Delete old positions. Each start of the gateway names its spool anew; a lost one only causes a resend."""
    connection.execute("DELETE FROM lane_position WHERE started_at < now() - interval '30 days'")


def _store_batches(connection: Connection, lane: Lane, batches: Sequence[EventBatch]) -> int:
    """Store the events, and return the lane's position, which stops at a gap until that has been resent."""
    key = [batches[0].spool, lane]
    offset: int = scalar(connection, "SELECT mark FROM lane_position WHERE spool = %s AND lane = %s", key) or 0
    events: list[Event] = []
    for batch in batches:
        offset = max(offset, batch.floor)
        # A half-stored entry is taken whole again: an upgraded gateway may cut it differently.
        if batch.end > offset_after(entries_within(offset)):
            events += map(_read_event, batch.lines.splitlines())
        if batch.start <= offset:
            offset = max(offset, batch.end)
    with archive.writing(connection):
        archive.store(connection, events)
        connection.execute(
            """INSERT INTO lane_position VALUES (%s, %s, %s)
               ON CONFLICT (spool, lane) DO UPDATE SET mark = greatest(lane_position.mark, excluded.mark)""",
            [*key, offset],
        )
    return offset


def _read_event(line: bytes) -> Event:
    try:
        return EVENT.validate_json(line)
    except ValidationError:
        return Unreadable(reason="ValidationError", payload=line)
