from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.reading import at, days_ago, notes, transcribe
from tests.support.samples import BRUNO, message, voice_note

READS = {
    "list_chats": {},
    "read_messages": {},
    "search_messages": {"query": "nada"},
    "last_interaction": {"chat": "ana"},
    "briefing": {},
    "list_follow_ups": {"who": "waiting_for_me"},
    "catch_up": {},
    "get_media": {"message": 1},
    "bridge_status": {},
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("beat_at = now() - interval '10 minutes'", "has not been running"),
        ("state = 'logged_out'", "Logged out"),
        ("catching_up = true", "behind"),
        ("history_waiting = 900", "History is still arriving"),
    ],
)
def test_every_read_says_when_the_bridge_is_down_or_behind(mcp_service, db, change, words):
    db.store(voice_note())
    transcribe(db, "oi")
    assert not any(words in mcp_service.text(tool, **arguments) for tool, arguments in READS.items())
    db.admin.execute(f"UPDATE bridge SET {change}")
    assert [tool for tool, arguments in READS.items() if words not in mcp_service.text(tool, **arguments)] == []


def test_a_read_names_the_outages_of_its_period_and_no_others(mcp_service, db):
    db.store(message(at=at("2026-08-01 10:00")))
    db.admin.execute(
        """INSERT INTO outage VALUES ('2026-09-10 08:00-03', '2026-09-10 15:00-03', 'logged_out'),
           ('2026-09-20 08:00-03', '2026-09-20 08:00:03-03', 'connecting')"""
    )
    for tool, arguments in (("read_messages", {}), ("search_messages", {"query": "x"})):
        during = notes(mcp_service.text(tool, **arguments, after="2026-09-10 12:00"))
        assert "from 2026-09-10 08:00 to 2026-09-10 15:00" in during
        assert notes(mcp_service.text(tool, **arguments, after="2026-09-11")) == ""
        assert "Outage" not in mcp_service.text(tool, **arguments, before="2026-09-10")
    assert "Outage" in mcp_service.text("catch_up", since="2026-09-01") and "Outage" in mcp_service.text(
        "last_interaction", chat="ana"
    )


def test_thin_history_does_not_look_like_none(mcp_service, db):
    db.store(message(at=at("2026-09-15 10:00")))
    for tool, arguments in (
        ("read_messages", {"chat": "ana", "before": "2026-03-01"}),
        ("read_messages", {"chat": "ana", "after": "2026-03-01"}),
        ("search_messages", {"query": "contrato"}),
        ("catch_up", {"since": "2026-03-01"}),
    ):
        note = notes(mcp_service.text(tool, **arguments))
        assert "starts at 2026-09-15 10:00" in note and "recado import" in note
    assert notes(mcp_service.text("read_messages", chat="ana", after="2026-09-16")) == ""


def test_the_status_gives_the_account_what_is_stored_and_the_voice_queue(mcp_service, db):
    db.store(message(at=days_ago(3)), voice_note())
    db.admin.execute("UPDATE speech_engine SET engine = 'local', model = 'small'")
    status = mcp_service.text("bridge_status")
    for words in ("Connected", "+55 41 99000-0000", "Messages stored: 2", "small (local)", "Voice notes waiting: 1"):
        assert words in status


def test_an_import_is_advised_only_where_history_may_be_missing(mcp_service, db):
    db.store(message(at=days_ago(300)), message(BRUNO, at=days_ago(20)))

    def advises(tool, **arguments):
        return "recado import" in mcp_service.text(tool, **arguments)

    assert advises("read_messages", chat="ana") and advises("read_messages", chat="bruno", after="400d")
    assert advises("search_messages", query="nada", before="400d")
    assert not advises("read_messages", chat="bruno") and not advises("read_messages", chat="bruno", after="100d")
    assert not advises("search_messages", query="nada") and not advises("last_interaction", chat="me")


def test_lines_end_with_their_weekday_and_every_read_says_what_time_it_is(mcp_service, db):
    db.store(voice_note(at=at("2026-09-15 23:30")))  # Wednesday in UTC
    transcribe(db, "amanhã")
    assert mcp_service.text("read_messages").endswith("amanhã [Tue]")
    days = set()
    for tool in READS.keys() - {"bridge_status"}:
        days.add(f"now {datetime.now(ZoneInfo('America/Sao_Paulo')):%a %F %H}:")
        head = mcp_service.text(tool, **READS[tool]).splitlines()[0]
        days.add(f"now {datetime.now(ZoneInfo('America/Sao_Paulo')):%a %F %H}:")
        assert any(now in head for now in days), tool
