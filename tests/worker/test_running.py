import threading

import psycopg
import pytest

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.jobs import queue
from recado_worker.runtime import runner
from recado_worker.runtime.job import Handler
from tests.support.jobs import run_due_jobs
from tests.support.waiting import wait_for


@pytest.fixture
def run(db):
    return lambda handler: run_due_jobs(Settings(database_url=db.url("worker")), {"task": Handler(handler)})


def test_a_job_asked_for_twice_runs_once_and_once_more_if_asked_for_meanwhile(db, run):
    for _ in range(2):
        queue.enqueue(db.admin, "task")
    assert run(lambda job: queue.enqueue(db.admin, "task") if job.turn == 1 else None) == 2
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
    monkeypatch.setattr(runner, "LEASE_SECONDS", 0.2)
    queue.enqueue(db.admin, "task")

    def work(job):
        first = db.value("SELECT lease_until FROM job")
        wait_for(lambda: db.value("SELECT lease_until FROM job") > first, "a renewal", 10)

    assert run(work) == 1 and db.rows("SELECT FROM job") == []


def test_a_worker_whose_job_was_taken_over_writes_nothing(db, run):
    wrote = threading.Event()
    queue.enqueue(db.admin, "task")

    def work(job):
        db.admin.execute("UPDATE job SET turn = turn + 1, holder = 'another'")
        with job.writing():
            wrote.set()

    run(work)
    assert not wrote.is_set() and db.value("SELECT holder FROM job") == "another"


def test_losing_postgres_is_not_held_against_a_job(db, run):
    queue.enqueue(db.admin, "task")
    run(lambda job: job.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())"))
    assert db.rows("SELECT strikes, attempts, holder FROM job") == [(0, 1, None)]


def test_an_unforeseen_error_is_tried_later_and_its_words_stay_out_of_the_log(db, run, caplog):
    def work(job):
        raise psycopg.DataError("what Ana said")

    queue.enqueue(db.admin, "task")
    assert run(work) == 1 and db.rows("SELECT strikes, next_attempt_at > now() AS waits FROM job") == [(1, True)]
    assert caplog.messages == ["Job 1 (task) failed: DataError."]
