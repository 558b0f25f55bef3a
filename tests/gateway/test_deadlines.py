"""Waits too long to sit through with the real library: a scripted session process, and a clock that it moves."""

import queue
from types import SimpleNamespace

import pytest

from recado_gateway.backends.neonize import attempt
from recado_gateway.backends.neonize.attempt import INTERRUPTED, UNSCANNED, ConnectionAttempt
from recado_gateway.backends.neonize.disconnects import UNREACHABLE
from recado_gateway.inbox import Inbox


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Plays notifications by the second, on an open socket. Returns the reason, its second, and the state at each."""
    clock, inbox = SimpleNamespace(second=0), Inbox(tmp_path)
    monkeypatch.setattr(attempt, "time", SimpleNamespace(monotonic=lambda: clock.second))

    def run(notifications, is_paired, writes_until=0):
        states, store = [], SimpleNamespace(changed_at=lambda: min(clock.second, writes_until))

        def next_notification(timeout):
            states.append(inbox.status.current.state)
            clock.second += timeout
            if clock.second not in notifications:
                raise queue.Empty
            return notifications[clock.second]

        process = SimpleNamespace(
            notifications=SimpleNamespace(get=next_notification), call=lambda *_, **__: (True, True), spooled_at=0
        )
        running = ConnectionAttempt(process, inbox, store, is_paired)
        reason = running.run(lambda: clock.second < 600)
        assert not running.codes.qr
        return reason, clock.second, states

    return run


def test_a_round_ends_soon_after_its_last_code_though_the_library_never_says_so(run):
    reason, second, _ = run({at: ("qr", f"2@{at}") for at in (1, 61, 81, 101, 121, 141)}, is_paired=False)
    assert reason is UNSCANNED and 161 < second < 180


def test_a_round_that_brings_no_code_is_given_up(run):
    assert run({}, is_paired=False)[:2] == (UNREACHABLE, 61)


def test_a_stalled_socket_is_reported_at_once_and_dialled_again_after_a_minute(run):
    reason, second, states = run({1: ("Connected", b""), 30: ("KeepAliveTimeout", b"")}, is_paired=True)
    assert (reason, second) == (UNREACHABLE, 91)
    assert states[29] == "connected" and set(states[30:]) == {"network_down"}


def test_a_stall_that_passes_keeps_its_connection(run):
    notifications = {1: ("Connected", b""), 30: ("KeepAliveTimeout", b""), 50: ("KeepAliveRestored", b"")}
    reason, _, states = run(notifications, is_paired=True)
    assert reason is INTERRUPTED and set(states[50:]) == {"connected"}


def test_a_slow_disk_is_waited_for_while_the_library_writes_its_first_keys(run):
    reason, _, states = run({400: ("Connected", b"")}, is_paired=True, writes_until=390)
    assert reason is INTERRUPTED and states[-1] == "connected"


def test_a_login_that_stops_writing_is_given_up_a_minute_later(run):
    assert run({}, is_paired=True, writes_until=100)[:2] == (UNREACHABLE, 161)
