"""How long the background work that is left will take, by how fast it has been going on this machine."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection
from recado_core.i18n import _, current_locale
from recado_core.jobs.queue import is_owner_job_running

# What a small server does in a second, until this one has been measured.
_FIRST_GUESSES = {"audio": 8.0, "files": 0.5, "messages": 100.0}
_NEWEST_WEIGHT = 0.2

# A stretch counts if work was waiting all through it, and some got done. A pause says nothing of the speed.
_MEASURE = f"""
    INSERT INTO backlog_rate AS last SELECT name, waiting, now() FROM backlog
    ON CONFLICT (name) DO UPDATE SET waiting = excluded.waiting, measured_at = now(), per_second = coalesce((
        SELECT {_NEWEST_WEIGHT} * rate + {1 - _NEWEST_WEIGHT} * coalesce(last.per_second, rate)
        FROM extract(epoch FROM now() - last.measured_at) seconds, LATERAL (
            SELECT (last.waiting - excluded.waiting) / nullif(seconds, 0) AS rate
        ) stretch
        WHERE rate > 0 AND excluded.waiting > 0 AND seconds BETWEEN 20 AND 300 AND NOT %s
    ), last.per_second)
"""


def measure_rates(connection: Connection) -> None:
    """Note how much has been done since the last call. An import or its undo changes the backlog by itself."""
    connection.execute(_MEASURE, [is_owner_job_running(connection)])


@dataclass(frozen=True)
class Backlog:
    waiting: int  # seconds of audio, files or messages
    seconds_left: float


def load_backlogs(connection: Connection, settings: Settings) -> dict[str, Backlog]:
    """Count what is left of each kind of work that is turned on."""
    rows = connection.execute(
        """SELECT name, backlog.waiting, per_second FROM backlog LEFT JOIN backlog_rate USING (name)
           WHERE name <> 'messages' OR %s""",
        [settings.search_model != "off"],
    )
    return {row.name: Backlog(row.waiting, row.waiting / (row.per_second or _FIRST_GUESSES[row.name])) for row in rows}


def time_left(backlogs: Iterable[Backlog]) -> str:
    """Return a sentence on how long these will take side by side, or an empty string if they are done."""
    from babel.dates import format_timedelta  # few commands need it

    seconds = max(backlog.seconds_left for backlog in backlogs)
    if not seconds:
        return ""
    duration = format_timedelta(timedelta(seconds=max(seconds, 60)), "minute", 1.5, locale=current_locale())
    return _("Time left: about {duration}.").format(duration=duration)
