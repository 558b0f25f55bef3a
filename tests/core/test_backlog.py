"""How long the status says that the background work will take."""

from recado_core.config.settings import Settings
from recado_core.status.backlog import measure_rates
from recado_core.status.indexing import indexing_status
from tests.support.samples import voice_note


def test_the_estimate_follows_the_measured_speed_and_ignores_a_pause(db):
    worker, settings = db.connect("worker"), Settings.model_construct(search_model="off")

    def a_minute_later(notes_done):
        db.admin.execute("UPDATE backlog_rate SET measured_at = measured_at - interval '1 minute'")
        db.admin.execute("UPDATE attachment SET state = 'done' WHERE message_id <= %s", [notes_done])
        measure_rates(worker)
        return indexing_status(db.admin, settings).sentence

    assert "Time left" not in indexing_status(db.admin, settings).sentence
    db.store(*(voice_note(content=b"%d" % number, seconds=60) for number in range(242)))
    assert a_minute_later(0).endswith("Time left: about 30 minutes.")  # a guess, so far
    assert a_minute_later(2).endswith("Time left: about 2 hours.")
    assert a_minute_later(2).endswith("Time left: about 2 hours.")
    assert "Time left" not in a_minute_later(242)
