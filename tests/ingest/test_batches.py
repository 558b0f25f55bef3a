import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st

from recado_core.api.stream import EventBatch, batches_key, offset_after, position_key
from recado_ingest.main import take_what_is_waiting
from tests.support.samples import message


class Lane:
    def __init__(self, db, url):
        self.db, self.redis, self._connection = db, redis.Redis.from_url(url, protocol=2), db.connect("ingest")

    def send(self, start, end, *events, floor=0, spool="s", lines=b""):
        batch = EventBatch(spool, floor, start, end, lines or EventBatch.pack(events))
        self.redis.xadd(batches_key("live"), batch.to_fields())

    def send_entry(self, number, **options):
        self.send(offset_after(number - 1), offset_after(number), message(id=f"E{number}"), **options)

    def position(self, spool="s"):
        while take_what_is_waiting(self._connection, self.redis, wait_ms=1):
            pass
        stored = self.db.value("SELECT mark FROM lane_position WHERE spool = %s", [spool])
        assert int(self.redis.get(position_key(spool, "live"))) == stored
        assert self.redis.xlen(batches_key("live")) == 0
        return stored


@pytest.fixture
def lane(db, redis_url):
    return Lane(db, redis_url)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=12))
def test_the_position_never_passes_an_entry_that_is_missing(lane, numbers):
    lane.db.admin.execute("TRUNCATE chat, message, lane_position CASCADE")
    for number in numbers:
        lane.send_entry(number)
    first_missing = min(set(range(1, 8)) - set(numbers))
    assert lane.position() < offset_after(first_missing)
    for number in range(1, 7):
        lane.send_entry(number)
    assert lane.position() == offset_after(6)
    assert lane.db.value("SELECT count(*) FROM message") == 6


def test_a_lost_part_of_a_large_entry_holds_the_position(lane):
    lane.send(0, 1, message())
    lane.send(2, offset_after(1), message())
    assert lane.position() == 1


def test_a_database_that_is_behind_the_spools_floor_does_not_wait_for_what_is_gone(lane):
    lane.send_entry(9, floor=offset_after(8))
    assert lane.position() == offset_after(9)


def test_a_new_spool_starts_counting_again(lane):
    lane.send_entry(1)
    lane.send(0, offset_after(1), message(), spool="new")
    assert lane.position("new") == offset_after(1)
    assert lane.db.value("SELECT count(*) FROM message") == 2


def test_the_position_returns_to_a_wiped_redis_with_the_first_resend(lane):
    lane.send_entry(1)
    lane.position()
    lane.redis.flushall()
    lane.send_entry(1)
    assert lane.position() == offset_after(1)


def test_an_unreadable_event_is_a_dead_letter_and_blocks_nothing(lane):
    lane.redis.xadd(batches_key("live"), {"not": "a batch"})
    lane.send(0, offset_after(1), lines=b'{"type": "message"}\n\xff\n' + EventBatch.pack([message(text="a\u2028b\rc")]))
    assert lane.position() == offset_after(1)
    assert lane.db.value("SELECT count(*) FROM dead_letter") == 2
    assert lane.db.rows("SELECT text FROM message") == [("a\u2028b\rc",)]
