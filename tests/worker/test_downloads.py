import base64
import re
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.events import Revoke
from recado_core.jobs.leases import LONGEST_WAIT_SECONDS
from recado_core.storage.paths import file_path
from recado_worker.media.download import cdn, decryption
from recado_worker.media.download.decryption import WrongKey, decrypt_in_place, encrypts_to
from recado_worker.runtime.runner import MAX_CRASHES
from tests.fake_whatsapp.media import Cdn
from tests.support.media import GARDEN, TRAIN, hosted, sha256
from tests.support.samples import ANA, BRUNO


def test_two_notes_of_one_second_each_get_their_own_file_and_transcript(db, wa, pipeline):
    now = int(time.time())
    garden, train = hosted(wa, GARDEN, at=now), hosted(wa, TRAIN, at=now)
    db.store(garden, train)
    pipeline.run()
    assert "garden" in pipeline.media(garden).text and "train" in pipeline.media(train).text
    assert file_path(pipeline.settings, sha256(TRAIN)).read_bytes() == TRAIN
    assert db.value("SELECT wa_id FROM message WHERE terms @@ 'garden'") == garden.id
    assert db.rows("SELECT FROM job") == []


def test_the_request_is_the_one_that_whatsapp_expects(db, wa, pipeline):
    note = hosted(wa, GARDEN)
    db.store(note)
    pipeline.work()
    (request,) = wa.downloads
    digest = base64.urlsafe_b64encode(note.attachment.enc_sha256).decode()
    assert (request.host, request.headers["origin"]) == ("mmg.whatsapp.net", "https://web.whatsapp.com")
    assert request.target == f"{note.attachment.direct_path}&hash={digest}&mms-type=audio&__wa-mms="


def test_forwards_each_prove_their_bytes_and_are_transcribed_once(db, wa, pipeline):
    forwards = [hosted(wa, GARDEN, chat=chat) for chat in (ANA, BRUNO, ANA, BRUNO)]
    db.store(*forwards)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: pipeline.work(), forwards))
    assert (len(wa.downloads), db.value("SELECT count(*) FROM job"), len(pipeline.files())) == (4, 1, 1)
    pipeline.transcribe()
    db.store(late := hosted(wa, GARDEN))
    assert pipeline.work() == 1 and pipeline.statuses(*forwards, late) == ["transcript"] * 5
    assert db.value("SELECT count(*) FROM message WHERE terms @@ 'garden'") == 5


def test_a_false_hash_spoils_neither_its_own_message_nor_the_true_one(db, wa, pipeline):
    liar, honest = hosted(wa, TRAIN, chat=BRUNO, claims={"sha256": sha256(GARDEN)}), hosted(wa, GARDEN)
    db.store(liar)
    db.store(honest)
    pipeline.run()
    assert (pipeline.media(liar).status, pipeline.media(liar).text) == ("failed", None)
    assert "garden" in pipeline.media(honest).text and pipeline.files() == [sha256(GARDEN).hex()]


def test_a_note_that_states_no_hash_gets_its_true_one(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN, claims={"sha256": None, "enc_sha256": None}))
    pipeline.run()
    assert pipeline.media(note).sha256 == sha256(GARDEN) and "garden" in pipeline.media(note).text


@pytest.mark.parametrize("times", [1, 2, 5])
def test_a_403_on_a_fresh_link_is_no_expiry(db, wa, pipeline, times):
    db.store(document := hosted(wa, b"contrato", "document", status=403, times=times))
    pipeline.work_through_waits()
    assert pipeline.media(document).text == "contrato"
    assert wa.downloads[1].target == document.attachment.direct_path


@pytest.mark.parametrize(("origin", "requests"), [("live", 2), ("history", 0)])
def test_a_link_whose_signature_has_run_out_is_tried_once_if_live_or_asked_for(db, wa, pipeline, origin, requests):
    note = hosted(wa, GARDEN, status=403, origin=origin)
    note.attachment.direct_path = re.sub("oe=.*", f"oe={int(time.time()) - 60:X}", note.attachment.direct_path)
    db.store(note)
    pipeline.work()
    assert (pipeline.media(note).status, len(wa.downloads)) == ("expired", requests)
    pipeline.ask(note)
    pipeline.work()
    assert (pipeline.media(note).status, len(wa.downloads)) == ("expired", 2)


def test_an_old_note_that_has_expired_moves_no_cursor(db, wa, pipeline):
    db.store(hosted(wa, GARDEN, status=410, at=int(time.time()) - 30 * 86_400), hosted(wa, TRAIN, status=410))
    before = db.value("SELECT max(change) FROM message")
    pipeline.work()
    assert db.rows("SELECT id FROM message WHERE change > %s", [before]) == [(2,)]


@pytest.mark.parametrize(("keys_of", "sent_as"), [("audio", "document"), ("document", "audio"), ("video", "document")])
def test_a_file_sent_on_as_another_type_opens_with_its_first_keys(db, wa, pipeline, keys_of, sent_as):
    sent = hosted(wa, GARDEN, keys_of).attachment.model_dump(exclude={"media_type"})
    db.store(note := hosted(wa, GARDEN, sent_as, claims=sent))
    pipeline.run()
    assert "garden" in pipeline.media(note).text and len(wa.downloads) == 1


def test_bytes_that_arrive_intact_and_match_no_key_fail_at_once(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN, claims={"media_key": bytes(32)}))
    pipeline.work()
    assert (pipeline.media(note).status, len(wa.downloads), pipeline.files()) == ("failed", 1, [])


def test_an_expired_note_that_comes_again_with_a_fresh_link_is_fetched(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN, status=410))
    pipeline.run()
    db.store(hosted(wa, GARDEN, id=note.id, origin="history"))
    pipeline.run()
    assert pipeline.media(note).status == "transcript"


