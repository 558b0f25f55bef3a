"""The jobs that read a photo or a document, and that draw one of a PDF's pages."""

import base64
from dataclasses import replace
from functools import partial
from typing import Any

from recado_core.archive import files
from recado_core.archive.files import DocumentText
from recado_core.jobs.kinds import Priority
from recado_core.search.passages import document_terms, joined_pages, pages_of
from recado_core.storage.paths import file_path, scaled_image_path
from recado_worker.media.extraction.sandbox import run_parser
from recado_worker.media.pending_files import fail_file, pending_file, settle_file
from recado_worker.runtime.job import Handler, Job, Requeue, TransientError

MAX_SCANNED_PAGES = 500
PAGES_PER_RUN = 4  # of OCR, after which other senders' files have their turn


def _read(job: Job) -> None:
    """Take the file's next step: its text or scaled copy first, then OCR a few pages at a time."""
    known = files.unfinished_text(job.connection, job.sha256)
    if known and not file_path(job.settings, job.sha256).exists():
        _stop_reading(job)
    elif known and known.ocr_pending:
        if _store(job, _recognize(job, known)):
            raise Requeue(max(job.priority, Priority.DEFERRED))
    elif (known or pending_file(job)) and (text := _extract(job, known)) and _store(job, text):
        # Whoever waits for a photo needs only to see it.
        raise Requeue(max(job.priority, Priority.DEFERRED) if text.outcome == "image" else None)


def _extract(job: Job, known: DocumentText | None) -> DocumentText | None:
    match _parse(job, "extract"):
        case [{"outcome": "image", "jpeg": jpeg}]:
            with files.draft_file(job.settings) as draft:
                draft.write_bytes(base64.b64decode(jpeg))
                files.describe(draft)  # which makes it durable
                with job.writing():
                    if files.unfinished_text(job.connection, job.sha256) or pending_file(job):
                        draft.replace(scaled_image_path(job.settings, job.sha256))
            return DocumentText("image", "", False, [1], [1])
        case [{"outcome": "document", "pages": pages, "scans": scans, "is_cut": is_cut}]:
            is_cut = is_cut or len(scans) > MAX_SCANNED_PAGES
            return DocumentText("document", joined_pages(pages), is_cut, scans, scans[:MAX_SCANNED_PAGES])
        case records if not known:
            settle_file(job, "unsupported" if records else "failed")
    return known


def _recognize(job: Job, known: DocumentText) -> DocumentText:
    asked = known.ocr_pending[:PAGES_PER_RUN]
    records = _parse(job, "ocr", *asked)
    if not records:
        raise TransientError("the OCR engine does not start")
    pages = pages_of(known.text)
    for record in records[1:]:
        index = record["page"] - 1
        seen = pages[index].split("\n")
        pages[index] = "\n".join([*(line for line in record["text"].split("\n") if line not in seen), *seen])
    # The parser died on the page after its last record. That one is left out.
    has_failed = len(records) <= len(asked)
    rest = known.ocr_pending[min(len(records), len(asked)) :]
    return replace(known, text=joined_pages(pages), is_cut=known.is_cut or has_failed, ocr_pending=rest)


def _store(job: Job, text: DocumentText) -> bool:
    """Store the text and make it searchable. Returns whether pages remain for OCR."""
    terms = document_terms(text.text)  # outside the lock, since a long text takes a while
    with job.writing():
        return files.store_text(job.connection, job.sha256, text, terms) and bool(text.ocr_pending)


def _stop_reading(job: Job) -> None:
    """Keep what has been read of the file, or mark it as failed if that is nothing."""
    if known := files.unfinished_text(job.connection, job.sha256):
        _store(job, replace(known, is_cut=known.is_cut or bool(known.ocr_pending), ocr_pending=[]))
    else:
        fail_file(job)


def _render(job: Job, has_failed: bool = False) -> None:
    digest, page = job.subject.split(":")
    path = file_path(job.settings, bytes.fromhex(digest))
    records = run_parser(path, "render", int(page), is_urgent=True) if path.exists() and not has_failed else []
    jpeg = base64.b64decode(records[0]["jpeg"]) if records else None
    with job.writing():
        files.store_page_image(job.connection, bytes.fromhex(digest), int(page), jpeg)


def _parse(job: Job, task: str, *pages: int) -> list[dict[str, Any]]:
    return run_parser(file_path(job.settings, job.sha256), task, *pages, is_urgent=job.priority == Priority.ON_DEMAND)


HANDLERS = {
    "extract": Handler(_read, give_up=_stop_reading),
    "render": Handler(_render, give_up=partial(_render, has_failed=True)),
}
