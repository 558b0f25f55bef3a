"""FAULT_SEED chooses another run. The seed fixes the messages and the order of faults, but not their timing."""

import os
import time
import warnings

import pytest

from tests.faults import injection
from tests.faults.fault_run import QUICK_FAULTS, ordeal
from tests.faults.impatient import PATHS

SEED = int(os.environ.get("FAULT_SEED", "1"))
MESSAGES, FAULTS, SENDS = 20_000, 200, 200
_WITHOUT_POSTGRES = [name for name in QUICK_FAULTS if name not in ("postgres", "backend", "model")]


def test_one_fault_of_each_quick_kind_loses_and_repeats_nothing():
    with ordeal(SEED, burst=40, voice_share=0.02) as run:
        run.strike(*QUICK_FAULTS)
        run.wait_for_recovery()
        assert run.verdict().breaches == []


@pytest.mark.faults
def test_sends_by_every_path_among_faults_arrive_once_at_most():
    with ordeal(SEED, burst=10, voice_share=0, agents=4) as run:
        run.strike_among_sends(28)
        run.wait_for_recovery()
        assert run.verdict().breaches == [] and run.sends_by_path().keys() == set(PATHS)


@pytest.mark.faults
def test_two_hundred_faults_among_twenty_thousand_messages_lose_and_repeat_nothing():
    with (
        injection.small_disk() as disk,
        ordeal(
            SEED,
            MESSAGES // FAULTS,
            voice_share=0.01,
            longest_calm=1.5,
            agents=4,
            **({"home": disk / "home"} if disk else {}),
        ) as run,
    ):
        if not disk:
            warnings.warn("The disk was never filled: this user may not mount a small one.", stacklevel=1)
        outages = (stop_postgres_for_minutes, freeze_postgres, None, None)
        restarts = (injection.kill_launcher, injection.restart, injection.kill_launcher, None)
        for outage, restart in zip(outages, restarts, strict=True):
            run.strike_a_send()
            run.strike(*QUICK_FAULTS)
            if outage:
                outage(run)
            run.strike(*QUICK_FAULTS)
            if disk:
                fill_the_disk(run, disk)
            run.strike(*QUICK_FAULTS)
            run.wait_for_recovery()  # before the restart, which would mend what had not come back by itself
            run.strike_among_sends(SENDS // len(outages))
            run.wait_for_recovery()
            if restart:
                with run.amid_a_burst(restart.__name__):
                    restart(run.stack)
        verdict, sends = run.verdict(), run.sends_by_path()
    assert verdict.breaches == []
    assert sends.total() >= SENDS and sends.keys() == set(PATHS)
    assert run.faults.total() >= FAULTS and run.traffic.numbered >= MESSAGES


def stop_postgres_for_minutes(run):
    with run.amid_a_burst("stopped Postgres"), injection.postgres_stopped(run.stack):
        since = time.monotonic()
        run.strike(*_WITHOUT_POSTGRES * 2)
        injection.last(since, 120)


def freeze_postgres(run):
    with run.amid_a_burst("frozen Postgres"), injection.postgres_frozen(run.stack):
        since = time.monotonic()
        run.strike(*_WITHOUT_POSTGRES)
        injection.last(since, 30)


def fill_the_disk(run, disk):
    run.stack.wa.wait_connected()
    with run.amid_a_burst("full disk"), injection.filled(disk):
        since = time.monotonic()
        run.traffic.burst(50)
        run.stack.wait_for(lambda: not run.stack.wa.connected, "the gateway to leave the messages with WhatsApp")
        injection.last(since, 5)
