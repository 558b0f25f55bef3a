"""Forgetting a person or a group, in every store."""

import time
from typing import Any

from recado_core.api.imports import JobReport, transfer_path
from recado_core.archive import forgetting
from recado_core.archive.people import find_or_add
from recado_core.archive.sending_records import forget_sending
from recado_core.db.connection import Connection, scalar
from recado_core.i18n import _
from recado_core.identifiers import is_group, is_person
from recado_core.jobs.queue import drop_for_forgetting
from recado_core.storage.paths import upgrade_copy_path
from recado_worker.retention.deletion import remove_messages
from recado_worker.runtime.job import Job

_SPOOL_SECONDS = 15


def forget(job: Job) -> dict[str, Any]:
    """Remove a chat from every store. The tombstone comes first, so nothing slips in meanwhile, or after a crash."""
    connection, jid = job.connection, job.arguments["jid"]
    counts = dict.fromkeys(("messages", "group_messages", "files"), 0)
    with job.writing():
        addresses = forgetting.addresses_of(connection, jid)
        chat_ids = list(dict.fromkeys(find_or_add(connection, addresses).ids.values()))
        for chat_id in chat_ids:
            forgetting.leave_tombstone(connection, chat_id)
    total = scalar(connection, "SELECT sum(message_count) FROM chat WHERE id = ANY (%s)", [chat_ids])
    for chat_id in chat_ids:
        for name, condition in (("messages", forgetting.IN_THEIR_CHAT), ("group_messages", forgetting.IN_GROUPS)):
            for messages, files in remove_messages(job, condition, {"chat": chat_id}):
                counts[name] += messages
                counts["files"] += files
                job.report(done=counts["messages"], total=total)
    with job.writing():
        counts["set_aside"] = scalar(connection, "SELECT count(*) FROM dead_letter")
        for chat_id in chat_ids:
            forgetting.purge(connection, chat_id)
        counts["set_aside"] -= scalar(connection, "SELECT count(*) FROM dead_letter")
        for upload in drop_for_forgetting(connection, chat_ids):
            transfer_path(job.settings, upload).unlink(missing_ok=True)
    upgrade_copy_path(job.settings).unlink(missing_ok=True)
    counts["audit_texts"] = forget_sending(connection, jid) if is_person(jid) or is_group(jid) else 0
    return JobReport(sentences=_sentences(connection, jid, counts), counts=counts).model_dump()


def _sentences(connection: Connection, jid: str, counts: dict[str, int]) -> list[str]:
    sentences = [
        _(
            "Forgotten. Removed {messages} messages of the chat, {group_messages} in groups and {files} files, with "
            "their transcripts, reactions and names; {set_aside} set-aside events; {audit_texts} texts in the "
            "audit log."
        ).format(**counts),
        _("Only the address is kept, so that no history sync, import or restore brings any of it back."),
    ]
    if is_person(jid):
        sentences.append(_("It is on the do-not-contact list. What they write from now on is stored as usual."))
    if not _spool_has_drained(connection):
        sentences.append(_("Some messages are still arriving. Any of theirs are dropped as they come."))
    sentences.append(_("Earlier backups and exports, and the phone, still hold what they held."))
    return sentences


def _spool_has_drained(connection: Connection) -> bool:
    """Wait a while for the spool to empty: ingest now drops their entries, and the gateway then erases them."""
    deadline = time.monotonic() + _SPOOL_SECONDS
    while scalar(connection, "SELECT live_waiting + history_waiting FROM bridge"):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True
