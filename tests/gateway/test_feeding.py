"""From the spool, through real Redis and ingest, into Postgres."""

import random
import subprocess
import sys
from contextlib import closing

import pytest
import redis

from recado_core.api.stream import BATCH_EVENTS, batches_key
from recado_core.events import Account
from recado_gateway.convert import Converter
from recado_gateway.inbox import Inbox
from recado_gateway.spool import feeder
from recado_ingest.main import take_what_is_waiting
from tests.gateway.archive import texts
from tests.gateway.protobufs import NOW, SecretsInMemory, blob, live_event, row
from tests.support.samples import ACCOUNT, CARLA


class FeedingRig:
    """The two feeders and ingest, moved one step at a time."""

    def __init__(self, folder, db, streams):
        self.folder, self.streams, self._connection = folder, streams, db.connect("ingest")
        self.restart()
        self.inbox.set_account(ACCOUNT)

    def restart(self):
        self.inbox = Inbox(self.folder)
        converter = Converter(SecretsInMemory(), lambda: ACCOUNT)
        self._feeders = [feeder.Feeder(self.inbox, lane, converter, self.streams) for lane in self.inbox.lanes]

    def receive(self, text):
        self.inbox.add("Message", live_event(text).SerializePartialToString())

    def receive_history(self, texts):
        rows = (row(text, at=NOW - 10_000 + n) for n, text in enumerate(texts))
        self.inbox.add("HistorySync", blob(*rows).SerializePartialToString())

    def feed(self):
        for each in self._feeders:
            each.step()

    def ingest(self):
        return take_what_is_waiting(self._connection, self.streams, wait_ms=None)

    def settle(self):
        for _ in range(2):
            self.feed()
            while self.ingest():
                self.feed()

    def is_empty(self):
        return not any(lane.last_number() for lane in self.inbox.lanes.values())

    def read_spool(self):
        """By another process: closing a file here would drop SQLite's locks on it."""
        return subprocess.check_output(["cat", *(self.folder / "spool").iterdir()])


@pytest.fixture
def pipeline(tmp_path, db, redis_url, monkeypatch):
    monkeypatch.setattr(feeder, "_TRIM_SECONDS", 0)
    with closing(redis.Redis.from_url(redis_url, protocol=2)) as streams:
        yield FeedingRig(tmp_path, db, streams)


def test_what_postgres_has_leaves_the_disk_and_the_spool_does_not_grow(pipeline, db):
    pipeline.settle()
    empty_size = len(pipeline.read_spool())
    for round in range(3):
        pipeline.receive(f"marcador {round}")
        pipeline.receive_history(f"marcador {round} {n} {'x' * 500}" for n in range(300))
        assert b"marcador" in pipeline.read_spool()
        pipeline.settle()
        assert b"marcador" not in pipeline.read_spool()
        assert len(pipeline.read_spool()) == empty_size
    assert len(texts(db)) == 903


def test_redis_holds_only_a_window_while_ingest_is_away_and_live_messages_pass_history(pipeline, db):
    pipeline.receive_history(f"old {n}" for n in range(BATCH_EVENTS * (feeder.WINDOW + 2)))
    pipeline.receive("new")
    for _ in range(5):
        pipeline.feed()
    assert pipeline.streams.xlen(batches_key("history")) == feeder.WINDOW
    pipeline.ingest()
    assert "new" in texts(db) and len(texts(db)) <= BATCH_EVENTS + 1
    assert pipeline.inbox.lanes["history"].last_number() == 1


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_or_doubled_by_wipes_lost_batches_and_restarts(pipeline, db, monkeypatch, seed):
    monkeypatch.setattr(feeder, "BATCH_EVENTS", 3)
    chance, received = random.Random(seed), []

    def receive():
        received.append(f"live {len(received)}")
        pipeline.receive(received[-1])

    def receive_history():
        batch = [f"old {len(received) + n}" for n in range(chance.randrange(40))]
        received.extend(batch)
        pipeline.receive_history(batch)

    def lose_a_batch():
        key = batches_key(chance.choice(["live", "history"]))
        if entries := pipeline.streams.xrange(key):
            pipeline.streams.xdel(key, chance.choice(entries)[0])

    steps = [
        receive,
        receive_history,
        pipeline.feed,
        pipeline.ingest,
        lose_a_batch,
        pipeline.streams.flushall,
        pipeline.restart,
    ]
    for step in chance.choices(steps, [6, 1, 8, 5, 3, 1, 1], k=150):
        step()
    pipeline.settle()
    assert sorted(texts(db)) == sorted(received)
    assert pipeline.is_empty()


def test_a_spool_put_back_from_a_copy_does_not_skip_new_messages(pipeline, db, tmp_path):
    for n in range(5):
        pipeline.receive(f"before {n}")
    pipeline.settle()
    pipeline.folder = tmp_path / "as it was at first"
    pipeline.restart()
    pipeline.inbox.set_account(ACCOUNT)
    pipeline.receive("after")
    pipeline.settle()
    assert texts(db)[-1] == "after"


def test_feeding_goes_on_after_the_archive_is_restored_to_an_earlier_day(pipeline, db):
    pipeline.receive("before")
    pipeline.settle()
    db.admin.execute("DELETE FROM lane_position")
    pipeline.receive("after")
    pipeline.settle()
    assert texts(db) == ["before", "after"] and pipeline.is_empty()


@pytest.mark.parametrize("is_accepted", [True, False])
def test_another_accounts_messages_wait_for_the_owner_even_across_a_restart(pipeline, db, is_accepted):
    pipeline.receive("ours")
    pipeline.inbox.set_account(Account(phone=CARLA))
    pipeline.receive("theirs")
    pipeline.restart()
    pipeline.settle()
    assert (texts(db), pipeline.inbox.head().state) == (["ours"], "other_account")

    if is_accepted:
        pipeline.inbox.accept_pending_account()
    else:
        pipeline.inbox.drop_pending_account()
        pipeline.inbox.set_account(ACCOUNT)
    pipeline.receive("next")
    pipeline.settle()
    assert texts(db) == (["ours", "theirs", "next"] if is_accepted else ["ours", "next"])
    assert db.value("SELECT account_phone FROM bridge") == (CARLA if is_accepted else ACCOUNT.phone)
    assert b"theirs" not in pipeline.read_spool()


def test_the_gateways_main_process_never_loads_the_go_runtime():
    modules = "recado_gateway.service, recado_gateway.backends.neonize.backend, recado_gateway.backends.demo.backend"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'neonize' not in sys.modules"], check=True)
