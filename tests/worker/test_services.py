import itertools

import httpx2
import psutil
import pytest
import redis

from recado_core.jobs import queue
from recado_core.status.speech import speech_status
from recado_worker.transcription.service import NICENESS
from tests.support.media import GARDEN, hosted, recording, samples_of, silence
from tests.support.stack import OWNER_TOKEN, is_running
from tests.support.workers import running_workers

_lengths = itertools.count(1)


@pytest.fixture(scope="module")
def workers(cluster, redis_server, whatsapp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with (
        cluster.database() as db,
        running_workers(db, redis_server, whatsapp, folder, "flower", "worker", "transcriber") as workers,
    ):
        yield workers


def arrive(workers, wa, repeats=1):
    """A note that no other test has sent."""
    note = hosted(wa, recording(*[samples_of("en-train")] * repeats, silence(next(_lengths) / 100)))
    workers.db.store(note)
    return note


def wait_until_held(workers):
    query = "SELECT id FROM job WHERE kind = 'transcribe' AND worker_id IS NOT NULL"
    return workers.wait_for(lambda: workers.db.value(query), "the transcriber to start a note")


def test_the_model_is_made_ready_unasked_in_a_child_of_low_priority(workers):
    workers.wait_for(lambda: speech_status(workers.db.admin).state == "ready", "the model")
    assert workers.child("transcriber").nice() == min(19, psutil.Process().nice() + NICENESS)


def test_flower_wants_the_owners_token_changes_nothing_and_shows_only_kinds_and_ids(workers, wa):
    with httpx2.Client(base_url=f"http://127.0.0.1:{workers.settings.flower_port}", trust_env=False) as flower:
        workers.wait_for(lambda: psutil.Process(workers.processes["flower"].pid).net_connections("tcp"), "Flower")
        assert [flower.get("/", auth=auth).status_code for auth in (None, ("owner", "wrong"), ("", "é"))] == [401] * 3
        flower.auth = ("anyone", OWNER_TOKEN)
        workers.wait_for(lambda: "transcriber@" in flower.get("/workers?json=1").text, "Flower to see the workers")
        workers.db.store(note := hosted(wa, GARDEN))
        workers.wait_for_transcript(note)
        tasks = workers.wait_for(lambda: "transcribe" in (text := flower.get("/api/tasks").text) and text, "a task")
        assert flower.post("/api/task/send-task/download", json={"args": [1]}).status_code == 403
    assert "download" in tasks and "garden" not in tasks + workers.log()
    listening = psutil.Process(workers.processes["flower"].pid).net_connections("tcp")
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_notes_are_transcribed_although_redis_is_wiped_under_them(workers, wa, redis_server):
    notes = [arrive(workers, wa) for _ in range(6)]
    wait_until_held(workers)
    with redis.Redis.from_url(redis_server) as client:
        client.flushall()
    for note in notes:
        workers.wait_for_transcript(note)


def test_a_note_whose_child_is_killed_is_taken_up_by_the_next(workers, wa):
    note = arrive(workers, wa, repeats=8)
    wait_until_held(workers)
    workers.child("transcriber").kill()
    workers.wait_for_transcript(note)


def test_an_owners_job_that_always_crashes_is_given_up_with_a_sentence_and_holds_up_no_note(workers, wa):
    db = workers.db
    job_id = queue.submit(db.admin, "forget", {"chat": "a secret name"})
    workers.wait_for_transcript(arrive(workers, wa))
    workers.wait_for(lambda: db.value("SELECT attempts FROM job WHERE id = %s", [job_id]), "a crash")
    db.admin.execute("UPDATE job SET crash_count = 100, next_attempt_at = now() WHERE id = %s", [job_id])
    assert "given up" in workers.wait_for(lambda: queue.owner_job(db.admin, job_id).refusal, "its end")
    assert db.value("SELECT arguments FROM job WHERE id = %s", [job_id]) == {} and "secret" not in workers.log()


def test_a_stop_spends_no_attempt_and_an_idle_model_goes_with_its_process(workers, wa):
    note, child = arrive(workers, wa, repeats=8), workers.child("transcriber")
    job_id = wait_until_held(workers)
    child.suspend()
    assert workers.stop("transcriber") == 0
    assert workers.db.rows("SELECT worker_id, crash_count, attempts FROM job WHERE id = %s", [job_id]) == [(None, 0, 0)]
    workers.wait_for(lambda: not is_running(child), "the child to end")

    workers.start("transcriber", model_idle_seconds=1)
    child = workers.child("transcriber")
    workers.wait_for_transcript(note)
    workers.wait_for(lambda: not child.is_running(), "the idle child to end")
    assert not any("onnx" in mapped.path for mapped in workers.child("transcriber").memory_maps())
    workers.wait_for_transcript(arrive(workers, wa))
