"""Writes heartbeats to the bridge's state and its record of outages."""

from datetime import UTC, datetime, timedelta
from typing import Any

from recado_core.api.heartbeat import Heartbeat
from recado_core.db.connection import Connection, scalar
from recado_core.status.bridge import DEAD_AFTER

_DELIVERY_DELAY = timedelta(seconds=30)  # a message bears the time at which it was sent


def take_heartbeat(connection: Connection, heartbeat: Heartbeat) -> None:
    since, at = (datetime.fromtimestamp(moment, UTC) for moment in (heartbeat.since, heartbeat.at))
    loss_at = datetime.fromtimestamp(heartbeat.loss_at, UTC) if heartbeat.loss_at else None
    is_caught_up = heartbeat.state == "connected" and not (heartbeat.catching_up or heartbeat.live_waiting)
    with connection.transaction():
        before = connection.execute(
            """UPDATE bridge SET
                   state = %(state)s, since = %(since)s, beat_at = %(at)s, detail = %(detail)s,
                   until = to_timestamp(%(until)s), backend = %(backend)s, catching_up = %(catching_up)s,
                   live_waiting = %(live_waiting)s, history_waiting = %(history_waiting)s, ingest_at = now(),
                   history_missing = %(history_missing)s, history_lost = %(history_lost)s,
                   loss_at = coalesce(%(loss_at)s, loss_at),
                   caught_up_at = CASE WHEN %(is_caught_up)s THEN %(at)s ELSE caught_up_at END
               RETURNING old.*""",
            vars(heartbeat) | {"since": since, "at": at, "loss_at": loss_at, "is_caught_up": is_caught_up},
        ).fetchone()
        if before and (before.state, before.since) != (heartbeat.state, since):
            _record_change(connection, before, heartbeat.state, since)
        if before and loss_at and loss_at != before.loss_at:
            _record_loss(connection, before.caught_up_at or loss_at, loss_at)


def note_alive(connection: Connection) -> str | None:
    """Record that ingest is running, and return the number that the archive belongs to."""
    account: str | None = scalar(connection, "UPDATE bridge SET ingest_at = now() RETURNING account_phone")
    return account


def _record_loss(connection: Connection, caught_up_at: datetime, loss_at: datetime) -> None:
    """Record the time whose messages may be lost. It reaches back over any backlog that was being delivered."""
    connection.execute(
        """INSERT INTO outage (started_at, ended_at, state) VALUES (%s, %s, 'interrupted')
           ON CONFLICT (started_at) DO UPDATE SET ended_at = excluded.ended_at""",
        [min(caught_up_at, loss_at) - _DELIVERY_DELAY, loss_at],
    )


def _record_change(connection: Connection, before: Any, state: str, since: datetime) -> None:
    if before.state == "connected":
        # With no word of the break, all we know is that it came after the last heartbeat.
        was_silent = since - before.beat_at > DEAD_AFTER or state == "connected"
        connection.execute(
            "INSERT INTO outage (started_at, state) VALUES (%s, %s) ON CONFLICT DO NOTHING",
            [min(before.beat_at, since), "process_dead"] if was_silent else [since, state],
        )
    if state in ("unpaired", "logged_out"):  # the next pairing counts from the start
        connection.execute("UPDATE bridge SET history_percent = NULL, history_recent_percent = NULL, history_at = NULL")
    if state == "connected":
        connection.execute("UPDATE outage SET ended_at = greatest(started_at, %s) WHERE ended_at IS NULL", [since])
    elif state != "connecting":
        # An outage is named after its gravest cause: one that loses messages is never renamed.
        connection.execute("UPDATE outage SET state = %s WHERE ended_at IS NULL AND state <> 'logged_out'", [state])
