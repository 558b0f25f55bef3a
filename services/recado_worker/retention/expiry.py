"""The periodic jobs that erase what has expired: messages, dead letters, orphans and uploads."""

import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from recado_core.archive import disappearing
from recado_core.archive.sending_records import expire_sending
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import scalar
from recado_core.jobs.queue import uploads_in_use
from recado_core.storage.paths import upgrade_copy_path
from recado_worker.retention.deletion import BATCH, erase_unused_files, remove_messages
from recado_worker.runtime.job import Handler, Job

DEAD_LETTER_DAYS = 14
ORPHAN_DAYS = 30  # edits and reactions whose message never came
ORPHAN_DELETION_DAYS = 365  # these hold no text, and keep an import from bringing back what was deleted
TRANSFER_SECONDS = 3600  # how long an upload waits for the answer to a question
UPGRADE_COPY_DAYS = 14
_RESTORE_SECONDS = 86_400


def expire(job: Job) -> None:
    preferences = load_preferences(job.connection)
    if not preferences.keep_disappearing:
        _expire_disappearing(job)
    with job.writing():
        disappearing.drop_expired_content(job.connection)
    if days := preferences.message_retention_days:
        deque(remove_messages(job, "at <= now() - make_interval(days => %(days)s)", {"days": days}), 0)
    expire_sending(job.connection, preferences)
    job.connection.execute(
        "DELETE FROM dead_letter WHERE at < now() - make_interval(days => %s)",
        [min(days or DEAD_LETTER_DAYS, DEAD_LETTER_DAYS)],
    )
    in_use = uploads_in_use(job.connection)
    for path in job.settings.folder("transfers").glob("*"):
        if path == upgrade_copy_path(job.settings):
            _remove_if_older(path, UPGRADE_COPY_DAYS * 86_400)
        elif path.stem not in in_use:
            _remove_if_older(path, TRANSFER_SECONDS)


def _expire_disappearing(job: Job) -> None:
    due = f"SELECT ARRAY(SELECT id FROM message WHERE {disappearing.IS_DUE} ORDER BY expires_at LIMIT {BATCH})"
    while True:
        with job.writing():
            if not (message_ids := scalar(job.connection, due)):
                return
            hashes = disappearing.expire_messages(job.connection, message_ids)
        erase_unused_files(job, hashes)


def expire_orphans(job: Job) -> None:
    """Drop edits, reactions, votes and keeps whose message never came, unless a history sync may still bring it."""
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
    for table in ("reaction", "vote", "keep"):
        is_orphan = f"""{is_stale}
            AND NOT EXISTS (SELECT FROM message WHERE (message.chat_id, wa_id) = ({table}.chat_id, target))"""
        # Found outside the lock, since it reads the whole table.
        chats = job.connection.execute(f"SELECT DISTINCT chat_id FROM {table} WHERE {is_orphan}", limits).fetchall()
        for chat in chats:
            with job.writing():
                job.connection.execute(
                    f"DELETE FROM {table} WHERE chat_id = %(chat)s AND {is_orphan}", limits | {"chat": chat.chat_id}
                )
    for path in job.settings.folder("media").glob("*.restoring"):
        _remove_if_older(path, _RESTORE_SECONDS)


def _remove_if_older(path: Path, seconds: int) -> None:
    with suppress(FileNotFoundError):
        # The demo's transfers are a folder inside the real account's.
        if path.name != "demo" and time.time() - path.stat().st_mtime > seconds:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


HANDLERS = {"expire": Handler(expire), "expire_orphans": Handler(expire_orphans)}
