"""What expires."""

import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from recado_core.archive.sending_records import expire_sending
from recado_core.config.stored_preferences import load_preferences
from recado_core.jobs.queue import uploads_in_use
from recado_worker.retention.deletion import remove_messages
from recado_worker.runtime.job import Handler, Job

SET_ASIDE_DAYS = 14
ORPHAN_DAYS = 30  # edits and reactions whose message never came
ORPHAN_DELETION_DAYS = 365  # these hold no text, and keep an import from bringing back what was deleted
TRANSFER_SECONDS = 3600  # how long an upload waits for the answer to a question
_RESTORE_SECONDS = 86_400


def expire(job: Job) -> None:
    preferences = load_preferences(job.connection)
    if not preferences.keep_disappearing:
        deque(remove_messages(job, "expires_at <= now()", {}, order="expires_at"), 0)
    if days := preferences.message_retention_days:
        deque(remove_messages(job, "at <= now() - make_interval(days => %(days)s)", {"days": days}), 0)
    expire_sending(job.connection, preferences)
    job.connection.execute(
        "DELETE FROM set_aside WHERE at < now() - make_interval(days => %s)",
        [min(days or SET_ASIDE_DAYS, SET_ASIDE_DAYS)],
    )
    in_use = uploads_in_use(job.connection)
    for path in job.settings.folder("transfers").glob("*"):
        if path.stem not in in_use:
            _remove_if_older(path, TRANSFER_SECONDS)


def expire_orphans(job: Job) -> None:
    """Not during a history sync, when the message may be in the next batch."""
    preferences = load_preferences(job.connection)
    limits = {
        "days": min(preferences.message_retention_days or ORPHAN_DAYS, ORPHAN_DAYS),
        "deletion_days": ORPHAN_DELETION_DAYS,
        "keep": preferences.keep_disappearing,
    }
    is_stale = """(SELECT history_waiting = 0 FROM bridge) AND (
        at < now() - make_interval(days => %(days)s)
        OR (SELECT timer > 0 AND NOT %(keep)s AND at < now() - make_interval(secs => timer)
            FROM chat WHERE id = chat_id)
    )"""
    with job.writing():
        job.connection.execute(
            f"""DELETE FROM amendment WHERE CASE
                WHEN is_deletion THEN at < now() - make_interval(days => %(deletion_days)s) ELSE {is_stale} END""",
            limits,
        )
    # Found outside the lock, since it reads every reaction.
    is_orphan = "NOT EXISTS (SELECT FROM message WHERE (message.chat_id, wa_id) = (reaction.chat_id, target))"
    orphans = job.connection.execute(f"SELECT DISTINCT chat_id FROM reaction WHERE {is_orphan} AND {is_stale}", limits)
    for orphan in orphans.fetchall():
        with job.writing():
            job.connection.execute(
                f"DELETE FROM reaction WHERE chat_id = %(chat)s AND {is_orphan} AND {is_stale}",
                limits | {"chat": orphan.chat_id},
            )
    for path in job.settings.folder("media").glob("*.restoring"):
        _remove_if_older(path, _RESTORE_SECONDS)


def _remove_if_older(path: Path, seconds: int) -> None:
    with suppress(FileNotFoundError):
        # The demo's transfers are a folder inside the real account's.
        if path.name != "demo" and time.time() - path.stat().st_mtime > seconds:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


HANDLERS = {"expire": Handler(expire), "expire_orphans": Handler(expire_orphans)}
