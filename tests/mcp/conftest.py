"""One service serves a whole run, since starting it takes longer than most tests. Each test gets an empty archive."""

import pytest

from recado_core.config.stored_preferences import choose_preferences
from recado_core.people.tokens import set_main_token
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import CONTACTS
from tests.support.servers import AGENT_TOKEN

_RESET = """
    TRUNCATE chat, message, file, job, token, outage, dead_letter, do_not_contact RESTART IDENTITY CASCADE;
    UPDATE bridge SET state = 'connected', beat_at = now() + interval '1 hour', ingest_at = now(), catching_up = false,
        history_waiting = 0, live_waiting = 0;
    UPDATE speech_engine SET state = 'ready', beat_at = now() + interval '1 hour';
    UPDATE preference SET chosen = '{}';
    UPDATE embedding_state SET queued_up_to = 0;
"""


@pytest.fixture(scope="session")
def shared_mcp_service(cluster):
    with cluster.database() as db, running_mcp_service(db) as mcp_service:
        yield mcp_service


@pytest.fixture
def db(shared_mcp_service):
    """The owner is in São Paulo, reads English, and has Ana Souza and Bruno Lima in the address book."""
    db = shared_mcp_service.db
    db.admin.execute(_RESET)
    set_main_token(db.admin, AGENT_TOKEN)
    choose_preferences(db.admin, {"locale": "en"})
    db.store(*CONTACTS)
    return db


@pytest.fixture
def mcp_service(shared_mcp_service, db):
    return shared_mcp_service
