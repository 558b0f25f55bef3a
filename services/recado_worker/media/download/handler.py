"""The download job. Its subject is a message, so whatever goes wrong with one sender's claims marks only theirs."""

import hashlib
from dataclasses import dataclass, field

from recado_core import archive
from recado_core.archive import attachments, files
from recado_core.archive.attachments import Download, Unfetched
from recado_core.jobs.kinds import Priority
from recado_core.storage.paths import file_path
from recado_worker.media.download import cdn
from recado_worker.media.download.budget import Budget, OverBudget
from recado_worker.media.download.decryption import WrongKey, decrypt_in_place, encrypts_to
from recado_worker.runtime.job import Handler, Job, Requeue, TransientError, WorkerCrashError

REFUSED_ATTEMPTS = 3  # how often a 403 on a link that is still valid is taken for a passing fault


def download_handler(network: cdn.Cdn) -> Handler:
    return Handler(_Downloader(network).run, give_up=_give_up)


@dataclass(frozen=True)
class _Downloader:
    network: cdn.Cdn
    budget: Budget = field(default_factory=Budget)

    def run(self, job: Job) -> None:
        wanted = attachments.pending_download(job.connection, int(job.subject))
        if wanted is None or (wanted.needs_proof and _prove(job, wanted)):
            return
        if wanted.has_file:
            with job.writing():
                job.connection.execute("SELECT want_media(%s, %s)", [wanted.message_id, int(job.priority)])
            return
        try:
            self._fetch(job, wanted)
        except cdn.Forbidden:
            if not wanted.has_expired and job.lease.attempts < REFUSED_ATTEMPTS:
                raise TransientError("WhatsApp's media server answered 403") from None
            _mark(job, wanted, "expired")
        except cdn.Expired:
            _mark(job, wanted, "expired")
        except cdn.Unfetchable:
            _mark(job, wanted, "failed")
        except OverBudget as refusal:
            _mark(job, wanted, refusal.state, refusal.size)

    def _fetch(self, job: Job, wanted: Download) -> None:
        if not (wanted.media_key and wanted.direct_path):
            _mark(job, wanted, "absent")
            return
        if (wanted.size or 0) > cdn.MAX_BYTES:
            raise cdn.Unfetchable
        with self.budget.meter(job) as meter, files.draft_file(job.settings) as path:
            meter.check(wanted.size or 1)
            with path.open("w+b") as file:
                self.network.copy(wanted.direct_path, wanted.enc_sha256, wanted.media_type, file, meter.count)
                try:
                    decrypt_in_place(file, wanted.media_key, wanted.media_type)
                except WrongKey:
                    file.seek(0)
                    if hashlib.file_digest(file, "sha256").digest() == wanted.enc_sha256:  # it is as it was sent
                        raise cdn.Unfetchable from None
                    raise WorkerCrashError("the file does not match its key") from None
            draft = files.describe(path)
            if wanted.claimed_sha256 not in (None, draft.sha256) or (
                wanted.media_type == "audio" and not draft.has_sound
            ):
                raise cdn.Unfetchable
            with job.writing():
                _link(job, wanted, draft.sha256, draft.size)
                files.add_file(job.connection, job.settings, draft, job.priority)
                attachments.supply_from_forward(job.connection, draft.sha256, job.priority)


def _prove(job: Job, wanted: Download) -> bool:
    """Link the attachment again to the stored file that it claims, if its key bears the claim out."""
    if not (wanted.claimed_sha256 and wanted.media_key and wanted.enc_sha256):
        return False
    path = file_path(job.settings, wanted.claimed_sha256)
    if not path.exists():
        return False
    with path.open("rb") as file:
        if not encrypts_to(file, wanted.media_key, wanted.media_type, wanted.enc_sha256):
            return False
    with job.writing():
        _link(job, wanted, wanted.claimed_sha256, path.stat().st_size)
        files.read_next(job.connection, wanted.claimed_sha256, Priority.IDLE)
    return True


def _link(job: Job, wanted: Download, sha256: bytes, size: int) -> None:
    attachments.link(job.connection, wanted.message_id, sha256, size)
    if wanted.needs_proof:
        archive.reindex(job.connection, [wanted.message_id])


def _give_up(job: Job) -> None:
    if wanted := attachments.pending_download(job.connection, int(job.subject)):
        _mark(job, wanted, "failed")


def _mark(job: Job, tried: Download, state: Unfetched, size: int | None = None) -> None:
    with job.writing():
        wanted = attachments.pending_download(job.connection, tried.message_id)
        if wanted is None or wanted.has_file:
            return
        is_now_exempt = state in ("over_quota", "no_room") and job.priority == Priority.ON_DEMAND
        if is_now_exempt or wanted.direct_path != tried.direct_path:  # asked for, or sent with a fresh link, meanwhile
            raise Requeue
        attachments.mark_unfetched(job.connection, wanted, state, size)
