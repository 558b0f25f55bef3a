"""Parcels from Redis into Postgres, each with its lane's position in the same transaction."""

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

Entry = tuple[bytes, dict[bytes, Any]]

log = logging.getLogger(__name__)


def take_batches(connection: Connection, redis: Redis, lane: Lane, entries: Sequence[Entry]) -> None:
    """Store as many of these stream entries as make one batch, and delete them from the stream."""
    parcels: list[EventBatch] = []
    size = taken = 0
    for _, fields in entries:
        try:
            parcel = EventBatch.from_fields(fields)
        except (KeyError, ValueError):
            log.warning("Dropped a stream entry that is not a parcel.")
        else:
            size += parcel.lines.count(b"\n") + 1
            if parcels and (size > BATCH_EVENTS or parcel.spool != parcels[0].spool):
                break
            parcels.append(parcel)
        taken += 1

    with redis.pipeline(transaction=False) as pipeline:
        if parcels:
            pipeline.set(position_key(parcels[0].spool, lane), _store_batch(connection, lane, parcels))
        pipeline.xdel(batches_key(lane), *(entry_id for entry_id, _ in entries[:taken]))
        pipeline.execute()


def prune_positions(connection: Connection) -> None:
    """Each start of the gateway names its spool anew. A position lost here would only cause a resend."""
    connection.execute("DELETE FROM lane_position WHERE started_at < now() - interval '30 days'")


def _store_batch(connection: Connection, lane: Lane, parcels: Sequence[EventBatch]) -> int:
    """Returns the lane's position. After a gap events are stored, but the position waits for the gap to be resent."""
    key = [parcels[0].spool, lane]
    mark: int = scalar(connection, "SELECT mark FROM lane_position WHERE spool = %s AND lane = %s", key) or 0
    events: list[Event] = []
    for parcel in parcels:
        mark = max(mark, parcel.floor)
        # A half-stored entry is taken whole again: an upgraded gateway may cut it differently.
        if parcel.end > offset_after(entries_within(mark)):
            events += map(_read_event, parcel.lines.splitlines())
        if parcel.start <= mark:
            mark = max(mark, parcel.end)
    with archive.writing(connection):
        archive.store(connection, events)
        connection.execute(
            """INSERT INTO lane_position VALUES (%s, %s, %s)
               ON CONFLICT (spool, lane) DO UPDATE SET mark = greatest(lane_position.mark, excluded.mark)""",
            [*key, mark],
        )
    return mark


def _read_event(line: bytes) -> Event:
    try:
        return EVENT.validate_json(line)
    except ValidationError:
        return Unreadable(reason="ValidationError", payload=line)
