"""The guard's records as the first release stored them, after the migrations."""

from types import SimpleNamespace

import pytest

from recado_core.db import schema
from recado_core.db.connection import connect
from recado_core.errors import Refusal
from recado_core.people.tokens import digest_of, set_main_token
from tests.support.guard import running_guard
from tests.support.samples import ANA
from tests.support.servers import AGENT_TOKEN, PASSWORD

_RELEASED = f"""
    UPDATE preference SET chosen = '{{"locale": "en", "max_sends_per_hour": 2}}';
    INSERT INTO audit (at, event, token_name, jid, aliases, text)
    VALUES (now() - interval '5 minutes', 'sent', 'agent', '{ANA}', '{{{ANA}}}', 'antes');
    INSERT INTO preview (
        code, token_name, token_digest, asked, jid, aliases, text, prepared_at, last_message, last_change, waiting_since
    ) SELECT code, 'agent', '{digest_of(AGENT_TOKEN)}', 'Ana', '{ANA}', '{{{ANA}}}', code, now(), 0, 0, now()
    FROM unnest(ARRAY['AAAA', 'BBBB']) code
"""


def test_a_waiting_message_can_be_approved_and_earlier_sends_still_count(cluster, db):
    def url(role):
        return cluster.postgres.url(role if role == "postgres" else f"recado_{role}", PASSWORD, "released_guard")

    db.admin.execute("CREATE DATABASE released_guard")
    with connect(url("postgres")) as admin:
        schema.migrate_tables(admin, 8)
        admin.execute(_RELEASED)
        schema.migrate(admin)
        set_main_token(admin, AGENT_TOKEN)
        with running_guard(SimpleNamespace(url=url, store=lambda *events: None)) as guard:
            assert guard.owner.approve("AAAA").state == "sent"
            with pytest.raises(Refusal, match="2 messages an hour"):
                guard.owner.approve("BBBB")
    db.admin.execute("DROP DATABASE released_guard WITH (FORCE)")
