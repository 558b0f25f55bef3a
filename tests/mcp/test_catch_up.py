import random
from concurrent.futures import ThreadPoolExecutor, wait

from recado_core import archive
from recado_core.events import Revoke
from recado_mcp.protocol import STRUCTURED
from tests.support.reading import cursor_in, days_ago, numbers, said, transcribe
from tests.support.samples import ANA, BRUNO, GROUP, message, voice_note


def test_news_comes_grouped_by_chat(mcp_service, db):
    db.store(*(message(chat, str(age), at=days_ago(age)) for chat, age in ((ANA, 9), (ANA, 3), (BRUNO, 2), (ANA, 1))))
    answer = mcp_service.text("catch_up", since="5d")
    assert said(answer) == ["Ana Souza: 3", "Ana Souza: 1", "Bruno Lima: 2"]
    assert answer.count("\n## ") == 2 and "Nothing new" in mcp_service.text("catch_up", cursor=cursor_in(answer))


def test_a_cursor_brings_late_transcripts_deletions_and_delayed_messages_once(mcp_service, db):
    db.store(voice_note(), message(id="A"))
    first = mcp_service.text("catch_up")
    transcribe(db, "passo aí amanhã")
    db.store(Revoke(chat=ANA, at=1, target="A"), message(text="presa no telefone", at=days_ago(3)))
    second = mcp_service.text("catch_up", cursor=cursor_in(first))
    assert said(second) == [
        "Ana Souza: presa no telefone",
        "Ana Souza: [voice 0:07 · transcript] passo aí amanhã [updated]",
        "Ana Souza: [deleted message] [updated]",
    ]
    assert numbers(mcp_service.text("catch_up", cursor=cursor_in(second))) == []


def test_a_cursor_never_skips_or_repeats_while_several_writers_commit(mcp_service, db):
    db.store(*(message(at=days_ago(random.Random(index).random() / 2)) for index in range(90)))

    def write():
        with db.connect("ingest") as connection:
            for _ in range(15):
                with archive.writing(connection):
                    archive.store(connection, [message(BRUNO, "x" * 900) for _ in range(4)])

    seen, arguments = [], {}
    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(write) for _ in range(3)]
        while True:
            was_done = all(writer.done() for writer in writers)
            answer = mcp_service.json("catch_up", **arguments)
            seen += [line["number"] for line in answer["messages"]]
            arguments = {"cursor": answer["cursor"]}
            if was_done and not answer["messages"] and not answer["has_more"]:
                break
    assert sorted(seen) == list(range(1, 271))


def test_a_program_gets_the_same_facts_over_rest_and_mcp(mcp_service, db):
    db.store(voice_note(at=days_ago(0.5)), message(GROUP, from_me=True, origin="history"))
    agent = mcp_service.agent
    result = agent.portal.call(lambda: agent.client.call_tool("catch_up", {}, meta={STRUCTURED: True}))
    messages = mcp_service.json("catch_up")["messages"]
    assert result.structured_content["messages"] == messages and agent.result("catch_up").structured_content is None
    assert [
        (
            line["chat"]["jid"],
            line["chat"]["is_group"],
            line["from_me"],
            line["origin"],
            line["kind"],
            line["awaiting_transcript"],
        )
        for line in messages
    ] == [(ANA, False, False, "live", "voice", True), (GROUP, True, True, "history", "text", False)]


def test_a_cursor_alone_keeps_to_its_chat_and_limit_bounds_a_page(mcp_service, db):
    db.store(*(message(chat, f"{index}") for index in range(3) for chat in (ANA, BRUNO)))
    first = mcp_service.text("catch_up", chat="Bruno", limit=2)
    second = mcp_service.text("catch_up", cursor=cursor_in(first))
    db.store(message(ANA, "3"), message(BRUNO, "3"), message(BRUNO, "4"))
    third = mcp_service.text("catch_up", cursor=cursor_in(second), limit=1)
    fourth = mcp_service.text("catch_up", cursor=cursor_in(third))
    assert list(map(said, (first, second, third, fourth))) == [
        [f"Bruno Lima: {text}" for text in texts] for texts in ("01", "2", "3", "4")
    ]


def test_a_waiting_call_returns_with_the_first_message_that_it_may_see(mcp_service, db):
    db.store(message(ANA), message(BRUNO))
    token = mcp_service.new_token(reads=[ANA])
    cursor = mcp_service.json("catch_up", token=token)["cursor"]
    assert mcp_service.json("catch_up", cursor=cursor, wait=1)["messages"] == []
    with ThreadPoolExecutor() as threads:
        waiting = [
            threads.submit(mcp_service.json, "catch_up", cursor=cursor, wait=40, **arguments)
            for arguments in ({"token": token}, {"chat": "Ana"})
        ]
        db.store(message(BRUNO, "de outro"))
        assert not wait(waiting, timeout=0.3).done
        db.store(message(ANA, "cheguei"))
        assert [[line["text"] for line in call.result(20)["messages"]] for call in waiting] == [["cheguei"]] * 2
    assert "at most 40" in mcp_service.refusal("catch_up", wait=41)
