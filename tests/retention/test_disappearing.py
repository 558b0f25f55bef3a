"""Disappearing messages at their timer."""

import time

import pytest

from recado_core.events import Edit, Keep, Quote, Revoke
from recado_worker.retention.expiry import HANDLERS
from tests.support.samples import ANA, message, voice_note

NOW = int(time.time())
KEEP = Keep(chat=ANA, from_me=True, target="T", at=NOW)


@pytest.fixture
def time_passes(archive_services, db):
    """Lets every timer run out, and the job run, with the bridge in a given state."""

    def time_passes(state="connected"):
        db.admin.execute("UPDATE message SET expires_at = now() WHERE expires_at IS NOT NULL")
        db.admin.execute("UPDATE expired_content SET held_at = held_at - interval '1 minute'")
        db.admin.execute("UPDATE bridge SET backend = 'x', state = %s, since = 'epoch', beat_at = now()", [state])
        archive_services.run_job(HANDLERS["expire"])
        return db.rows("SELECT kind, text FROM message ORDER BY id")

    return time_passes


def test_a_kept_message_outlives_its_timer_until_that_is_undone(archive_services, db, time_passes):
    db.store(message(text="senha", id="T", expires_in=60), KEEP)
    assert time_passes() == [("text", "senha")]
    db.store(Keep(chat=ANA, target="T", at=NOW + 1, is_kept=False))
    assert (time_passes(), archive_services.tables_holding("senha")) == ([("disappeared", "")], [])


def test_a_keep_made_during_an_outage_brings_back_the_message_with_its_file_and_later_edit(db, time_passes):
    db.store(voice_note(id="T", expires_in=60, quote=Quote(id="Q", sender=ANA, text="qual?")))
    assert time_passes("network_down") == time_passes("network_down") == [("disappeared", "")]
    assert db.value("SELECT count(*) FROM attachment") == 0
    db.store(Edit(chat=ANA, target="T", at=NOW + 1, text="legenda"))
    db.store(KEEP)
    assert time_passes() == [("voice", "legenda")]
    assert db.rows("SELECT quote_text, state, seconds FROM message, attachment") == [("qual?", "waiting", 7)]


@pytest.mark.parametrize("ending", ["caught up", "deleted"])
def test_what_was_held_for_a_keep_goes_for_good(archive_services, db, time_passes, ending):
    db.store(message(text="senha", id="T", at=NOW - 99, expires_in=60))
    db.store(Edit(chat=ANA, target="T", at=NOW, text="senha nova"))
    assert archive_services.tables_holding("senha")
    time_passes() if ending == "caught up" else db.store(Revoke(chat=ANA, target="T", at=NOW))
    db.store(KEEP, Edit(chat=ANA, target="T", at=NOW + 1, text="outra senha"))
    assert archive_services.tables_holding("senha") == []


def test_a_notice_leaves_no_row_and_a_call_stays(db, time_passes):
    db.store(message(kind="notice", expires_in=60), message(kind="call", text="", expires_in=60))
    assert time_passes() == [("call", "")]


def test_a_restore_does_not_undo_a_later_keep(archive_services, db, time_passes, tmp_path):
    db.store(message(text="senha", id="T", expires_in=60))
    archive_services.run("backup", tmp_path / "backup.zip")
    db.store(KEEP)
    archive_services.run("restore", tmp_path / "backup.zip", "--yes")
    assert time_passes() == [("text", "senha")]


def test_a_timer_running_out_is_no_news_to_a_cursor(db, time_passes):
    db.store(message(expires_in=60))
    before = db.value("SELECT change FROM message")
    assert time_passes() == [("disappeared", "")] and db.rows("SELECT change, terms FROM message") == [(before, "")]
