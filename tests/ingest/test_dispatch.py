import base64
import json
import os
import time

import pytest
import redis

from recado_core.config.settings import Settings
from recado_core.jobs import queue as jobs
from recado_core.jobs.broker import list_key
from recado_core.jobs.kinds import QUEUES, Priority
from recado_core.jobs.leases import Lease, due_jobs
from recado_ingest import dispatch
from tests.support.samples import ANA, BRUNO, CARLA, message, voice_note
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
        dispatcher.dispatch_due()
    assert offered(broker, "transcribe") == [[1]]


def test_one_lost_message_is_sent_again_while_its_neighbours_still_wait(db, broker, dispatcher, monkeypatch):
    monkeypatch.setattr(dispatch, "LOST_AFTER_SECONDS", 1e-6)
    add(db, "download", 3)
    dispatcher.dispatch_due()
    broker.rpop(list_key("download", Priority.LIVE))  # as a worker does that dies before its claim
    for _ in range(2):
        dispatcher.dispatch_due()
    assert offered(broker, "download") == [[2], [3], [1]]


def test_a_live_note_is_offered_although_history_fills_its_own_list(db, broker, dispatcher):
    add(db, "transcribe", 50, Priority.HISTORY)
    dispatcher.dispatch_due()
    add(db, "transcribe", 1)
    dispatcher.dispatch_due()
    assert offered(broker, "transcribe") == [[51]]


def test_a_full_queue_holds_up_no_other_and_gives_a_free_slot_to_the_most_urgent(db, broker, dispatcher):
    add(db, "download", QUEUES["download"].slots - 1)
    for _ in range(QUEUES["owner"].slots):
        jobs.submit(db.admin, "import", {})
    db.admin.execute("UPDATE job SET worker_id = 'someone', lease_until = now() + interval '1 minute'")
    jobs.submit(db.admin, "import", {})
    add(db, "download", 2, Priority.HISTORY)
    add(db, "download", 1)
    dispatcher.dispatch_due()
    assert offered(broker, "download") == [[db.value("SELECT max(id) FROM job")]]
    assert offered(broker, "download", Priority.HISTORY) == offered(broker, "owner", Priority.ON_DEMAND) == []


def test_a_dead_workers_job_is_offered_again_once_its_lease_lapses(db, broker, dispatcher):
    add(db, "download", 2)
    db.admin.execute("UPDATE job SET worker_id = 'someone', lease_until = now() + (id * 2 - 3) * interval '1 minute'")
    dispatcher.dispatch_due()
    assert offered(broker, "download") == [[1]]


def test_what_is_not_due_or_is_paused_stays_in_postgres_and_sets_the_next_round(db, broker, dispatcher):
    add(db, "download", 1)
    db.admin.execute("UPDATE job SET next_attempt_at = now() + interval '4 seconds'")
    add(db, "transcribe", 1)
    db.admin.execute("UPDATE speech_engine SET resume_at = 'infinity'")
    assert 0 < dispatcher.dispatch_due() <= 4 and broker.keys() == []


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
        add(db, "extract", 1)
        wait_for(lambda: offered(broker, "extract"), "an offer over a new connection")


def test_background_work_leaves_a_slot_for_what_is_urgent(db, broker, dispatcher):
    add(db, "download", 10, Priority.HISTORY)
    dispatcher.dispatch_due()
    add(db, "download", 1)
    dispatcher.dispatch_due()
    assert len(offered(broker, "download", Priority.HISTORY)) == QUEUES["download"].slots - 1
    assert offered(broker, "download") == [[11]]


def take_all(db, after_each=lambda taken: None):
    """The messages whose downloads are due, in the order in which one worker would run them."""
    taken = []
    while due := due_jobs(db.admin):
        lease = Lease.claim(db.admin, due[0].id, "test")
        taken.append(db.value("SELECT wa_id FROM message WHERE id = %s", [int(lease.subject)]))
        lease.finish(db.admin, None)
        after_each(taken)
    return taken


def notes(count, chat, **fields):
    return [voice_note(chat, os.urandom(8), **fields) for _ in range(count)]


def test_senders_take_turns_and_known_people_go_first_in_each(db):
    flood, lead, client = notes(30, CARLA), notes(2, BRUNO), notes(3, ANA)
    db.store(message(ANA, from_me=True), *flood)
    order = take_all(db, lambda taken: db.store(*lead, *client) if len(taken) == 10 else None)
    turns = [client[0], flood[10], lead[0], client[1], flood[11], lead[1], client[2], flood[12], flood[13]]
    assert order[10:19] == [note.id for note in turns] and len(order) == 35


def test_a_flood_in_many_chats_is_still_one_senders(db):
    flood = [note for number in range(9) for note in notes(1, f"12036300000000000{number}@g.us", sender=CARLA)]
    db.store(*flood, lead := notes(1, BRUNO)[0])
    db.admin.execute("DELETE FROM job")
    db.rows("SELECT enqueue('download', id::text, 3, id) FROM (SELECT id FROM message ORDER BY id) every")
    assert take_all(db).index(lead.id) == 1


def test_history_goes_newest_first(db):
    ages = ((ANA, 9), (BRUNO, 1), (ANA, 5))
    old = [notes(1, chat, at=int(time.time()) - hours * 3600, origin="history")[0] for chat, hours in ages]
    db.store(*old)
    assert take_all(db) == [old[1].id, old[2].id, old[0].id]


def test_idle_work_waits_while_history_is_being_stored_and_not_for_a_gateway_that_has_died(db):
    def due_priorities():
        return [job.priority for job in due_jobs(db.admin)]

    add(db, "download", 1, Priority.HISTORY)
    add(db, "download", 1, Priority.IDLE)
    db.admin.execute("UPDATE bridge SET history_waiting = 3, beat_at = now()")
    assert due_priorities() == [Priority.HISTORY]
    db.admin.execute("UPDATE bridge SET beat_at = now() - interval '2 minutes'")
    assert due_priorities() == [Priority.HISTORY, Priority.IDLE]
    db.admin.execute("UPDATE bridge SET history_waiting = 0, beat_at = now()")
    assert due_priorities() == [Priority.HISTORY, Priority.IDLE]
