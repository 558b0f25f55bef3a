"""How long the background work that is left will take, by how fast it has been going on this machine."""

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


def time_left(connection: Connection, settings: Settings) -> str:
    """Return a sentence on how long the backlog will take, or an empty string if there is none."""
    from babel.dates import format_timedelta  # few commands need it

    rows = connection.execute(
        "SELECT name, backlog.waiting, per_second FROM backlog LEFT JOIN backlog_rate USING (name)"
    )
    seconds = max(
        row.waiting / (row.per_second or _FIRST_GUESSES[row.name])
        for row in rows
        if row.name != "messages" or settings.search_model != "off"
    )
    if not seconds:
        return ""
    duration = format_timedelta(timedelta(seconds=max(seconds, 60)), "minute", 1.5, locale=current_locale())
    return _("Time left: about {duration}.").format(duration=duration)
