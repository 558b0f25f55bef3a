"""The figures of the home page: messages a day, outages and disk use."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection
from recado_core.storage.disk_space import MB, free_bytes

DAYS = 30
BRIEF = timedelta(minutes=1)  # a shorter outage is an ordinary reconnection


@dataclass(frozen=True)
class Activity:
    days: dict[date, int]
    outages: list[Any]  # latest first; `start` and `end` are in days from the chart's left edge


@dataclass(frozen=True)
class DiskUse:
    archive: int
    files: int
    budget: int
    free: int
    files_without_room: int
    notes_without_consent: int


def recent_activity(connection: Connection, zone: ZoneInfo) -> Activity:
    today = datetime.now(zone).date()
    edges = [datetime.combine(today + timedelta(days), time.min, zone) for days in range(1 - DAYS, 2)]
    # One count for each day is answered by the index of times alone.
    counts = connection.execute(
        """SELECT (SELECT count(*) FROM message WHERE at >= start AND at < "end") AS messages
           FROM unnest(%s::timestamptz[], %s::timestamptz[]) AS day (start, "end")""",
        [edges[:-1], edges[1:]],
    )
    outages = connection.execute(
        """SELECT state, started_at, ended_at, coalesce(ended_at, now()) - started_at AS length,
               greatest(date_part('epoch', started_at - %(edge)s) / 86400, 0) AS start,
               date_part('epoch', coalesce(ended_at, now()) - %(edge)s) / 86400 AS "end"
           FROM outage WHERE ended_at IS NULL OR (ended_at > %(edge)s AND ended_at - started_at > %(brief)s)
           ORDER BY started_at DESC LIMIT 500""",
        {"edge": edges[0], "brief": BRIEF},
    )
    days = {start.date(): row.messages for start, row in zip(edges[:-1], counts, strict=True)}
    return Activity(days, outages.fetchall())


def disk_use(connection: Connection, settings: Settings) -> DiskUse:
    (row,) = connection.execute(
        """SELECT pg_database_size(current_database()) AS archive, coalesce(sum(size), 0)::bigint AS files,
               (SELECT count(*) FROM attachment WHERE state = 'no_room') AS files_without_room,
               (SELECT count(*) FROM attachment WHERE state = 'unapproved') AS notes_without_consent
           FROM file WHERE on_disk"""
    )
    budget = load_preferences(connection).media_budget_mb * MB
    return DiskUse(budget=budget, free=free_bytes(settings.folder("media")), **row._asdict())
