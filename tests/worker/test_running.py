import threading

import psycopg
import pytest

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.jobs import leases, queue
from recado_core.jobs.kinds import KINDS, QUEUES
from recado_worker import subprocess_handlers
from recado_worker.runtime.job import Handler
from recado_worker.service import thread_handlers
from tests.support.jobs import run_due_jobs
from tests.support.waiting import wait_for


@pytest.fixture
def run(db):
    return lambda handler: run_due_jobs(Settings(database_url=db.url("worker")), {"task": Handler(handler)})


def test_a_job_asked_for_twice_runs_once_and_once_more_if_asked_for_meanwhile(db, run):
    for _ in range(2):
        queue.enqueue(db.admin, "task")
    assert run(lambda job: queue.enqueue(db.admin, "task") if job.lease.fencing_token == 1 else None) == 2
    assert db.rows("SELECT FROM job") == []


def test_the_owner_sees_progress_then_a_result_or_a_refusal(db, run):
    def work(job):
        job.report(done=1)
        if job.arguments["refuse"]:
            raise Refusal("No.")
        return {"count": 2}

    console = db.connect("console")
    ids = [queue.submit(console, "task", {"refuse": refuse}) for refuse in (False, True)]
    run(work)
    ended = [
        (job.is_finished, job.progress, job.result, job.refusal) for job in (queue.owner_job(console, id) for id in ids)
    ]
    assert ended == [(True, {"done": 1}, {"count": 2}, None), (True, {"done": 1}, None, "No.")]


def test_a_lease_is_renewed_while_its_job_runs(db, run, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.2)
    queue.enqueue(db.admin, "task")

    def work(job):
        first = db.value("SELECT lease_until FROM job")
        wait_for(lambda: db.value("SELECT lease_until FROM job") > first, "a renewal", 10)

    assert run(work) == 1 and db.rows("SELECT FROM job") == []


def test_a_worker_whose_job_was_taken_over_writes_nothing(db, run):
    wrote = threading.Event()
    queue.enqueue(db.admin, "task")

    def work(job):
        db.admin.execute("UPDATE job SET fencing_token = fencing_token + 1, worker_id = 'another'")
        with job.writing():
            wrote.set()

    run(work)
    assert not wrote.is_set() and db.value("SELECT worker_id FROM job") == "another"


def test_losing_postgres_is_not_held_against_a_job(db, run):
    queue.enqueue(db.admin, "task")
    run(lambda job: job.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())"))
    assert db.rows("SELECT crash_count, attempts, worker_id FROM job") == [(0, 1, None)]


def test_an_unforeseen_error_is_tried_later_and_its_words_stay_out_of_the_log(db, run, caplog):
    def work(job):
        raise psycopg.DataError("what Ana said")

    queue.enqueue(db.admin, "task")
    assert run(work) == 1 and db.rows("SELECT crash_count, next_attempt_at > now() AS waits FROM job") == [(1, True)]
    assert caplog.messages == ["Job 1 (task) failed: DataError."]


def test_every_kind_has_a_handler_where_its_queue_runs(tmp_path):
    handlers = {
        "thread": thread_handlers(Settings(home=tmp_path)),
        "subprocess": subprocess_handlers.HANDLERS,
        "transcriber": ["transcribe"],
    }
    assert {(place, name) for place, names in handlers.items() for name in names} == {
        (QUEUES[kind.queue].runs_in, name) for name, kind in KINDS.items()
    }
