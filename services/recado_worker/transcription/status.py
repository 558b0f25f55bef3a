"""Update the engine's status row, from which readers learn why notes wait and the dispatcher when to hold them back."""

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, connect, scalar
from recado_worker.runtime.runner import until_postgres_answers


@until_postgres_answers
def announce(settings: Settings) -> None:
    """Record a start. It ends any pause, since that is how a changed setting takes effect."""
    state, resume_at = ("off", "infinity") if settings.transcription == "off" else ("starting", "now")
    with connect(settings.database_url) as connection:
        connection.execute(
            """UPDATE speech_engine
               SET state = %s, resume_at = %s, engine = %s, model = %s, percent = 0, reason = '', beat_at = now()""",
            [state, resume_at, settings.transcription, settings.model],
        )
        connection.execute("NOTIFY jobs")


def heartbeat(connection: Connection) -> bool:
    """Record a heartbeat, and return whether the engine should be prepared although no note asks for it."""
    return bool(
        scalar(
            connection,
            """UPDATE speech_engine SET beat_at = now() RETURNING state IN ('starting', 'downloading') OR (
                   state = 'paused' AND resume_at <= now()
                   AND NOT EXISTS (SELECT FROM pending_job WHERE kind = 'transcribe')
               )""",
        )
    )


def is_paused(connection: Connection) -> bool:
    return bool(scalar(connection, "SELECT resume_at > now() FROM speech_engine"))


def mark_downloading(connection: Connection, percent: int) -> None:
    state = "downloading" if percent < 100 else "starting"
    connection.execute("UPDATE speech_engine SET state = %s, percent = %s, reason = ''", [state, percent])


def mark_prepared(connection: Connection, model: str) -> None:
    """Record that the model is loaded. While notes wait, only a transcript ends a pause: only a note tests a key."""
    connection.execute(
        """UPDATE speech_engine SET state = 'ready', model = %s, reason = ''
           WHERE state <> 'paused' OR NOT EXISTS (SELECT FROM pending_job WHERE kind = 'transcribe')""",
        [model],
    )


def mark_working(connection: Connection, model: str) -> None:
    connection.execute(
        "UPDATE speech_engine SET state = 'ready', model = %s, reason = '' WHERE state <> 'ready'", [model]
    )


def pause(connection: Connection, reason: str, seconds: float) -> None:
    connection.execute(
        "UPDATE speech_engine SET state = 'paused', reason = %s, resume_at = now() + make_interval(secs => %s)",
        [reason, seconds],
    )
