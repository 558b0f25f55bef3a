"""A message gets a file, and the words in it, only by bringing the bytes."""

import time

import pytest

from recado_core.db import schema
from recado_core.events import Revoke
from recado_core.storage.paths import file_path
from tests.support.media import GARDEN, TRAIN, hosted, sha256
from tests.support.samples import ACCOUNT, ANA, BRUNO, CARLA, OWNER

STOLEN = {"sha256": sha256(GARDEN), "size": len(GARDEN)}
CLAIMS = {
    "hash alone": {"claims": {"sha256": sha256(GARDEN), "size": None, "media_key": None, "direct_path": ""}},
    "other bytes": {"claims": STOLEN},
    "dead link": {"claims": STOLEN, "status": 410},
    "another bridge's row": {"claims": STOLEN | {"media_key": None}, "origin": "import"},
}


def holders(db):
    """Those that show the note's words, or are found by them."""
    return {
        row.wa_id
        for row in db.rows(
            """SELECT wa_id FROM message JOIN media ON message_id = id
               WHERE terms @@ 'garden' OR media.text IS NOT NULL OR sha256 IS NOT NULL"""
        )
    }


def test_a_claim_opens_nothing_in_any_chat_whether_it_comes_before_or_after(db, wa, pipeline):
    def claims():
        return [hosted(wa, TRAIN, chat=chat, **claim) for claim in CLAIMS.values() for chat in (ANA, BRUNO)]

    db.store(ACCOUNT, *claims())
    pipeline.run()
    db.store(honest := hosted(wa, GARDEN), *claims(), own := hosted(wa, GARDEN, chat=OWNER, from_me=True))
    pipeline.run()
    db.store(*claims())
    db.rows("SELECT request_media(id) FROM message")
    pipeline.run()
    assert holders(db) == {honest.id, own.id}


@pytest.mark.parametrize(("status", "forwarded_to"), [(403, OWNER), (404, OWNER), (410, ANA)])
def test_an_expired_note_says_so_until_the_owner_forwards_it(db, wa, pipeline, status, forwarded_to):
    db.store(ACCOUNT, note := hosted(wa, GARDEN, status=status))
    pipeline.work_through_waits()
    pipeline.ask(note)
    assert (pipeline.media(note).status, pipeline.work()) == ("expired", 0)
    db.store(hosted(wa, GARDEN, chat=forwarded_to, from_me=True))
    pipeline.run()
    assert "garden" in pipeline.media(note).text and note.id in holders(db)


@pytest.mark.parametrize(
    ("copy", "is_earlier"),
    [({"chat": CARLA}, False), ({"chat": CARLA, "from_me": True}, False), ({"chat": OWNER, "from_me": True}, True)],
)
def test_no_other_copy_supplies_an_expired_note(db, wa, pipeline, copy, is_earlier):
    db.store(ACCOUNT, hosted(wa, GARDEN, status=410))
    pipeline.run()
    db.store(other := hosted(wa, GARDEN, at=int(time.time()) - 60 * is_earlier, **copy))
    pipeline.run()
    assert holders(db) == {other.id}


def test_links_that_schema_8_made_on_a_claim_are_proved_with_no_network_or_dropped(db, wa, pipeline):
    early_liar = hosted(wa, TRAIN, chat=CARLA, **CLAIMS["dead link"])
    honest = [hosted(wa, GARDEN, chat=chat, status=410) for chat in (ANA, BRUNO)]
    db.store(early_liar, *honest, hosted(wa, TRAIN, chat=CARLA, **CLAIMS["hash alone"]))
    file_path(pipeline.settings, sha256(GARDEN)).parent.mkdir(exist_ok=True, parents=True)
    file_path(pipeline.settings, sha256(GARDEN)).write_bytes(GARDEN)
    script = next(script for script in schema.migrations().values() if b"needs_proof" in script).decode()
    with db.admin.transaction():  # as it was, then that migration again
        db.admin.execute((schema._FILES / "drop_definitions.sql").read_bytes())
        db.admin.execute(
            """DELETE FROM job; DROP TABLE download_usage; DROP INDEX attachment_unread;
               UPDATE message SET terms = 'garden';
               UPDATE attachment SET sha256 = claimed_sha256, state = 'done';
               ALTER TABLE attachment DROP claimed_sha256, DROP needs_proof;
               CREATE INDEX attachment_to_hear ON attachment (state)"""
        )
        db.admin.execute(
            "INSERT INTO file (sha256, size, outcome, text) VALUES (%s, %s, 'transcript', 'the garden')",
            [sha256(GARDEN), len(GARDEN)],
        )
        db.admin.execute(script)
        schema.migrate(db.admin)
    assert holders(db) == set()
    pipeline.run_job("request_missing")
    assert holders(db) == {note.id for note in honest} and len(wa.downloads) == 1
    assert db.value("SELECT count(*) FROM message WHERE terms @@ 'garden'") == 2
    db.store(*(Revoke(chat=note.chat, at=note.at, target=note.id) for note in honest))
    pipeline.work()
    assert (db.rows("SELECT FROM file"), pipeline.files()) == ([], [])
