import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from recado_core.db.connection import connect, scalar
from tests.load.account import BLOB_MESSAGES, PEOPLE, blob, stored, words
from tests.support.media import GARDEN
from tests.support.probes import rest_of
from tests.support.stack import running_stack

pytestmark = pytest.mark.load

AGENTS, BLOBS, VOICE_NOTES = 20, 12, 100
_THINKING_SECONDS = 0.25  # far less than a model takes between two calls


def test_twenty_agents_read_without_an_error_through_a_history_sync_and_a_transcription_backlog():
    rng, all_in, has_ended = random.Random(1), threading.Barrier(AGENTS + 1, timeout=120), threading.Event()
    with running_stack() as stack, connect(stack.database_url()) as connection, ThreadPoolExecutor(AGENTS) as threads:
        for phone in PEOPLE:
            stack.wa.deliver(phone, words(rng, 5), wait=False)
        stack.wait_for(lambda: stored(connection) == len(PEOPLE), "a chat with everyone")
        agents = [threads.submit(keep_reading, stack, number, all_in, has_ended) for number in range(AGENTS)]
        try:
            all_in.wait()
            for number in range(VOICE_NOTES):
                stack.wa.deliver(rng.choice(PEOPLE), stack.wa.voice_note(GARDEN + bytes([number]), 4), wait=False)
            for number in range(BLOBS):
                stack.wa.history(blob(number, rng))
            total = len(PEOPLE) + VOICE_NOTES + BLOBS * BLOB_MESSAGES
            stack.wait_for(lambda: stored(connection) == total, "the history", 900)
            heard = "SELECT count(*) FROM media WHERE text LIKE '%garden%'"
            stack.wait_for(lambda: scalar(connection, heard) == VOICE_NOTES, "every transcript", 900)
        finally:
            has_ended.set()
        times = [agent.result() for agent in agents]
        assert all(times) and "Traceback" not in stack.log() and "Starting it again" not in stack.log()
    calls = sorted(seconds * 1000 for each in times for seconds in each)
    print(f"\n{len(calls):,} calls, no error: median {statistics.median(calls):.0f} ms, slowest {calls[-1]:.0f} ms")


def keep_reading(stack, number, all_in, has_ended):
    """A third each over /sse, /mcp and REST. Any refusal raises. Returns the seconds of each call."""
    rng, times = random.Random(number), []
    with ExitStack() as held:
        if path := ("/sse", "/mcp", None)[number % 3]:
            call = held.enter_context(stack.agent(path=path)).call
        else:
            rest = held.enter_context(rest_of(stack))

            def call(tool, **arguments):
                rest.post(f"/{tool}", json=arguments).raise_for_status()

        all_in.wait()
        while not has_ended.wait(_THINKING_SECONDS):
            tool, arguments = rng.choice(reads(rng))
            began = time.perf_counter()
            call(tool, **arguments)
            times.append(time.perf_counter() - began)
    return times


def reads(rng):
    return [
        ("list_chats", {}),
        ("read_messages", {}),
        ("read_messages", {"chat": rng.choice(PEOPLE)}),
        ("search_messages", {"query": words(rng, rng.randint(1, 2))}),
        ("last_interaction", {"chat": rng.choice(PEOPLE)}),
        ("list_follow_ups", {"who": "waiting_for_me"}),
        ("catch_up", {"since": "1d"}),
        ("bridge_status", {}),
    ]
