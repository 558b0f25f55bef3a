"""Waits too long to sit through with the real library: a scripted session process, and a clock that it moves."""

import queue
from types import SimpleNamespace

import pytest

from recado_gateway.backends.base import Inbox
from recado_gateway.backends.neonize import attempt
from recado_gateway.backends.neonize.attempt import INTERRUPTED, UNSCANNED, Attempt
from recado_gateway.backends.neonize.disconnects import OUT_OF_REACH


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Plays news by the second, on a socket that stays open. Returns the ending, its second, and the state at each."""
    clock, inbox = SimpleNamespace(second=0), Inbox(tmp_path)
    monkeypatch.setattr(attempt, "time", SimpleNamespace(monotonic=lambda: clock.second))

    def follow(news, is_paired):
        states = []

        def next_news(timeout):
            states.append(inbox.status.record.state)
            clock.second += timeout
            if clock.second not in news:
                raise queue.Empty
            return news[clock.second]

        child = SimpleNamespace(news=SimpleNamespace(get=next_news), call=lambda *_, **__: (True, True), spooled_at=0)
        followed = Attempt(child, inbox, None, is_paired)
        ending = followed.follow(lambda: clock.second < 600)
        assert not followed.codes.qr
        return ending, clock.second, states

    return follow


def test_a_round_ends_soon_after_its_last_code_though_the_library_never_says_so(follow):
    ending, second, _ = follow({at: ("qr", f"2@{at}") for at in (1, 61, 81, 101, 121, 141)}, is_paired=False)
    assert ending is UNSCANNED and 161 < second < 180


def test_a_round_that_brings_no_code_is_given_up(follow):
    assert follow({}, is_paired=False)[:2] == (OUT_OF_REACH, 61)


def test_a_stalled_socket_is_reported_at_once_and_dialled_again_after_a_minute(follow):
    ending, second, states = follow({1: ("Connected", b""), 30: ("KeepAliveTimeout", b"")}, is_paired=True)
    assert (ending, second) == (OUT_OF_REACH, 91)
    assert states[29] == "connected" and set(states[30:]) == {"network_down"}


def test_a_stall_that_passes_keeps_its_connection(follow):
    news = {1: ("Connected", b""), 30: ("KeepAliveTimeout", b""), 50: ("KeepAliveRestored", b"")}
    ending, _, states = follow(news, is_paired=True)
    assert ending is INTERRUPTED and set(states[50:]) == {"connected"}
