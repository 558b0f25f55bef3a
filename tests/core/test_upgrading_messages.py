"""Rows as the first release stored them, after the migrations."""

import pytest

from recado_core.db import schema
from recado_core.db.connection import connect
from tests.support.servers import PASSWORD

_RELEASED = """
    INSERT INTO chat (id, jid, hidden) VALUES (1, '1@lid', false), (2, '2@lid', false), (3, '3@g.us', true);
    INSERT INTO message (at, chat_id, sender_id, from_me, origin, wa_id, kind, text, detail, quote_id, quote_text)
    SELECT to_timestamp(at), chat, sender, false, 'live', id, kind, text, detail::jsonb, quote, copy FROM (VALUES
        (10, 3, 1, 'original', 'text', 'segredo', NULL, NULL, NULL),
        (11, 1, 1, 'private', 'text', 'a', NULL, 'original', 'segredo'),
        (12, 1, 1, 'doubtful', 'text', 'b', NULL, 'gone', 'talvez segredo'),
        (13, 2, 2, 'ordinary', 'text', 'c', NULL, 'older', 'antiga'),
        (14, 2, 2, 'event', 'business', E'Visita\\n2026-09-21 14:13 UTC\\nBatel', '{"form": "event"}', NULL, NULL),
        (20, 2, 2, 'rang', 'call', '', '{"outcome": "incoming"}', NULL, NULL),
        (21, 2, 2, 'logged', 'call', '', '{"outcome": "answered"}', NULL, NULL)
    ) AS rows (at, chat, sender, id, kind, text, detail, quote, copy)
"""


@pytest.fixture
def upgraded(cluster, db):
    def upgraded(change=""):
        connection.execute(_RELEASED + change)
        connection.execute("UPDATE chat SET message_count = (SELECT count(*) FROM message WHERE chat_id = chat.id)")
        schema.migrate(connection)
        rows = connection.execute("SELECT message.*, message_count FROM message JOIN chat ON chat.id = chat_id")
        return {row.wa_id: row for row in rows}

    db.admin.execute("CREATE DATABASE released")
    with connect(cluster.postgres.url("postgres", PASSWORD, "released")) as connection:
        schema.migrate_tables(connection, 8)
        yield upgraded
    db.admin.execute("DROP DATABASE released WITH (FORCE)")


def test_events_calls_and_private_replies_are_converted(upgraded):
    rows = upgraded()
    event = rows["event"]
    assert (event.kind, event.text, event.detail) == ("event", "Visita\nBatel", {"start": 1_789_999_980})
    assert ("rang" in rows, rows["logged"].message_count) == (False, 3)
    quotes = [(rows[name].quote_chat_id, rows[name].quote_text) for name in ("private", "doubtful", "ordinary")]
    assert quotes == [(3, None), (3, "talvez segredo"), (None, "antiga")]


def test_no_copy_is_left_that_may_be_from_a_forgotten_group(upgraded):
    rows = upgraded("; DELETE FROM message WHERE chat_id = 3; UPDATE chat SET forgotten_at = now() WHERE id = 3")
    assert [row.quote_text for row in rows.values() if row.quote_text] == []


def test_a_groups_description_and_who_voted_are_taken_from_their_notices(cluster, upgraded):
    upgraded(
        """; INSERT INTO message (at, chat_id, sender_id, from_me, origin, wa_id, kind, text, detail, quote_id)
        SELECT to_timestamp(at), 3, 1, false, 'live', at, 'notice', text, jsonb_build_object('notice', notice), poll
        FROM (VALUES
            (30, 'description', 'velha', NULL), (31, 'description', 'nova', NULL),
            (32, 'poll_vote', '', 'P'), (33, 'poll_vote', '', 'P')
        ) AS rows (at, notice, text, poll)"""
    )
    with connect(cluster.postgres.url("postgres", PASSWORD, "released")) as connection:
        assert connection.execute("SELECT description FROM chat WHERE id = 3").fetchall() == [("nova",)]
        assert connection.execute("SELECT target, sender_id, choices FROM vote").fetchall() == [("P", 1, None)]
