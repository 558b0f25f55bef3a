from recado_core.events import ChatFlags, Edit, Reaction, Revoke
from recado_core.people import do_not_contact
from tests.support.reading import days_ago, pages, said, transcribe
from tests.support.samples import ANA, BRUNO, CARLA, GROUP, OWNER, message, voice_note


def listed(mcp_service, who="waiting_for_me", **arguments):
    return [
        (row["chat"]["jid"], row["days"])
        for row in mcp_service.json("list_follow_ups", who=who, **arguments)["follow_ups"]
    ]


def test_whoever_spoke_last_decides_the_list_and_the_longest_wait_comes_first(mcp_service, db):
    db.store(
        message(ANA, "e o contrato?", at=days_ago(2)),
        message(CARLA, "alô?", at=days_ago(9)),
        message(BRUNO, "quanto fica?", at=days_ago(6)),
        message(BRUNO, "450 mil", from_me=True, at=days_ago(5)),
        message(BRUNO, "", kind="notice", at=days_ago(1)),
    )
    assert (listed(mcp_service), listed(mcp_service, "gone_quiet")) == ([(CARLA, 9), (ANA, 2)], [(BRUNO, 5)])
    assert listed(mcp_service, days=7) == [(ANA, 2)]
    answers = pages(mcp_service, "list_follow_ups", who="waiting_for_me", limit=1)
    assert [said(answer) for answer in answers] == [["+55 41 99000-0003: alô?"], ["Ana Souza: e o contrato?"]]
    assert "- Ana Souza · +55 41 99000-0001 · 2 days ago" in answers[1]


def test_an_answer_in_the_same_second_takes_a_chat_off_the_list(mcp_service, db):
    then = days_ago(2)
    db.store(message(at=then), message(from_me=True, at=then))
    assert (listed(mcp_service), listed(mcp_service, "gone_quiet")) == ([], [(ANA, 2)])


def test_groups_programs_old_chats_blocked_people_and_oneself_are_left_out(mcp_service, db):
    db.store(
        message(GROUP, sender=ANA),
        message(OWNER, from_me=True),
        message("0@s.whatsapp.net"),
        message("551140040000@s.whatsapp.net", kind="business", detail={"form": "template"}),
        message(ANA, at=days_ago(31)),
        message(BRUNO, "", kind="call", detail={"outcome": "answered"}),
        message(CARLA),
    )
    do_not_contact.add_entries(db.admin, [do_not_contact.read_entry("41 9000-0003", "BR")])
    assert listed(mcp_service) == listed(mcp_service, "gone_quiet") == []


def test_a_reaction_is_an_answer_and_a_deleted_message_is_no_question(mcp_service, db):
    db.store(
        message(ANA, id="A", at=days_ago(2)),
        Reaction(chat=ANA, from_me=True, at=days_ago(1), target="A", emoji="👍"),
        message(BRUNO, id="B", from_me=True, at=days_ago(2)),
        Reaction(chat=BRUNO, at=days_ago(1), target="B", emoji="👍"),
        message(CARLA, id="C", at=days_ago(2)),
        Revoke(chat=CARLA, at=days_ago(1), target="C"),
    )
    assert listed(mcp_service) == listed(mcp_service, "gone_quiet") == []
    db.store(Reaction(chat=ANA, from_me=True, at=days_ago(0), target="A", emoji=""))
    assert listed(mcp_service) == [(ANA, 2)]


def test_an_answer_that_the_owner_deleted_leaves_them_waiting(mcp_service, db):
    db.store(message(at=days_ago(3)), message(id="A", from_me=True, at=days_ago(2)))
    db.store(Revoke(chat=ANA, from_me=True, at=days_ago(2), target="A"))
    assert (listed(mcp_service), listed(mcp_service, "gone_quiet")) == ([(ANA, 3)], [])


def test_a_dismissal_lasts_until_they_write_again_even_within_the_second(mcp_service, db):
    now = days_ago(0)
    db.store(message(at=now))
    assert "until they write again" in mcp_service.text("dismiss_follow_up", chat="ana")
    db.store(message(at=days_ago(50), origin="history"))
    assert listed(mcp_service) == []
    db.store(message(at=now))
    assert listed(mcp_service) == [(ANA, 0)]


def test_a_snooze_ends_by_itself_however_old_the_chat_is_by_then(mcp_service, db):
    db.store(message(at=days_ago(40)))
    mcp_service.text("dismiss_follow_up", chat="ana", days=20)
    assert listed(mcp_service, days=60) == []
    db.admin.execute("UPDATE chat SET dismissed_until = dismissed_until - interval '21 days'")
    assert listed(mcp_service) == [(ANA, 40)]


def test_the_last_interaction_says_when_who_and_what(mcp_service, db):
    db.store(
        message(text="bom dia", at=days_ago(9)),
        message(text="e as calhas?", at=days_ago(8)),
        message(text="vejo amanhã", from_me=True, at=days_ago(3)),
        message(text="", kind="notice"),
    )
    answer = mcp_service.text("last_interaction", chat="ana")
    assert "3 days ago, from me." in answer and said(answer) == ["Ana Souza: e as calhas?", "me: vejo amanhã"]
    assert "No messages" in mcp_service.text("last_interaction", chat="bruno")


