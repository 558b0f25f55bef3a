from ctypes import c_int

import pytest

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool
from recado_speech import open_engine
from recado_worker import service
from recado_worker.media.extraction import sandbox
from recado_worker.transcription import status
from recado_worker.transcription.transcriber import Transcriber
from tests.fake_whatsapp import FakeWhatsApp
from tests.support.jobs import run_due_jobs
from tests.support.stack import MODEL


class Pipeline:
    """The worker's and the transcriber's handlers, run step by step in this process."""

    def __init__(self, db, settings, pool, whisper):
        self.db, self.settings, self._pool = db, settings, pool
        self.handlers = service.thread_handlers(settings)
        self.open_loads = c_int(0)
        self.start_transcriber(lambda _: whisper)

    def start_transcriber(self, opener=open_engine, **changes):
        settings = self.settings.model_copy(update=changes)
        status.announce(settings)
        self.transcriber = Transcriber(settings, self._pool, "test", opener, self.open_loads)
        self.transcriber.recover()

    def work(self, limit=1000):
        return run_due_jobs(self.settings, self.handlers, limit)

    def work_through_waits(self):
        while self.work():
            self.skip_waits()

    def transcribe(self, limit=1000):
        runner = self.transcriber.runner
        for _ in range(limit):
            if not (self.transcriber.is_ready() and run_due_jobs(runner.settings, runner.handlers, 1)):
                break

    def run(self):
        self.work()
        self.transcribe()

    def run_job(self, kind):
        self.db.rows("SELECT enqueue(%s, '', 3)", [kind])
        self.work()

    def skip_waits(self):
        self.db.admin.execute("UPDATE job SET next_attempt_at = now()")
        self.db.admin.execute("UPDATE speech_engine SET resume_at = now() WHERE state <> 'off'")

    def ask(self, event):
        self.db.rows("SELECT request_media(id) FROM message WHERE wa_id = %s", [event.id])

    def media(self, event):
        (row,) = self.db.rows("SELECT media.* FROM media JOIN message ON id = message_id WHERE wa_id = %s", [event.id])
        return row

    def statuses(self, *events):
        return [self.media(event).status for event in events]

    def files(self):
        return sorted(path.name for path in self.settings.folder("media").glob("*") if path.suffix != ".json")


@pytest.fixture(scope="session")
def whisper():
    engine = open_engine(Settings(model=MODEL))
    engine.prepare()
    return engine


@pytest.fixture(scope="module")
def whatsapp(tmp_path_factory):
    with FakeWhatsApp(tmp_path_factory.mktemp("whatsapp")) as wa:
        yield wa


@pytest.fixture
def wa(whatsapp):
    whatsapp.recover()
    whatsapp.downloads.clear()
    return whatsapp


@pytest.fixture
def pipeline(db, wa, whisper, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "NICENESS", 0)  # or other tests would starve the parsers
    monkeypatch.setenv("SSL_CERT_FILE", wa.env()["SSL_CERT_FILE"])
    settings = Settings(home=tmp_path, database_url=db.url("worker"), proxy=wa.proxy_url, model=MODEL)
    with open_pool(settings.database_url) as pool:
        yield Pipeline(db, settings, pool, whisper)
