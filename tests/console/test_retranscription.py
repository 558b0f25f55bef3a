import pytest

from recado_core.archive import retranscription
from tests.support.forms import open_page


@pytest.fixture
def old_transcripts(db):
    db.admin.execute(
        """UPDATE speech_engine SET state = 'ready', engine = 'local', model = 'parakeet';
           INSERT INTO file (sha256, size, on_disk, outcome, model, main_model) VALUES
               ('old', 1, true, 'transcript', 'small', NULL), ('erased', 1, false, 'transcript', 'small', NULL),
               ('new', 1, true, 'transcript', 'parakeet', 'parakeet'),
               ('spanish', 1, true, 'transcript', 'small', 'parakeet')"""
    )


def test_the_owner_starts_and_stops_transcribing_again(db, owner, old_transcripts):
    assert "1 recording was transcribed by another model" in owner.read("/vocabulary")
    page = open_page(owner, "/vocabulary").press("Transcribe again")
    assert db.rows("SELECT sha256 FROM file WHERE retranscription IS NOT NULL") == [(b"old",)]
    assert db.rows("SELECT kind FROM job") == [("request_missing",)]
    page.press("Stop transcribing again")
    assert retranscription.counts(db.admin) == retranscription.RetranscriptionCounts(outdated=1, waiting=0)


def test_an_outside_service_gets_nothing_before_the_owner_confirms(db, owner, old_transcripts):
    db.admin.execute("UPDATE speech_engine SET engine = 'api'")
    question = open_page(owner, "/vocabulary").press("Transcribe again")
    assert retranscription.counts(db.admin).waiting == 0
    question.press("Transcribe again")
    assert retranscription.counts(db.admin).waiting == 1
