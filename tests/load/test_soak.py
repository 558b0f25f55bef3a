import random
from contextlib import suppress

import psutil
import pytest

from recado_core.db.connection import connect, scalar
from tests.load.account import BLOB_MESSAGES, PEOPLE, blob, stored, words
from tests.support.media import GARDEN
from tests.support.probes import redis_of, rest_of
from tests.support.stack import running_stack

pytestmark = pytest.mark.load

ROUNDS, STAGES = 100, 5  # a round is a blob of history, some live messages, a voice note and some reads
LIVE, READS = 100, 10
WARM_STAGES = 2  # in which caches, pools and heaps reach their size
_SERVICES = ("gateway", "ingest", "worker", "transcriber", "flower", "guard", "mcp", "console", "postgres", "valkey")


def test_half_a_million_messages_leave_memory_redis_and_the_spool_no_larger():
    rng, samples = random.Random(1), []
    with running_stack() as stack, connect(stack.database_url()) as connection, rest_of(stack) as rest:
        for number in range(ROUNDS):
            stack.wa.history(blob(number, rng))
            for _ in range(LIVE):
                stack.wa.deliver(rng.choice(PEOPLE), words(rng, 8), wait=False)
            stack.wa.deliver(rng.choice(PEOPLE), stack.wa.voice_note(GARDEN + bytes([number]), 4))
            for _ in range(READS):
                rest.get("/search_messages", params={"query": words(rng, 1)}).raise_for_status()
            total = (number + 1) * (BLOB_MESSAGES + LIVE + 1)
            stack.wait_for(lambda total=total: stored(connection) >= total - 2 * BLOB_MESSAGES, "the archive")
            if (number + 1) % (ROUNDS // STAGES) == 0:
                stack.wait_for(lambda total=total: stored(connection) == total and is_idle(connection), "rest", 600)
                samples.append(sizes(stack))
        assert "Traceback" not in stack.log() and "Starting it again" not in stack.log()

    print(f"\nAfter each {total // STAGES:,} messages")
    for name in samples[0]:
        print(f"{name:20}", *(f"{sample[name]:8.1f}" for sample in samples))
    warm = {name: max(sample[name] for sample in samples[:WARM_STAGES]) for name in samples[0]}
    # A heap's size wanders, so growth is what neither of the last two samples has given back.
    late = {name: min(sample[name] for sample in samples[-2:]) for name in warm}
    assert {name: size for name, size in late.items() if size > warm[name] * 1.1 + 2} == {}


def is_idle(connection):
    waiting = "SELECT live_waiting + history_waiting + (SELECT count(*) FROM job WHERE subject <> '') FROM bridge"
    return scalar(connection, waiting) == 0


def sizes(stack):
    with redis_of(stack) as redis:
        in_redis = {"Redis, MB": redis.info("memory")["used_memory"] / 1e6, "Redis, keys": redis.dbsize()}
    spool = sum(path.stat().st_size for path in (stack.settings.folder("gateway") / "spool").iterdir())
    return (
        {f"{name}, MB": own_memory(stack.pid(name)) / 1e6 for name in _SERVICES} | in_redis | {"spool, MB": spool / 1e6}
    )


def own_memory(pid):
    """With its children, and without what is shared: Postgres's buffers have a fixed size, which they fill slowly."""
    parent, total = psutil.Process(pid), 0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += (memory := process.memory_info()).rss - memory.shared
    return total
