"""What the console and the workers do with the guard's records."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from psycopg.rows import class_row

from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, scalar


@dataclass(frozen=True)
class UnsentSchedule:
    uid: UUID  # of its approval in the audit log
    code: str
    jid: str
    send_at: datetime


def unsent_schedules(connection: Connection) -> list[UnsentSchedule]:
    """Return the scheduled messages that ended without being sent or cancelled, for 40 days after their time."""
    query = "SELECT * FROM unsent_schedule ORDER BY send_at DESC"
    return connection.cursor(row_factory=class_row(UnsentSchedule)).execute(query).fetchall()


def waiting_since(connection: Connection) -> dict[str, datetime]:
    """Return when each message began to wait for the owner, by code. One index read, for the console's role."""
    return {row.code: row.since for row in connection.execute("SELECT code, since FROM waiting_message")}


def forget_sending(connection: Connection, jid: str) -> int:
    """Wipe what was written to or about this person, under any alias, and put them on the do-not-contact list.

    Their rows stay in the audit log, since the throttles count them. Returns how many lost a text.
    """
    wiped: int = scalar(connection, "SELECT forget_sending(%s)", [jid])
    return wiped


def expire_sending(connection: Connection, preferences: Preferences) -> int:
    """Wipe the texts that the archive would no longer hold, and drop old previews. Returns how many texts went."""
    keeping = [preferences.message_retention_days, preferences.keep_disappearing]
    wiped: int = scalar(connection, "SELECT expire_sending(%s, %s)", keeping)
    return wiped


def void_previews(connection: Connection) -> None:
    """Cancel open previews after a restore, since they may have been sent after the backup. For the console's role."""
    connection.execute("UPDATE preview SET state = 'void' WHERE state IN ('open', 'overtaken', 'expired', 'scheduled')")
