"""The download job. Its subject is a message, so whatever goes wrong with one sender's claims marks only theirs."""

from contextlib import closing
from typing import Any

from recado_core import archive
from recado_core.archive import files
from recado_core.storage.disk_space import has_room
from recado_worker.media.download import cdn
from recado_worker.media.download.decryption import decrypt
from recado_worker.runtime.job import Handler, Job, Requeue, TransientError

_WANTED = """
    SELECT media_type, attachment.size, sha256, enc_sha256, media_key, direct_path, on_disk
    FROM attachment LEFT JOIN file USING (sha256) WHERE message_id = %s AND state = 'waiting'
"""


def download_handler(network: cdn.Cdn) -> Handler:
    return Handler(lambda job: _download(job, network), give_up=_give_up)


def _download(job: Job, network: cdn.Cdn) -> None:
    with job.connection.transaction():
        # Forwards of one file take turns, so all but the first find it there.
        job.connection.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended(sha256::text, 0)) FROM attachment WHERE message_id = %s",
            [int(job.subject)],
        )
        wanted = _wanted(job)
        if wanted is None:
            return
        if wanted.on_disk:
            with job.writing():
                job.connection.execute("SELECT want_media(%s, %s)", [int(job.subject), int(job.priority)])
        elif not (wanted.media_key and wanted.direct_path):
            _mark(job, wanted, "absent")
        else:
            try:
                _fetch(job, network, wanted)
            except cdn.Expired:
                _mark(job, wanted, "expired")
            except cdn.Unfetchable:
                _mark(job, wanted, "failed")


def _fetch(job: Job, network: cdn.Cdn, wanted: Any) -> None:
    if (wanted.size or 0) > cdn.MAX_BYTES:
        raise cdn.Unfetchable
    with files.draft_file(job.settings) as path:
        if not has_room(path.parent, wanted.size or 0, job.settings.min_free_mb):
            raise TransientError("the disk is nearly full")
        chunks = network.chunks(wanted.direct_path, wanted.enc_sha256, wanted.media_type)
        with path.open("wb") as target, closing(chunks):
            decrypt(chunks, wanted.media_key, wanted.media_type, target)
        draft = files.describe(path)
        with job.writing():
            # A false hash is dropped, or this message would show whatever file really has it.
            is_true = wanted.sha256 in (None, draft.sha256)
            job.connection.execute(
                "UPDATE attachment SET sha256 = %s, size = %s WHERE message_id = %s",
                [draft.sha256 if is_true else None, draft.size, int(job.subject)],
            )
            if is_true:
                files.add_file(job.connection, job.settings, draft, int(job.priority))
            else:
                _mark(job, wanted, "failed")


def _give_up(job: Job) -> None:
    if wanted := _wanted(job):
        _mark(job, wanted, "failed")


def _mark(job: Job, tried: Any, state: str) -> None:
    with job.writing():
        wanted = _wanted(job)
        if wanted is None or wanted.on_disk:
            return
        if wanted.direct_path != tried.direct_path:  # the message came again, with a fresh link
            raise Requeue
        job.connection.execute(
            "UPDATE attachment SET state = %s, given_up_at = now() WHERE message_id = %s", [state, int(job.subject)]
        )
        if wanted.media_type == "audio":
            archive.reindex(job.connection, [int(job.subject)])


def _wanted(job: Job) -> Any:
    return job.connection.execute(_WANTED, [int(job.subject)]).fetchone()
