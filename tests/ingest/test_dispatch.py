import base64
import json

import pytest
import redis

from recado_core.config.settings import Settings
from recado_core.jobs import queue as jobs
from recado_core.jobs.broker import list_key
from recado_core.jobs.queue import SLOTS, Priority
from recado_ingest import dispatch
from tests.support.waiting import wait_for
from tests.support.workers import dispatching


@pytest.fixture
def broker(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def dispatcher(db, redis_url):
    with dispatch.Dispatcher(Settings(redis_url=redis_url), db.connect("ingest")) as dispatcher:
        yield dispatcher


def offered(broker, queue, priority=Priority.LIVE):
    """The arguments of each message in Redis, in the order in which they will be taken."""
    bodies = (json.loads(message)["body"] for message in reversed(broker.lrange(list_key(queue, priority), 0, -1)))
    return [json.loads(base64.b64decode(body))[0] for body in bodies]


def add(db, kind, count, priority=Priority.LIVE):
    db.rows("SELECT enqueue(%s, gen_random_uuid()::text, %s) FROM generate_series(1, %s)", [kind, int(priority), count])


def test_redis_holds_only_the_next_few_ids_however_long_no_worker_takes_them(db, broker, dispatcher, monkeypatch):
    monkeypatch.setattr(dispatch, "LOST_AFTER_SECONDS", 0)
    add(db, "transcribe", 500)
    for _ in range(5):
        dispatcher.hand_out()
    assert offered(broker, "transcribe") == [[number] for number in range(1, dispatch.WINDOW + 1)]


def test_one_lost_message_is_sent_again_while_its_neighbours_still_wait(db, broker, dispatcher, monkeypatch):
    monkeypatch.setattr(dispatch, "LOST_AFTER_SECONDS", 1e-6)
    add(db, "transcribe", 3)
    dispatcher.hand_out()
    broker.rpop(list_key("transcribe", Priority.LIVE))  # as a worker does that dies before its claim
    for _ in range(2):
        dispatcher.hand_out()
    assert offered(broker, "transcribe") == [[2], [3], [1]]


def test_a_live_note_is_offered_although_history_fills_its_own_list(db, broker, dispatcher):
    add(db, "transcribe", 50, Priority.HISTORY)
    dispatcher.hand_out()
    add(db, "transcribe", 1)
    dispatcher.hand_out()
    assert offered(broker, "transcribe") == [[51]]


def test_a_full_queue_holds_up_no_other_and_gives_a_free_slot_to_the_most_urgent(db, broker, dispatcher):
    add(db, "download", SLOTS["download"] - 1)
    for _ in range(SLOTS["owner"]):
        jobs.submit(db.admin, "import", {})
    db.admin.execute("UPDATE job SET holder = 'someone', lease_until = now() + interval '1 minute'")
    jobs.submit(db.admin, "import", {})
    add(db, "download", 2, Priority.HISTORY)
    add(db, "download", 1)
    dispatcher.hand_out()
    assert offered(broker, "download") == [[db.value("SELECT max(id) FROM job")]]
    assert offered(broker, "download", Priority.HISTORY) == offered(broker, "owner", Priority.ON_DEMAND) == []


def test_a_dead_workers_job_is_offered_again_once_its_lease_lapses(db, broker, dispatcher):
    add(db, "download", 2)
    db.admin.execute("UPDATE job SET holder = 'someone', lease_until = now() + (id * 2 - 3) * interval '1 minute'")
    dispatcher.hand_out()
    assert offered(broker, "download") == [[1]]


def test_what_is_not_due_or_is_paused_stays_in_postgres_and_sets_the_next_round(db, broker, dispatcher):
    add(db, "download", 1)
    db.admin.execute("UPDATE job SET next_attempt_at = now() + interval '4 seconds'")
    add(db, "transcribe", 1)
    db.admin.execute("UPDATE speech_engine SET resume_at = 'infinity'")
    assert 0 < dispatcher.hand_out() <= 4 and broker.keys() == []


def test_a_new_job_wakes_it_and_it_outlives_a_wiped_redis_and_a_lost_connection(db, broker, redis_url, monkeypatch):
    monkeypatch.setattr(dispatch, "IDLE_SECONDS", 600)
    monkeypatch.setattr(dispatch, "LOST_AFTER_SECONDS", 0.1)
    its_connection = "FROM pg_stat_activity WHERE usename = 'recado_ingest' AND datname = current_database()"
    with dispatching(db, redis_url):
        wait_for(lambda: db.rows(f"SELECT {its_connection} AND state = 'idle' AND query LIKE '%head%'"), "its round")
        add(db, "download", 1)
        assert wait_for(lambda: offered(broker, "download"), "an offer") == [[1]]
        broker.flushall()
        wait_for(lambda: offered(broker, "download"), "a second offer")
        db.rows(f"SELECT pg_terminate_backend(pid) {its_connection}")
        add(db, "read", 1)
        wait_for(lambda: offered(broker, "read"), "an offer over a new connection")
