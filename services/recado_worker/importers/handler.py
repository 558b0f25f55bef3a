"""The import job: detects an upload's format, runs its importer, and deletes the upload."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recado_core.api.imports import ImportArguments, JobReport, transfer_path
from recado_core.archive import import_log
from recado_core.config.stored_preferences import load_preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups.crypt15 import is_crypt15
from recado_worker.importers.batch import ImportContext, NeedsAnswer
from recado_worker.importers.bundle import folder_of, open_bundle
from recado_worker.importers.chat_export.importing import import_chat
from recado_worker.importers.chat_export.prescan import find_chat_text
from recado_worker.importers.databases import find_databases, open_databases
from recado_worker.importers.other_bridges.importing import import_bridge
from recado_worker.importers.other_bridges.lists import import_lists
from recado_worker.importers.phone_backup.importing import find_increments, import_phone_backup, is_phone_database
from recado_worker.runtime.job import Job


def import_upload(job: Job) -> dict[str, Any]:
    """Import an upload. It is kept after an unexpected error, since the job then runs again."""
    arguments = ImportArguments.model_validate(job.arguments)
    upload = transfer_path(job.settings, arguments.upload)
    if not upload.exists():
        raise Refusal(_("The upload is gone: it is kept for an hour at most. Import the file again."), 410)
    try:
        with (
            open_bundle(upload, arguments.file_name, job.settings.min_free_mb) as bundle,
            TemporaryDirectory(prefix=f"{arguments.upload}.", dir=upload.parent) as scratch,
        ):
            context = ImportContext(job, bundle)
            report = _import(context, arguments, Path(scratch))
            if context.import_id:
                import_log.finish(job.connection, context.import_id)
                report.import_id = context.import_id
    except NeedsAnswer as needed:
        upload.touch()
        return JobReport(question=needed.question, asked_of=arguments).model_dump()
    except Refusal:
        upload.unlink(missing_ok=True)
        raise
    upload.unlink(missing_ok=True)
    return report.model_dump()


def _import(context: ImportContext, arguments: ImportArguments, scratch: Path) -> JobReport:
    preferences = load_preferences(context.job.connection)
    databases = find_databases(context.bundle)
    increments = find_increments(context.bundle)
    # Anyone can send a database as an attachment, so a chat's text outranks one that lies beside it.
    depth = min((path.count("/") for path in databases), default=0 if increments else None)
    if text := find_chat_text(context.bundle, depth):
        return import_chat(context, text, arguments, preferences, scratch)
    has_lists = import_lists(context, preferences)  # first, so that the vocabulary corrects the transcripts
    if databases or increments:
        with open_databases(context, databases, scratch) as opened:
            if increments or any(map(is_phone_database, opened)):
                return import_phone_backup(context, opened, arguments.yes, preferences, scratch)
            return import_bridge(context, opened, folder_of(databases[0]))
    if has_lists:
        return JobReport(sentences=context.sentences(), counts=context.counts)
    if any(is_crypt15(context.bundle.head(path, 4096)) for path in islice(context.bundle.sizes, 1)):
        raise Refusal(
            _("This backup is encrypted. Name its file or folder in the command, which then asks for the key.")
        )
    raise Refusal(
        _(
            "No line of this starts like a message in a WhatsApp chat export, such as “13/03/2025 14:30 - Ana: oi”, "
            "and it is no database of whatsapp-reader, whatsapp-mcp or wacli. Give the .txt or .zip as WhatsApp "
            "made it, or the other bridge's folder."
        )
    )
