"""The keeping commands over a real console and database, with their jobs run in this process."""

import hashlib
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass

from recado_cli.commands.archive import commands
from recado_core import archive
from recado_core.archive import files
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import choose_preferences
from recado_core.errors import Refusal
from recado_core.jobs.leases import Lease
from recado_worker.runtime.job import Job
from recado_worker.subprocess_handlers import HANDLERS
from tests.support.console import RunningConsole, running_console
from tests.support.jobs import run_due_jobs
from tests.support.samples import ACCOUNT
from tests.support.servers import Database
from tests.support.waiting import wait_for

_WAITING = "SELECT count(*) FROM job WHERE for_owner AND finished_at IS NULL"


@dataclass
class ArchiveServices:
    db: Database
    console: RunningConsole
    settings: Settings  # the worker's

    def run(self, *arguments, **options):
        """What the command printed. A refusal is raised."""
        result = self.console.run(commands, *arguments, catch_exceptions=False, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def refusal(self, *arguments):
        try:
            printed = self.run(*arguments)
        except Refusal as refusal:
            return str(refusal)
        raise AssertionError(f"it was not refused: {printed}")

    def finished(self, job):
        def follow():
            return (now := self.console.api.get(f"/jobs/{job['id']}").json())["is_finished"] and now

        return wait_for(follow, "a job's end", 20)

    def write(self, name, content):
        """A file to import: text, bytes, or for a zip a dict of them."""
        path = self.settings.home / "incoming" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
                for inner, data in content.items():
                    packed.writestr(inner, data)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def add_file(self, content, transcript=None):
        """As if it had been downloaded, and transcribed. Returns where it lies."""
        with files.draft_file(self.settings) as path, archive.writing(self.db.admin):
            path.write_bytes(content)
            draft = files.describe(path)
            assert files.add_file(self.db.admin, self.settings, draft)
            if transcript:
                files.store_transcript(self.db.admin, draft.sha256, transcript, transcript, "pt", "local", "tiny")
        return self.settings.folder("media") / hashlib.sha256(content).hexdigest()

    def record_send(self, jid, text):
        self.db.admin.execute(
            "INSERT INTO audit (at, event, token_name, jid, aliases, text) VALUES (now(), 'sent', 'agent', %s, %s, %s)",
            [jid, [jid], text],
        )

    def run_job(self, handler):
        job_id = self.db.value("INSERT INTO job (kind, subject, priority) VALUES ('test', '', 6) RETURNING id")
        handler.run(Job(self.settings, self.db.connect("worker"), Lease(job_id, 0, "test", "", 6, {})))
        self.db.admin.execute("DELETE FROM job WHERE id = %s", [job_id])

    def texts(self):
        return [row.text for row in self.db.rows("SELECT text FROM message ORDER BY at, id")]

    def transfers(self):
        return list(self.settings.folder("transfers").glob("*"))

    def tables_holding(self, words):
        tables = self.db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        query = "SELECT count(*) FROM {} found WHERE found::text ILIKE %s OR found::text LIKE %s"
        patterns = [f"%{words}%", f"%{words.encode().hex()}%"]
        return [name for (name,) in tables if self.db.value(query.format(name), patterns)]


@contextmanager
def running_archive_services(db, paired=True):
    if paired:
        db.store(ACCOUNT)
        choose_preferences(db.admin, {"locale": "en"})
    with running_console(db) as console:
        settings = console.settings.model_copy(update={"database_url": db.url("worker")})
        watcher, stop = db.connect(), threading.Event()

        def work():
            while not stop.wait(0.01):
                if watcher.execute(_WAITING).fetchone().count:
                    run_due_jobs(settings, HANDLERS)

        worker = threading.Thread(target=work)
        worker.start()
        try:
            yield ArchiveServices(db, console, settings)
        finally:
            stop.set()
            worker.join()
