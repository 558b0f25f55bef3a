"""One guard serves all of these tests, and its records are emptied between them."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from recado_core.errors import Refusal
from recado_core.events import Contact
from recado_core.people.tokens import set_main_token
from tests.support.guard import running_guard
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, BRUNO_LID
from tests.support.servers import AGENT_TOKEN

_TABLES = "allowed_group preview audit look_up do_not_contact token"
_TABLES += " message file job reaction amendment address chat lane_position"


@pytest.fixture(scope="session")
def shared_guard(cluster):
    with cluster.database() as db, running_guard(db) as guard:
        yield guard


@pytest.fixture
def start_afresh(shared_guard):
    """Ana Souza and Bruno Lima are saved, and each has written."""
    guard = shared_guard

    def start_afresh():
        guard.db.admin.execute("".join(f"DELETE FROM {table};" for table in _TABLES.split()))
        guard.db.admin.execute("""UPDATE preference SET chosen = '{"locale": "en"}'""")
        set_main_token(guard.db.admin, AGENT_TOKEN)
        guard.gateway.reset()
        guard.clock.ahead, guard.clock.slept = timedelta(), []
        names = {ANA: "Ana Souza", BRUNO: "Bruno Lima"}
        guard.db.store(ACCOUNT, *(Contact(jid=jid, at=0, saved_name=name) for jid, name in names.items()))
        guard.hears(ANA, lid=ANA_LID)
        guard.hears(BRUNO, lid=BRUNO_LID)
        return guard

    return start_afresh


@pytest.fixture
def guard(start_afresh):
    return start_afresh()


@pytest.fixture
def refused(guard):
    """The block is refused in these words, leaves one row under this rule, and sends nothing."""

    @contextmanager
    def refused(rule, words=None):
        def rules():
            return [row.rule for row in guard.db.rows("SELECT rule FROM audit WHERE event = 'refused' ORDER BY id")]

        before, sent = rules(), len(guard.gateway.sent)
        with pytest.raises(Refusal, match=words) as caught:
            yield caught
        assert rules() == [*before, rule]
        assert len(guard.gateway.sent) == sent

    return refused
