from datetime import UTC, datetime, timedelta

from recado_assistant.mcp_client import ChatMessage
from recado_assistant.policy import decide
from recado_assistant.state import ChatState, StateStore
from recado_core.api.assistant import AllowedSender, SentReply

NOW = datetime(2026, 9, 15, 12, tzinfo=UTC)
LONG_AGO = NOW - timedelta(days=9)


def message(number, minutes_ago=0, **fields):
    plain = {"from_me": False, "kind": "text", "origin": "live", "awaiting_transcript": False, "deleted": False}
    return ChatMessage(number=number, at=NOW - timedelta(minutes=minutes_ago), text="oi", **plain | fields)


def decision(*messages, chat=None, now=NOW, since=LONG_AGO, **facts):
    sender = AllowedSender(name="a", secret="", jid="", since=since, **{"resumed_at": since} | facts)
    return decide(messages, chat or ChatState(), sender, now)


def replies(count, minutes_apart, last=NOW):
    return [SentReply(at=last - timedelta(minutes=n * minutes_apart), number=None) for n in range(count)]


def test_what_came_before_the_sender_was_allowed_is_neither_answered_nor_a_pause():
    since, earlier = NOW - timedelta(minutes=1), [message(1, 3), message(2, 2, from_me=True)]
    assert (decision(*earlier, since=since), decision(*earlier, message(3), since=since)) == ("skip", "reply")


def test_the_owners_message_silences_it_for_twelve_hours():
    assert [decision(message(1, hours * 60, from_me=True), message(2)) for hours in (11, 13)] == ["skip", "reply"]


def test_the_owner_repeating_its_words_is_still_the_owner():
    own, owners, sent = message(2, 2, from_me=True), message(3, 1, from_me=True), [SentReply(at=NOW, number=2)]
    assert (decision(own, message(9), sent=sent), decision(own, owners, message(9), sent=sent)) == ("reply", "skip")


def test_a_slow_bot_is_stopped_by_the_number_of_replies_since_they_were_last_added():
    paces = [(9, 1), (10, 1), (39, 20), (40, 20)]
    assert [decision(message(1), sent=replies(*pace)) for pace in paces] == ["reply", "skip", "reply", "skip"]
    assert decision(message(1), sent=replies(10, 1), resumed_at=NOW - timedelta(minutes=2)) == "reply"


def test_it_waits_five_minutes_for_a_transcript_and_ignores_calls_and_deleted_messages():
    waits = [message(1, minutes, awaiting_transcript=True) for minutes in (4, 6, 16)]
    cases = [*waits, message(1, kind="call"), message(1, deleted=True)]
    assert [decision(case) for case in cases] == ["wait", "reply", "too_late", "skip", "skip"]


def test_what_was_noted_under_a_fast_clock_does_not_silence_it_until_that_time():
    chat, month = ChatState(), timedelta(days=30)
    sent = replies(10, 1, NOW + month)
    assert decision(message(1, -month / timedelta(minutes=1)), chat=chat, now=NOW + month, sent=sent) == "skip"
    assert decision(message(2), chat=chat, sent=sent) == "reply"


def test_a_damaged_state_file_neither_stops_it_nor_repeats_an_answer(tmp_path):
    (tmp_path / "memory.json").write_bytes(b'{"chats": {"a\0')
    assert decision(message(7), chat=StateStore(tmp_path).of("a"), answered_through=7) == "skip"
