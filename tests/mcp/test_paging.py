import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recado_core.events import Alias, Contact
from recado_mcp import cursors
from tests.support.reading import at, cursor_in, numbers, pages, said, transcribe
from tests.support.samples import ANA, BRUNO, BRUNO_LID, message, voice_note

BUDGET = 20_000
PAGED = {
    "read_messages": {},
    "search_messages": {"query": "olá"},
    "list_chats": {},
    "list_follow_ups": {"who": "gone_quiet"},
}


def test_pages_go_back_and_forth_without_gap_or_repeat_within_one_second(mcp_service, db):
    db.store(*(message(at=1000 + index // 4) for index in range(11)), message(BRUNO, at=1001))
    backwards = pages(mcp_service, "read_messages", chat="ana", limit=3)
    forwards = pages(mcp_service, "read_messages", chat="ana", limit=3, after="1970-01-01T00:10Z")
    assert [numbers(page) for page in backwards] == [[9, 10, 11], [6, 7, 8], [3, 4, 5], [1, 2]]
    assert [numbers(page) for page in forwards] == [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11]]
    assert numbers(mcp_service.text("read_messages", cursor=cursor_in(backwards[0]))) == list(range(1, 9))


def test_around_gives_both_sides_and_a_way_on_for_each(mcp_service, db):
    db.store(*(message(ANA if index % 2 else BRUNO, at=1000 + index) for index in range(20)))
    answer = mcp_service.json("read_messages", around="#10", limit=3)
    assert numbers(answer["text"]) == [8, 10, 12]
    assert numbers(mcp_service.text("read_messages", cursor=answer["cursor"])) == [2, 4, 6]
    assert numbers(mcp_service.text("read_messages", cursor=answer["newer_cursor"])) == [14, 16, 18, 20]
    assert "another chat" in mcp_service.refusal("read_messages", around=10, chat="Bruno")
    assert "no message #99" in mcp_service.refusal("read_messages", around=99)


def test_a_cursor_outlives_a_merge(mcp_service, db):
    db.store(*(message(BRUNO, at=index) for index in range(3)), *(message(BRUNO_LID, at=9) for _ in range(2)))
    cursor = cursor_in(mcp_service.text("read_messages", chat=BRUNO_LID, limit=1))
    db.store(Alias(phone=BRUNO, lid=BRUNO_LID))
    assert numbers(mcp_service.text("read_messages", chat=BRUNO_LID, cursor=cursor)) == [1, 2, 3, 4]


def test_dates_are_read_in_the_owners_zone(mcp_service, db):
    db.store(message(at=at("2026-09-15 23:30")))
    assert numbers(mcp_service.text("read_messages", after="2026-09-16")) == []
    assert numbers(mcp_service.text("read_messages", after="2026-09-16T02:00Z")) == [1]
    assert numbers(mcp_service.text("read_messages", before="16/09/2026")) == [1]
    assert "not a date" in mcp_service.refusal("read_messages", after="2026-02-30")
    assert "must be earlier" in mcp_service.refusal("read_messages", after="2026-09-15", before="2026-09-15")


def test_odd_limits_are_refused_with_the_range_and_huge_ones_are_capped(mcp_service, db):
    for tool, arguments in PAGED.items():
        assert all("from 1 to 200" in mcp_service.refusal(tool, **arguments, limit=limit) for limit in (0, -1, -2))
    db.store(*(message() for _ in range(230)))
    assert len(numbers(mcp_service.text("read_messages", limit=1_000_000))) == 200


def test_long_messages_fit_the_budget_and_none_is_skipped(mcp_service, db):
    db.store(*(message(text="[\n" * 1500, at=index) for index in range(12)))
    answers = pages(mcp_service, "read_messages", limit=200)
    assert max(map(len, answers)) <= BUDGET and len(answers) > 1
    assert sorted(number for answer in answers for number in numbers(answer)) == list(range(1, 13))


@pytest.mark.parametrize("is_spoken", [False, True])
def test_one_huge_text_can_be_read_to_its_end(mcp_service, db, is_spoken):
    words = [f"w{index:05}" for index in range(9000)]
    db.store(voice_note(seconds=3600) if is_spoken else message(text=" ".join(words)))
    transcribe(db, " ".join(words))
    answers = [mcp_service.text("read_messages")]
    while found := re.search(r"cursor=(\w+)", answers[-1]):
        answers.append(mcp_service.text("read_messages", cursor=found[1]))
    assert max(map(len, answers)) <= BUDGET
    assert re.findall(r"w\d{5}", " ".join(said("\n".join(answers)))) == words


def test_chats_are_listed_by_their_last_real_message_with_counts(mcp_service, db):
    timer = message(ANA, "", kind="notice", detail={"notice": "timer"}, at=at("2026-09-20 10:00"))
    db.store(message(ANA, at=at("2026-09-01 10:00")), message(BRUNO, at=at("2026-09-10 10:00")), timer)
    assert [page.splitlines()[1] for page in pages(mcp_service, "list_chats", limit=1)] == [
        "- Bruno Lima · +55 41 99000-0002 · 1 message · last 2026-09-10 10:00",
        "- Ana Souza · +55 41 99000-0001 · 2 messages · last 2026-09-01 10:00",
    ]


def test_a_query_finds_contacts_with_no_messages_too(mcp_service, db):
    db.store(*(Contact(jid=f"55119880000{n:02}@s.whatsapp.net", at=0, saved_name=f"José {n}") for n in range(5)))
    assert sum(page.count("José") for page in pages(mcp_service, "list_chats", query="jose", limit=2)) == 5
    assert [row["chat"]["name"] for row in mcp_service.json("list_chats", query="8800-0003")["chats"]] == ["José 3"]


def test_a_miscopied_or_misplaced_cursor_is_refused(mcp_service, db):
    db.store(message(), message())
    cursor = cursor_in(mcp_service.text("read_messages", limit=1))
    assert "not valid" in mcp_service.refusal("read_messages", cursor=cursor.replace("x2x", "x3x"))
    assert "not valid" in mcp_service.refusal("list_chats", cursor=cursor)


def test_no_cursor_makes_a_tool_fail(mcp_service, db):
    db.store(message())
    values = st.sampled_from([0, 1, 2, 99, 2**31, 16**13 - 1]) | st.integers(0, 16**13 - 1)

    @settings(max_examples=60)
    @given(st.lists(values, min_size=8, max_size=8), st.text(max_size=12))
    def check(parts, junk):
        for tool, purpose, count in (
            ("list_chats", "chats", 2),
            ("read_messages", "newer", 8),
            ("read_messages", "part", 3),
            ("search_messages", "search", 8),
            ("list_follow_ups", "follow_ups", 4),
            ("catch_up", "since", 5),
            ("catch_up", "changes", 3),
        ):
            cursor = cursors.write_cursor(purpose, *parts[:count])
            assert mcp_service.post(tool, **PAGED.get(tool, {}), cursor=cursor).status_code in (200, 400, 404)
        assert mcp_service.post("read_messages", cursor=f"o{junk}").status_code == 400

    check()
