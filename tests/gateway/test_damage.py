"""Damaged files, failing writes and killed sessions: what can be kept is kept, and the rest is said."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest
import redis

from recado_core.api.stream import account_key
from recado_core.status.bridge import load_health
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import damage_found
from tests.gateway.archive import ANA, reported, stored, texts
from tests.support.samples import CARLA
from tests.support.waiting import wait_for

PAGE = 4096


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def zero_page(path, number):
    with path.open("r+b") as file:
        file.seek((number - 1) * PAGE)
        file.write(bytes(PAGE))


def zero_table(path, name):
    query(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    zero_page(path, query(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[0][0])


def losses(db):
    return db.rows("SELECT * FROM outage WHERE state = 'interrupted'")


def test_a_bad_page_in_the_running_spool_costs_no_message(gateway, db):
    stored(db, gateway.wa.deliver(ANA, "antes"))
    spool = gateway.settings.folder("gateway") / "spool/live.db"
    wait_for(lambda: not query(spool, "SELECT 1 FROM entry"))
    zero_table(spool, "sqlite_sequence")
    expected = ["antes", *(f"depois {n}" for n in range(30))]
    for text in expected[1:]:
        gateway.wa.deliver(ANA, text, wait=False)
    wait_for(lambda: len(texts(db)) >= len(expected), "every message", 60)
    assert sorted(texts(db)) == sorted(expected)
    assert gateway.process.poll() is None and not losses(db)


def test_damaged_files_that_can_be_made_anew_are(gateway, db):
    folder = gateway.settings.folder("gateway")
    gateway.stop()
    (folder / "state.json").write_bytes(b"")
    for name in ("message-secrets.db", "spool/history.db", "spool/history-parts.db"):
        (folder / name).write_bytes(b"junk" * 3000)
        (folder / f"{name}-wal").unlink(missing_ok=True)
    zero_table(folder / "session.db", "sqlite_autoindex_whatsmeow_device_1")
    # With its state gone, it asks whose archive this is before it lets the paired number in.
    redis.Redis.from_url(gateway.settings.redis_url).set(account_key(gateway.settings.database_name), CARLA)
    gateway.start(until="other_account")
    gateway.api.post("/pairing", json={"accept_other_account": True})
    stored(db, gateway.wa.deliver(ANA, "de volta"))


@pytest.mark.faults
def test_a_session_file_beyond_repair_is_named_and_pairing_replaces_it(gateway, db):
    gateway.stop()
    zero_page(gateway.settings.folder("gateway") / "session.db", 1)
    gateway.start(until="damaged")
    reported(db, "damaged")
    sentence = load_health(db.admin).sentence(ZoneInfo("UTC"))
    assert "gateway/session.db" in sentence and "pair again" in sentence and "by itself" not in sentence
    gateway.wa.scan(gateway.api.post("/pairing", json={}).json()["qr"])
    stored(db, gateway.wa.deliver(ANA, "de novo"))


@pytest.mark.faults
def test_a_file_that_cannot_be_opened_is_named_until_it_can(gateway, db):
    gateway.stop()
    spool = gateway.settings.folder("gateway") / "spool/live.db"
    spool.unlink()
    spool.mkdir()
    gateway.start(until=None)
    assert reported(db, "damaged").detail == "gateway/spool/live.db"
    assert not gateway.wa.connected
    spool.rmdir()
    stored(db, gateway.wa.deliver(ANA, "de volta"))


@pytest.mark.parametrize(
    ("damage", "least_kept"),
    [
        (lambda path: zero_page(path, 1), 300),
        (lambda path: zero_table(path, "sqlite_sequence"), 300),
        (lambda path: zero_page(path, 20), 280),
        (lambda path: path.write_bytes(path.read_bytes()[: 20 * PAGE]), 100),
        (lambda path: path.write_bytes(b"junk" * 9000), 0),
    ],
    ids=["header", "sequence", "leaf", "truncated", "overwritten"],
)
def test_a_damaged_spool_keeps_what_can_be_read_and_reports_a_loss_only_if_there_is_one(tmp_path, damage, least_kept):
    fill = f"""
from pathlib import Path
from recado_gateway.spool.lanes import SpoolLane
lane = SpoolLane(Path({str(tmp_path)!r}, "spool/live.db"))
for n in range(300):
    lane.append("", "events", b"%400d" % n)
lane.run("PRAGMA wal_checkpoint(TRUNCATE)")
"""
    subprocess.run([sys.executable, "-c", fill], check=True)
    damage(tmp_path / "spool/live.db")
    inbox = Inbox(tmp_path)
    kept = [int(payload) for (payload,) in inbox.lanes["live"].run("SELECT payload FROM entry ORDER BY number")]
    assert len(kept) >= least_kept and kept == sorted(set(kept))
    assert (inbox.status.current.loss_at is None) == (len(kept) == 300)
    assert not list(tmp_path.glob("spool/*damaged*")) and not damage_found.is_set()


def test_a_kill_of_the_session_is_recorded_as_a_possible_loss_and_a_stop_is_not(gateway, db):
    stored(db, gateway.wa.deliver(ANA, "antes"))
    gateway.stop()
    gateway.start()
    message = stored(db, gateway.wa.deliver(ANA, "na hora"))
    assert not losses(db)

    gateway.sessions()[0].kill()
    (loss,) = wait_for(lambda: losses(db), "the loss")
    assert loss.started_at < message.at <= loss.ended_at

    stored(db, gateway.wa.deliver(ANA, "depois"))
    gateway.kill()
    gateway.start()
    wait_for(lambda: max(each.ended_at for each in losses(db)) > loss.ended_at, "the second loss")
