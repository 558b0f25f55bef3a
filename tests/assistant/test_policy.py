from datetime import UTC, datetime, timedelta

from recado_assistant.mcp_client import ChatMessage
from recado_assistant.policy import decide
from recado_assistant.state import ChatState, Reply, digest_of_text

NOW = datetime(2026, 9, 15, 12, tzinfo=UTC)
LONG_AGO = NOW - timedelta(days=9)


def line(number, minutes_ago=0, text="oi", **fields):
    plain = {"from_me": False, "kind": "text", "origin": "live", "awaiting_transcript": False, "deleted": False}
    return ChatMessage(number=number, at=NOW - timedelta(minutes=minutes_ago), text=text, **plain | fields)


def replies(count, minutes_apart):
    return [Reply(at=NOW - timedelta(minutes=n * minutes_apart), after=0, digest="") for n in range(count)]


def test_what_came_before_the_sender_was_allowed_is_neither_answered_nor_a_pause():
    since, earlier = NOW - timedelta(minutes=1), [line(1, 3), line(2, 2, from_me=True)]
    assert [decide(lines, ChatState(), since, NOW) for lines in (earlier, [*earlier, line(3)])] == [
        "skip",
        "reply",
    ]


def test_the_owners_message_silences_it_for_twelve_hours():
    turns = [decide([line(1, hours * 60, from_me=True), line(2)], ChatState(), LONG_AGO, NOW) for hours in (11, 13)]
    assert turns == ["skip", "reply"]


def test_the_owner_repeating_its_words_is_still_the_owner():
    def turn(*lines):
        chat = ChatState(handled=1, replies=[Reply(at=NOW, after=1, digest=digest_of_text("ok"))])
        return decide([*lines, line(9)], chat, LONG_AGO, NOW)

    own, owners = line(2, 2, "ok", from_me=True), line(3, 1, "ok", from_me=True)
    assert (turn(own), turn(own, owners)) == ("reply", "skip")


def test_a_slow_bot_is_stopped_by_the_number_of_replies():
    paces = [(9, 1), (10, 1), (39, 20), (40, 20)]
    turns = [decide([line(1)], ChatState(replies=replies(*intervals)), LONG_AGO, NOW) for intervals in paces]
    assert turns == ["reply", "skip", "reply", "skip"]


def test_it_waits_five_minutes_for_a_transcript_and_ignores_calls_and_deleted_messages():
    cases = [
        line(1, 4, awaiting_transcript=True),
        line(1, 6, awaiting_transcript=True),
        line(1, kind="call"),
        line(1, deleted=True),
    ]
    assert [decide([case], ChatState(), LONG_AGO, NOW) for case in cases] == [
        "wait",
        "reply",
        "skip",
        "skip",
    ]
