"""What importers share: batch sizes, copying files into the archive, and the counts for the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from recado_core.api.imports import ImportQuestion
from recado_core.archive import files, import_log
from recado_core.events import MediaType
from recado_core.i18n import _
from recado_core.jobs.queue import Priority
from recado_core.text.formatting import format_number
from recado_worker.importers.bundle import Bundle
from recado_worker.runtime.job import Job

BATCH_MESSAGES = 300
BATCH_FILES = 20
MEDIA_TYPES: Mapping[str, MediaType] = {
    "voice": "audio",
    "audio": "audio",
    "photo": "image",
    "sticker": "image",
    "video": "video",
    "document": "document",
}


class NeedsAnswer(Exception):
    """Asks the owner a question. It is raised before anything is stored."""

    def __init__(self, question: ImportQuestion) -> None:
        self.question = question


@dataclass
class ImportContext:
    job: Job
    bundle: Bundle
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    import_id: int | None = None

    def start(self, source: str) -> None:
        """Put the import on the owner's list. Call it after the last question, and before the first write."""
        if self.import_id is None:
            self.import_id = import_log.start(
                self.job.connection, self.job.arguments["upload"], source, self.bundle.name
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the archive's lock, and record all that is written meanwhile, so that the import can be undone."""
        assert self.import_id
        before = self.counts.copy()
        with self.job.writing():
            import_log.record_as(self.job.connection, self.import_id)
            yield
            added = self.counts - before
            import_log.count(self.job.connection, self.import_id, added["added"], added["files"])

    @contextmanager
    def drafts(self, paths: Iterable[str]) -> Iterator[dict[str, files.DraftFile]]:
        """Yield copies of these files, made before the lock is taken. Those not kept are removed."""
        with ExitStack() as stack:
            drafts = {}
            for path in set(paths):
                target = stack.enter_context(files.draft_file(self.job.settings))
                self.bundle.copy(path, target)
                drafts[path] = files.describe(target)
            yield drafts

    def add_files(self, drafts: Iterable[files.DraftFile], priority: Priority = Priority.HISTORY) -> None:
        """Add the files to the archive and queue their audio. Call it inside `writing`, after their messages."""
        connection = self.job.connection
        for draft in drafts:
            known = connection.execute("SELECT FROM file WHERE sha256 = %s AND on_disk", [draft.sha256]).rowcount
            if files.add_file(connection, self.job.settings, draft, priority) and not known:
                self.counts["files"] += 1
            asked = connection.execute(
                """SELECT want_media(message_id, %s) FROM attachment JOIN file USING (sha256)
                   WHERE sha256 = %s AND media_type = 'audio' AND outcome IS NULL""",
                [int(priority), draft.sha256],
            )
            self.counts["to_transcribe"] += bool(asked.rowcount)

    def sentences(self) -> list[str]:
        counted = {
            "known": _("Messages left as they were, being here already, forgotten or expired: {count}."),
            "files": _("Files added: {count}."),
            "transcripts": _("Transcripts added: {count}."),
            "to_transcribe": _("Voice notes that will now be transcribed: {count}."),
            "files_lacking": _("Messages whose file did not come with them: {count}."),
            "withheld": _("View-once, deleted and disappeared messages, whose content was left out: {count}."),
            "system": _("System lines left out, such as the notice on encryption: {count}."),
            "not_chats": _("Status updates and channel posts left out: {count}."),
            "unreadable": _("Rows that could not be read: {count}."),
        }
        counts = self.counts + Counter(known=self.counts["read"] - self.counts["added"])
        return [
            text.format(count=format_number(counts[name])) for name, text in counted.items() if counts[name]
        ] + self.notes
