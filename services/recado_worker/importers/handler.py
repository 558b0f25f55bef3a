"""The import job: telling what an upload is, and leaving nothing of it behind."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recado_core.api.imports import Import, Report, transfer_path
from recado_core.config.stored_preferences import load_preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_worker.importers.batch import Importer, NeedsAnswer
from recado_worker.importers.bundle import open_bundle
from recado_worker.importers.chat_export.importing import import_chat
from recado_worker.importers.chat_export.prescan import find_chat_text
from recado_worker.importers.other_bridges.importing import find_databases, import_bridge
from recado_worker.importers.other_bridges.lists import import_lists
from recado_worker.runtime.job import Job


def import_upload(job: Job) -> dict[str, Any]:
    """After any other error the job runs again, so the upload stays."""
    order = Import.model_validate(job.arguments)
    upload = transfer_path(job.settings, order.upload)
    if not upload.exists():
        raise Refusal(_("The upload is gone: it is kept for an hour at most. Import the file again."), 410)
    try:
        with (
            open_bundle(upload, order.file_name, job.settings.min_free_mb) as bundle,
            TemporaryDirectory(prefix=f"{order.upload}.", dir=upload.parent) as scratch,
        ):
            report = _import(Importer(job, bundle), order, Path(scratch))
    except NeedsAnswer as asking:
        upload.touch()
        return Report(question=asking.question, asked_of=order).model_dump()
    except Refusal:
        upload.unlink(missing_ok=True)
        raise
    upload.unlink(missing_ok=True)
    return report.model_dump()


def _import(importer: Importer, order: Import, scratch: Path) -> Report:
    preferences = load_preferences(importer.job.connection)
    databases = find_databases(importer.bundle)
    # Anyone can send a database as an attachment, so a chat's text outranks one that lies beside it.
    depth = min((path.count("/") for path in databases), default=None)
    if text := find_chat_text(importer.bundle, depth):
        return import_chat(importer, text, order, preferences, scratch)
    has_lists = import_lists(importer, preferences)  # first, so that the vocabulary corrects the transcripts
    if databases:
        return import_bridge(importer, databases, scratch)
    if has_lists:
        return Report(sentences=importer.sentences(), counts=importer.counts)
    raise Refusal(
        _(
            "No line of this starts like a message in a WhatsApp chat export, such as `13/03/2025 14:30 - Ana: oi`, "
            "and it is no database of whatsapp-reader, whatsapp-mcp or wacli. Give the .txt or .zip as WhatsApp "
            "made it, or the other bridge's folder."
        )
    )
