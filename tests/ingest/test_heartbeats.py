import time
from zoneinfo import ZoneInfo

import pytest

from recado_core.api.heartbeat import Heartbeat
from recado_core.events import HistoryProgress
from recado_core.status.bridge import load_health
from recado_ingest.heartbeats import note_alive, take_heartbeat

START = 1_790_000_000


def outages_after(db, *beats):
    connection = db.connect("ingest")
    for state, since, at in beats:
        take_heartbeat(connection, Heartbeat(state=state, since=START + since, at=START + at))
    return [
        (row.state, row.started_at.timestamp() - START, row.ended_at and row.ended_at.timestamp() - START)
        for row in db.rows("SELECT * FROM outage ORDER BY started_at")
    ]


@pytest.mark.parametrize(
    ("beats", "outages"),
    [
        ([("unpaired", 0, 0), ("connecting", 5, 5), ("connected", 6, 6), ("connected", 6, 900)], []),
        (
            [("connected", 0, 50), ("connecting", 52, 52), ("network_down", 52, 60), ("connected", 400, 400)],
            [("network_down", 52, 400)],
        ),
        ([("connected", 0, 50), ("connecting", 700, 700), ("connected", 701, 701)], [("process_dead", 50, 701)]),
        ([("connected", 0, 50), ("connected", 55, 55)], [("process_dead", 50, 55)]),
        ([("connected", 0, 50), ("logged_out", 51, 51), ("unpaired", 90, 90)], [("logged_out", 51, None)]),
    ],
)
def test_outages_are_recorded_from_the_last_sign_of_life(db, beats, outages):
    assert outages_after(db, *beats) == outages


def test_silence_names_the_part_that_is_dead(db):
    connection = db.connect("ingest")
    take_heartbeat(connection, Heartbeat(state="connected", since=START, at=time.time()))
    assert load_health(db.admin).state == "connected"
    db.admin.execute("UPDATE bridge SET beat_at = now() - interval '1 min', ingest_at = now() - interval '1 min'")
    assert "ingest" in load_health(db.admin).sentence(ZoneInfo("UTC"))
    note_alive(connection)
    assert "the gateway" in load_health(db.admin).sentence(ZoneInfo("UTC"))


def test_the_history_has_arrived_only_when_every_phase_and_part_has(db):
    def percent_after(phase, percent):
        db.store(HistoryProgress(phase=phase, percent=percent))
        return load_health(db.admin).history_percent

    steps = [("initial", 100), ("recent", 100), ("full", 40), ("recent", 80), ("full", 100)]
    assert [percent_after(*step) for step in steps] == [0, 50, 70, 70, 100]
    db.admin.execute("UPDATE bridge SET history_missing = 1")
    assert load_health(db.admin).history_percent == 99

    outages_after(db, ("logged_out", 0, 0))
    assert percent_after("recent", 100) == 50
    db.admin.execute("UPDATE bridge SET history_at = now() - interval '11 minutes'")
    assert load_health(db.admin).history_percent == 100
