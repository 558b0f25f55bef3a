"""What the real gateway does when the connection, or its own process, ends."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from recado_gateway.backends.neonize.disconnects import disconnect_reason
from recado_gateway.backends.neonize.periodic_sync import PULSE_EVERY
from recado_gateway.protos import library
from tests.gateway.archive import ANA, reported, stored, texts
from tests.support.gateway import stopped_gateway
from tests.support.waiting import wait_for

TO_ANA = {"jid": f"{ANA}@s.whatsapp.net", "text": "oi"}


def rewrite_state(gateway, **facts):
    file = gateway.settings.folder("gateway") / "state.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | facts))


def restart_and_stay(gateway, db, state):
    """It reports the same state, since the same moment, without dialling."""
    since, logins = reported(db, state).since, len(gateway.wa.logins)
    assert gateway.stop() == 0
    reported(db, "process_dead")
    gateway.start(until=state)
    assert reported(db, state).since == since
    assert not gateway.sessions() and len(gateway.wa.logins) == logins
    assert gateway.api.post("/send", json=TO_ANA).status_code == 503


def test_neither_a_stop_nor_a_kill_of_the_main_process_loses_an_acknowledged_message(gateway, db):
    wa, expected = gateway.wa, []
    for end in (gateway.stop, lambda: gateway.process.kill()):
        (session,) = gateway.sessions()
        session.suspend()
        for _ in range(150):
            expected.append(f"message {len(expected)}")
            wa.deliver(ANA, expected[-1], wait=False)
        session.resume()
        wa.wait_for(lambda: wa.pending < 140)
        end()
        gateway.process.wait()
        gateway.start()
        assert not session.is_running() or session.status() == psutil.STATUS_ZOMBIE
        wait_for(lambda: len(texts(db)) >= len(expected), "every message", 20)
    assert texts(db) == expected
    assert db.value("SELECT count(*) FROM message WHERE kind <> 'text'") == 0


def test_a_session_that_dies_while_sending_gives_an_unknown_outcome_and_is_replaced(gateway, db):
    gateway.wa.swallow_next_ack()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(gateway.api.post, "/send", json=TO_ANA)
        gateway.wa.wait_sent()
        gateway.sessions()[0].kill()
    assert sending.result().json()["result"] == "unknown"
    stored(db, gateway.wa.deliver(ANA, "de volta"))
    assert [sent.attempts for sent in gateway.wa.sent] == [1]


def test_a_message_that_comes_again_for_a_missed_receipt_is_stored_once(gateway, db):
    wa = gateway.wa
    wa.wait_delivered()
    wa.swallow_next_receipt()
    stored(db, first := wa.deliver(ANA, "uma vez", wait=False))
    wa.wait_for(lambda: wa.heard("receipt", id=first))
    assert wa.pending
    wa.drop()
    wa.wait_delivered()
    stored(db, wa.deliver(ANA, "depois"))
    assert texts(db) == ["uma vez", "depois"]
    assert db.value("SELECT count(*) FROM message WHERE kind <> 'text'") == 0


@pytest.mark.faults
def test_a_socket_that_goes_silent_is_reported_and_replaced(gateway, db):
    gateway.wa.stall()
    gateway.wa.deliver(ANA, "enquanto isso", wait=False)
    wait_for(lambda: db.value("SELECT state = 'network_down' FROM bridge"), "the silence to be noticed", 60)
    wait_for(lambda: texts(db) == ["enquanto isso"], "the message, on a new socket", 120)
    reported(db, "connected")


def test_a_network_that_is_down_at_the_start_is_retried(tmp_path, redis_url, ingest, db):
    with stopped_gateway(tmp_path, redis_url) as gateway:
        gateway.wa.go_offline()
        gateway.start(until="network_down")
        reported(db, "network_down")
        waiting = gateway.wa.deliver(ANA, "enquanto isso", wait=False)
        gateway.wa.recover()
        stored(db, waiting)
        since = reported(db, "connected").since

        gateway.wa.drop()
        wait_for(lambda: reported(db, "connected").since > since, "a new connection")
        assert db.value("SELECT count(*) FROM outage WHERE ended_at IS NOT NULL AND state = 'connecting'") == 1


def test_replaced_waits_for_the_owner_and_outdated_for_an_upgrade(gateway, db):
    gateway.wa.replace_stream()
    restart_and_stay(gateway, db, "replaced")
    gateway.wa.outdated()
    gateway.api.post("/pairing", json={})
    restart_and_stay(gateway, db, "outdated")

    gateway.stop()
    gateway.wa.recover()
    rewrite_state(gateway, outdated_version="0.5.1")
    gateway.start(until="connected")


def test_a_ban_is_sat_out_to_its_end(gateway, db):
    gateway.wa.refuse_logins(402, code=101, expire=3600)
    bridge = reported(db, "restricted")
    assert bridge.detail == "send to too many people"
    assert (bridge.until - bridge.since).total_seconds() == pytest.approx(3600, abs=60)
    assert gateway.api.post("/pairing", json={}).status_code == 409
    restart_and_stay(gateway, db, "restricted")

    gateway.stop()
    gateway.wa.recover()
    rewrite_state(gateway, until=time.time() + 2)
    gateway.start(until="connected")


def test_a_ban_with_a_code_that_the_library_does_not_know_is_still_a_restriction(gateway, db):
    gateway.wa.refuse_logins(402, code=105, expire=3600)
    assert reported(db, "restricted").until is None
    gateway.wa.refuse_logins(406)
    gateway.api.post("/pairing", json={})
    wait_for(lambda: "banned" in reported(db, "restricted").detail)


def test_an_unexplained_refusal_is_tried_again_only_slowly():
    failure = library.ConnectFailure(Reason="GENERIC").SerializePartialToString()
    assert disconnect_reason("ConnectFailure", failure).was_refused
    assert disconnect_reason("ended", "proto: required field neonize.ConnectFailure.Reason not set").was_refused


def test_a_pulse_comes_twice_a_day_ends_unavailable_even_on_a_stop_and_is_not_repeated(gateway):
    wa = gateway.wa

    def presences():
        return [stanza.attrs["type"] for stanza in wa.heard("presence")]

    gateway.stop()
    rewrite_state(gateway, pulsed_at=time.time() - PULSE_EVERY)
    gateway.start()
    wa.wait_for(lambda: "available" in presences())
    gateway.stop()
    wa.wait_for(lambda: presences()[-1] == "unavailable")

    before = len(presences())
    gateway.start()
    wa.wait_for(lambda: len(presences()) > before)
    gateway.stop()
    assert presences().count("available") == 1


def test_below_the_free_space_floor_whatsapp_keeps_the_messages_until_there_is_room(tmp_path, redis_url, ingest, db):
    folder = tmp_path / "home"
    with stopped_gateway(folder, redis_url) as gateway:
        # Filling a real disk would starve whatever else runs here, so a file stands for its free space.
        gauge = tmp_path / "free"
        gauge.write_text(str(2**40))
        (tmp_path / "sitecustomize.py").write_text(
            f"import shutil, pathlib, types\ngauge = pathlib.Path({str(gauge)!r})\n"
            "shutil.disk_usage = lambda _: types.SimpleNamespace(free=int(gauge.read_text() or 0))"
        )
        gateway.start(PYTHONPATH=f"{tmp_path}:{gateway.environment()['PYTHONPATH']}")
        gauge.write_text(str(2**20))
        reported(db, "disk_full")
        wait_for(lambda: not gateway.wa.connected and not gateway.sessions(), "the disconnection")
        waiting = gateway.wa.deliver(ANA, "guardada", wait=False)

        gauge.write_text(str(2**40))
        stored(db, waiting)
        reported(db, "connected")


def test_a_proxy_that_cannot_work_is_named_without_its_password(unpaired, db):
    unpaired.start(until="misconfigured", RECADO_PROXY="ftp://user:hunter2@127.0.0.1:1")
    assert "RECADO_PROXY" in reported(db, "misconfigured").detail
    assert "hunter2" not in unpaired.log.read_text() and not unpaired.sessions()
