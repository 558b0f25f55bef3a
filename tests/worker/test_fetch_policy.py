"""What is fetched without being asked, and the budgets that bound it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Attachment
from recado_core.jobs.kinds import Priority
from recado_worker.media.download import budget
from tests.support.media import GARDEN, NAME, THANKS, TRAIN, hosted
from tests.support.samples import ANA, BRUNO, GROUP, message
from tests.support.workers import speech_service

DAY = 86_400
IN_GROUP = {"chat": GROUP, "sender": ANA}
KB = 1000


def days_ago(days):
    return {"at": int(time.time()) - days * DAY, "origin": "history"}


@pytest.fixture
def small(monkeypatch, pipeline):
    """Budgets count in kilobytes, and the disk holds 100,000 of them."""
    monkeypatch.setattr(budget, "MB", KB)
    monkeypatch.setattr(budget, "free_bytes", lambda folder: disk["size"] - used(folder))
    disk = {"size": 100_000 * KB}
    return disk


def used(folder):
    try:
        return sum(entry.stat().st_size for entry in os.scandir(folder))
    except FileNotFoundError:  # a draft was renamed meanwhile, or nothing has been written yet
        return used(folder) if folder.exists() else 0


def junk(wa, kilobytes, media_type="audio", **fields):
    """It looks like audio, so it stays on disk while no transcriber runs. It claims to be tiny."""
    return hosted(wa, b"OggS" + os.urandom(kilobytes * KB), media_type, claims={"size": 1}, **fields)


def states(db):
    return [row.state for row in db.rows("SELECT state FROM attachment ORDER BY message_id")]


def test_audio_documents_and_direct_photos_are_fetched_unasked_and_live_notes_first(db):
    def sent(kind, media_type, **fields):
        keys = Attachment(media_type=media_type, media_key=bytes(32), direct_path="/v/file.enc")
        return message(kind=kind, attachment=keys, **fields)

    expected = [
        (sent("voice", "audio"), Priority.LIVE),
        (sent("document", "document", **IN_GROUP), Priority.DEFERRED),
        (sent("photo", "image"), Priority.DEFERRED),
        (sent("audio", "audio", **days_ago(2)), Priority.HISTORY),
        (sent("voice", "audio", **IN_GROUP), Priority.DEFERRED),
        (sent("voice", "audio", **days_ago(20)), Priority.IDLE),
        (sent("document", "document", **days_ago(20)), Priority.IDLE),
        (sent("photo", "image", **IN_GROUP), None),
        (sent("sticker", "image"), None),
        (sent("video", "video"), None),
    ]
    db.store(*(event for event, _ in expected))
    priorities = dict(db.rows("SELECT wa_id, priority FROM message LEFT JOIN job ON subject = message.id::text"))
    assert priorities == {event.id: priority for event, priority in expected}


def test_the_owners_settings_hold_until_they_are_changed(db, wa, pipeline):
    choose_preferences(db.admin, {"transcribe_days": 7, "transcribe_groups": False, "media_retention_days": 10})
    notes = [hosted(wa, GARDEN, **IN_GROUP), hosted(wa, TRAIN, **days_ago(8)), hosted(wa, NAME, **days_ago(9))]
    db.store(*notes, document := hosted(wa, b"contrato", "document", **days_ago(11)))
    pipeline.run_job("request_missing")
    assert (pipeline.statuses(*notes, document), wa.downloads) == (["in_group", "too_old", "too_old", "unasked"], [])
    pipeline.ask(notes[2])
    choose_preferences(db.admin, {"transcribe_groups": True})
    pipeline.run_job("request_missing")
    assert pipeline.statuses(*notes) == ["waiting", "too_old", "waiting"] and len(wa.downloads) == 2


@pytest.mark.parametrize(
    ("choice", "released"),
    [({"send_all_audio": True}, 3), ({"transcribe_days": 30}, 1), ({"transcribe_groups": True}, 1), ({}, 0)],
)
def test_an_outside_service_gets_old_and_group_audio_only_once_the_owner_agrees(db, wa, pipeline, choice, released):
    with speech_service() as service:
        pipeline.start_transcriber(transcription="api", transcription_url=service.url)
        beyond = [hosted(wa, TRAIN, **IN_GROUP), hosted(wa, NAME, **days_ago(8)), hosted(wa, THANKS, "document")]
        db.store(hosted(wa, GARDEN), *beyond)
        pipeline.run()
        assert (service.requests, pipeline.statuses(*beyond), len(pipeline.files())) == (1, ["unapproved"] * 3, 4)
        choose_preferences(db.admin, choice)
        pipeline.run_job("request_missing")
        pipeline.run()
        assert service.requests == 1 + released
        for note in beyond:
            pipeline.ask(note)
        pipeline.run()
        assert service.requests == 4


def test_a_strangers_flood_stops_at_their_budget_however_many_run_at_once(db, wa, pipeline, small):
    db.store(*(junk(wa, 16) for _ in range(12)))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: pipeline.work(), range(4)))
    assert sorted(states(db)) == ["over_quota"] * 9 + ["waiting"] * 3 and len(pipeline.files()) == 3
    db.store(client := junk(wa, 16, chat=BRUNO))
    pipeline.work()
    assert pipeline.media(client).on_disk


def test_what_is_over_budget_is_fetched_on_demand_or_once_the_owner_answers_unless_blocked(db, wa, pipeline, small):
    db.store(asked := junk(wa, 60), later := junk(wa, 60), blocked := junk(wa, 60, chat=BRUNO))
    pipeline.work()
    pipeline.ask(asked)
    pipeline.run_job("request_missing")
    assert pipeline.statuses(asked, later, blocked) == ["waiting", "over_quota", "over_quota"]
    db.store(message(ANA, from_me=True), message(BRUNO, from_me=True))
    db.admin.execute("INSERT INTO do_not_contact (entry, reason, added_by) VALUES (%s, '', 'owner')", [BRUNO])
    pipeline.run_job("request_missing")
    assert [pipeline.media(note).on_disk for note in (asked, later, blocked)] == [True, True, False]


def test_documents_leave_room_for_a_note_and_a_stranger_has_a_monthly_limit_too(db, wa, pipeline, small):
    db.store(junk(wa, 39, "document"), junk(wa, 5, "document"))
    pipeline.work()
    db.store(junk(wa, 5))
    pipeline.work()
    for days in range(7, 0, -1):
        db.store(junk(wa, 45, chat=BRUNO, at=int(time.time()) - days * DAY))
        pipeline.work()
    assert states(db)[3:] == ["waiting"] * 5 + ["over_quota"] * 2 and states(db)[1:3] == ["over_quota", "waiting"]


def test_junk_is_paid_for_and_not_kept_but_a_document_of_an_unknown_kind_is(db, wa, pipeline):
    contents = [b"text " * 400, b"OggS" + os.urandom(2000), b"\0\1" + os.urandom(2000)]
    db.store(
        *(hosted(wa, content, kind) for content, kind in zip(contents, ("audio", "audio", "document"), strict=True))
    )
    pipeline.run()
    pipeline.work()
    assert len(pipeline.files()) == 1 and db.value("SELECT bytes FROM download_usage") > 6000


def test_the_disk_budget_holds_back_all_but_live_notes_until_it_is_raised(db, wa, pipeline, small):
    choose_preferences(db.admin, {"media_budget_mb": 25})
    db.store(*(junk(wa, 10, **days_ago(days)) for days in (20, 19, 18, 17)))
    pipeline.work()
    assert states(db) == ["no_room", "no_room", "waiting", "waiting"]
    db.store(live := junk(wa, 10))
    pipeline.run_job("request_missing")
    assert pipeline.media(live).on_disk and len(pipeline.files()) == 3
    choose_preferences(db.admin, {"media_budget_mb": 45})
    pipeline.run_job("request_missing")
    assert states(db)[:2] == ["no_room", "waiting"] and len(pipeline.files()) == 4


def test_parallel_downloads_stop_well_above_the_gateways_floor(db, wa, pipeline, small):
    small["size"] = (pipeline.settings.min_free_mb + budget.URGENT_MARGIN_MB + 50) * KB
    db.store(*(junk(wa, 20, from_me=True) for _ in range(8)), document := junk(wa, 1, "document"))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: pipeline.work(8), range(4)))
    assert 1 <= len(pipeline.files()) <= 2 and pipeline.media(document).status == "no_room"
