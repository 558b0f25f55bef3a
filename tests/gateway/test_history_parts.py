"""A part of the history is kept track of until its blob is in the spool."""

import random
from types import SimpleNamespace

import pytest

from recado_core.status.bridge import load_health
from recado_gateway.protos import e2e, history
from recado_gateway.spool import history_parts
from tests.gateway.archive import stored, texts
from tests.gateway.protobufs import blob, row
from tests.support.waiting import wait_for


@pytest.mark.faults
def test_a_part_that_met_server_errors_and_then_a_kill_is_fetched_again_and_missed_meanwhile(gateway, db):
    wa = gateway.wa
    wa.history(blob(row("difícil", id="HARD")).Data, fail=(500, 2))
    wa.history(blob(row("fácil", id="EASY")).Data)
    stored(db, "EASY")
    wait_for(lambda: load_health(db.admin).history_missing == 1)
    assert "not been downloaded" in load_health(db.admin).history_warnings()[0]

    gateway.sessions()[0].kill()
    wait_for(lambda: "difícil" in texts(db), "the part", 40)
    wait_for(lambda: not load_health(db.admin).history_warnings(), "the warning to end")
    assert sorted(texts(db)) == ["difícil", "fácil"]


@pytest.mark.parametrize("seed", range(20))
def test_every_part_ends_up_spooled_or_counted_as_lost_and_no_other_is(tmp_path, monkeypatch, seed):
    """All have one type and one number, so only the counting can tell them apart."""
    chance, clock = random.Random(seed), SimpleNamespace(now=1e9)
    monkeypatch.setattr(history_parts, "time", SimpleNamespace(time=lambda: clock.now))
    parts, full = history_parts.HistoryParts(tmp_path), history.HistorySync.FULL
    parts.run("PRAGMA synchronous = OFF")
    fates = {f"/{n}": chance.choice(["library", "library", "flaky", "gone"]) for n in range(chance.randrange(1, 9))}
    spooled = set()

    def retry_what_is_due():
        while part := parts.next_due():
            path = e2e.HistorySyncNotification.FromString(part.notification).directPath
            if fates[path] == "flaky" and chance.random() < 0.5:
                spooled.add(path)
                parts.fetched(part)
            else:
                parts.failed(part, is_gone=fates[path] != "flaky")

    for path, fate in fates.items():
        steps = [lambda path=path: parts.add_notification(e2e.HistorySyncNotification(syncType=full, directPath=path))]
        if fate == "library":
            steps.insert(chance.randrange(2), lambda: parts.add_blob(full))
            spooled.add(path)
        for step in steps:
            step()
        clock.now += chance.choice([0.1, 1, 30])
        retry_what_is_due()
    for _ in range(30):
        clock.now += 3601
        retry_what_is_due()
    assert spooled == {path for path, fate in fates.items() if fate != "gone"}
    assert parts.missing_and_lost() == (0, len(fates) - len(spooled))
    assert not parts.run("SELECT 1 FROM part WHERE notification IS NOT NULL")