def test_closings_wait_for_nothing_and_a_minute_is_not_silence(mcp_service, db):
    db.store(
        message(ANA, "são 450", from_me=True, at=days_ago(3)),
        message(ANA, "blz, obrigada marina", at=days_ago(3)),
        message(BRUNO, "valeu bruno!", from_me=True, at=days_ago(3)),
        message(CARLA, "ainda tem interesse?", from_me=True, at=days_ago(0) - 60),
    )
    assert listed(mcp_service) == listed(mcp_service, "gone_quiet") == listed(mcp_service, "i_promised") == []


def test_the_whole_unanswered_run_is_shown_and_older_chats_are_counted(mcp_service, db):
    texts = ["pode ser 10h?", *["👍"] * 11, "obrigado"]
    db.store(message(ANA, "oi", from_me=True, at=days_ago(3)), *(message(ANA, text, at=days_ago(2)) for text in texts))
    db.store(message(BRUNO, "me liga", at=days_ago(45)), message(CARLA, "valeu", at=days_ago(45)))
    answer = mcp_service.text("list_follow_ups")
    assert said(answer) == [f"Ana Souza: {text}" for text in texts]
    assert answer.endswith("1 more chat is older than that: list_follow_ups who=waiting_for_me days=46")
    assert listed(mcp_service, days=46) == [(BRUNO, 45), (ANA, 2)]


def test_a_very_long_run_keeps_its_start_and_its_count(mcp_service, db):
    db.store(message(text="é urgente"), *(message(text="👍") for _ in range(200)))
    (row,) = mcp_service.json("list_follow_ups")["follow_ups"]
    assert (row["messages"][0]["text"], row["message_count"]) == ("é urgente", 201)


def test_a_promise_outlasts_their_thanks_and_ends_when_it_is_kept(mcp_service, db):
    db.store(message(text="e a planta?", at=days_ago(5)))
    db.store(message(text="vou ver e já te falo", id="P", from_me=True, at=days_ago(4)))
    db.store(
        message(text="ok, fico no aguardo", at=days_ago(3)), Reaction(chat=ANA, at=days_ago(3), target="P", emoji="🙏")
    )
    assert (listed(mcp_service, "i_promised"), listed(mcp_service), listed(mcp_service, "gone_quiet")) == (
        [(ANA, 4)],
        [],
        [],
    )
    db.store(message(text="", kind="document", from_me=True, at=days_ago(2)))
    assert (listed(mcp_service, "i_promised"), listed(mcp_service, "gone_quiet")) == ([], [(ANA, 2)])


def test_a_chat_is_judged_again_after_a_transcript_an_edit_or_a_deletion(mcp_service, db):
    db.store(voice_note(ANA), message(BRUNO, "ok", id="B"), message(CARLA, "ok"), message(CARLA, "e aí?", id="C"))
    assert listed(mcp_service) == [(ANA, 0), (CARLA, 0)]
    transcribe(db, "Tá bom, obrigada.")
    db.store(
        Edit(chat=BRUNO, at=days_ago(0), target="B", text="ok, que horas?"),
        Revoke(chat=CARLA, at=days_ago(0), target="C"),
    )
    assert listed(mcp_service) == [(BRUNO, 0)]


def test_a_cursor_alone_goes_on_with_the_same_list_or_query(mcp_service, db):
    db.store(*(message(jid, "tem interesse?", from_me=True, at=days_ago(3)) for jid in (ANA, CARLA, BRUNO)))
    cursor = mcp_service.json("list_follow_ups", who="gone_quiet", limit=1)["cursor"]
    assert len(mcp_service.json("list_follow_ups", cursor=cursor)["follow_ups"]) == 2
    cursor = mcp_service.json("list_chats", query="u", limit=1)["cursor"]
    assert [row["chat"]["jid"] for row in mcp_service.json("list_chats", cursor=cursor)["chats"]] == [ANA]


def test_archived_chats_and_plain_text_robots_stay_out(mcp_service, db):
    db.store(message(ANA, "e aí?", at=days_ago(2)), message(BRUNO, "Seu código é 481516. Não compartilhe."))
    assert listed(mcp_service) == [(ANA, 2)]
    db.store(ChatFlags(jid=ANA, at=days_ago(1), archived=True))
    assert listed(mcp_service) == [] and "e aí" not in mcp_service.text("briefing", since="7d")


def test_the_closing_of_an_earlier_conversation_is_no_part_of_a_run(mcp_service, db):
    db.store(
        message(text="vlw", at=days_ago(9)), message(text="ok", at=days_ago(1)), message(text="e aí?", at=days_ago(1))
    )
    assert said(mcp_service.text("list_follow_ups")) == ["Ana Souza: ok", "Ana Souza: e aí?"]