def test_the_second_host_is_tried_when_the_first_is_busy(db, wa, pipeline):
    db.store(hosted(wa, GARDEN, status=503, times=1))
    pipeline.work()
    assert [(request.host, request.status) for request in wa.downloads] == list(zip(cdn.HOSTS, (503, 200), strict=True))


def test_a_long_outage_makes_the_waits_grow_and_fails_nothing(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    wa.go_offline()
    waits = []
    for _ in range(3 * MAX_CRASHES):
        assert pipeline.work() == 1
        waits.append(db.value("SELECT ceil(extract(epoch FROM next_attempt_at - now()))::int FROM job"))
        pipeline.skip_waits()
    assert waits == sorted(waits) and waits[0] <= 1 and waits[-1] > LONGEST_WAIT_SECONDS / 2
    assert pipeline.media(note).status == "waiting"
    wa.recover()
    pipeline.run()
    assert pipeline.media(note).status == "transcript"


@pytest.mark.parametrize(
    ("status", "times", "outcome"), [(200, 2, "waiting"), (200, None, "failed"), (302, None, "failed")]
)
def test_damage_and_redirects_are_tried_a_few_times_only(db, wa, pipeline, status, times, outcome):
    db.store(note := hosted(wa, GARDEN, status=status, times=times))
    pipeline.work_through_waits()
    assert (pipeline.media(note).status, len(pipeline.files())) == (outcome, outcome == "waiting")
    assert len(wa.downloads) == (times + 1 if times else MAX_CRASHES)


@pytest.mark.parametrize(("status", "times", "outcome"), [(200, MAX_CRASHES, "failed"), (404, 1, "expired")])
def test_a_download_that_was_given_up_is_tried_again_on_demand_a_day_later(db, wa, pipeline, status, times, outcome):
    db.store(note := hosted(wa, GARDEN, status=status, times=times))
    pipeline.work_through_waits()
    pipeline.ask(note)
    assert pipeline.media(note).status == outcome
    db.admin.execute("UPDATE attachment SET given_up_at = given_up_at - interval '25 hours'")
    pipeline.ask(note)
    pipeline.run()
    assert "garden" in pipeline.media(note).text


@pytest.mark.parametrize("path", ["@elsewhere.invalid/x", ".elsewhere.invalid/x", "/a\r\nHost: elsewhere.invalid"])
def test_a_sender_cannot_choose_the_host(db, wa, pipeline, path):
    db.store(note := hosted(wa, GARDEN, claims={"direct_path": path}))
    pipeline.work()
    assert (pipeline.media(note).status, wa.downloads, wa.refused_hosts) == ("failed", [], [])


def test_a_file_over_the_limit_is_refused_whatever_size_it_states(db, wa, pipeline, monkeypatch):
    monkeypatch.setattr(cdn, "MAX_BYTES", 1000)
    frank, shy = hosted(wa, GARDEN), hosted(wa, TRAIN, claims={"size": 10})
    db.store(frank, shy)
    pipeline.work()
    assert (pipeline.statuses(frank, shy), len(wa.downloads), pipeline.files()) == (["failed"] * 2, 1, [])


def test_a_full_disk_only_delays_a_note(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.settings.min_free_mb = 10**12
    for _ in range(2 * MAX_CRASHES):
        pipeline.work()
        pipeline.skip_waits()
    pipeline.settings.min_free_mb = 0
    pipeline.run()
    assert (pipeline.media(note).status, len(wa.downloads)) == ("transcript", 1)


def test_a_note_deleted_while_it_is_fetched_leaves_nothing(db, wa, pipeline, monkeypatch):
    db.store(note := hosted(wa, GARDEN))
    copy = cdn.Cdn.copy

    def delete_meanwhile(*arguments):
        copy(*arguments)
        db.store(Revoke(chat=ANA, at=note.at, target=note.id))

    monkeypatch.setattr(cdn.Cdn, "copy", delete_meanwhile)
    pipeline.run()
    assert (len(wa.downloads), pipeline.files(), db.rows("SELECT FROM file"), db.rows("SELECT FROM job")) == (
        1,
        [],
        [],
        [],
    )


def test_the_demo_takes_its_files_from_the_path_and_never_dials(db, wa, pipeline):
    network = Cdn()
    told = network.host(GARDEN, "Audio")
    blob = network.answer("GET", "", told["directPath"], {})[1]
    claims = {"direct_path": f"/demo/{base64.urlsafe_b64encode(blob).decode()}", "media_key": told["mediaKey"]}
    pipeline.settings.backend = pipeline.transcriber.runner.settings.backend = "demo"
    db.store(note := hosted(wa, GARDEN, claims=claims), other := hosted(wa, TRAIN))
    pipeline.run()
    assert (pipeline.statuses(note, other), wa.downloads) == (["transcript", "expired"], [])


@given(st.binary(max_size=200), st.integers(1, 64), st.integers(0, 10_000))
def test_decryption_is_the_same_in_chunks_of_any_size_and_notices_any_changed_byte(plain, size, place):
    network = Cdn()
    told = network.host(plain, "Image")
    blob = bytearray(network.answer("GET", "", told["directPath"], {})[1])

    def decrypted():
        decrypt_in_place(file := BytesIO(blob), told["mediaKey"], "image")
        return file.getvalue()

    with mock.patch.object(decryption, "_CHUNK", size):
        assert decrypted() == plain
        assert encrypts_to(BytesIO(plain), told["mediaKey"], "image", told["fileEncSHA256"])
        assert not encrypts_to(BytesIO(plain + b"!"), told["mediaKey"], "image", told["fileEncSHA256"])
        blob[place % len(blob)] ^= 1
        with pytest.raises(WrongKey):
            decrypted()
