import pytest

from recado_core.events import ChatInfo, Contact
from recado_core.people import lookup, tokens
from recado_core.render import lines
from recado_core.search import engine, timeline
from tests.support.reading import said
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA, GROUP, OWNER, message
from tests.support.servers import AGENT_TOKEN


def found(mcp_service, typed):
    return mcp_service.json("read_messages", chat=typed)["chat"]["jid"]


def test_a_chat_is_found_by_name_number_or_address(mcp_service):
    spellings = ("ANA", "souza ana", "Âna Sou", "(41) 99000-0001", "+55 41 9000-0001", "99000-0001", 5541990000001)
    assert {found(mcp_service, typed) for typed in (*spellings, ANA, ANA_LID, "Ana Souza · +55 41 99000-0001")} == {ANA}
    assert (found(mcp_service, "Obra (group)"), found(mcp_service, "me")) == (GROUP, OWNER)


@pytest.mark.parametrize("jid", ["5541987654321@s.whatsapp.net", "554187654321@s.whatsapp.net"])
def test_a_number_without_its_area_code_is_found_with_or_without_the_ninth_digit(mcp_service, db, jid):
    db.store(message(jid))
    for typed in ("98765-4321", "8765-4321", "9 8765 4321"):
        assert found(mcp_service, typed) == jid
        assert [row["chat"]["jid"] for row in mcp_service.json("list_chats", query=typed)["chats"]] == [jid]


def test_part_of_a_word_is_no_name(mcp_service, db):
    db.store(Contact(jid=CARLA, at=0, saved_name="Mariana"))
    assert found(mcp_service, "ana") == ANA
    assert [mcp_service.post("read_messages", chat=typed).status_code for typed in ("riana", "%", "_", "\\")] == [
        404
    ] * 4


@pytest.mark.parametrize("saved", ["Ana", "ÂNA ❤️"])
def test_an_exact_saved_name_wins_on_reads_only(mcp_service, db, saved):
    db.store(Contact(jid=CARLA, at=0, saved_name=saved), message(CARLA, "oi"), message(ANA, "olá"))
    for tool, argument in (("last_interaction", "chat"), ("catch_up", "chat"), ("search_messages", "sender")):
        assert said(mcp_service.text(tool, **{argument: "ana"})) == [f"{saved}: oi"]
    assert found(mcp_service, "ana") == CARLA
    with pytest.raises(lookup.AmbiguousChat):  # as the guard asks
        lookup.find_chat(db.admin, "ana", "BR")
    db.store(Contact(jid=BRUNO, at=1, saved_name="Ana"))
    assert "matches 2 chats" in mcp_service.refusal("read_messages", chat="ana")


@pytest.mark.parametrize(("other", "tool"), [("Ana Lima", "read_messages"), ("Ana", "dismiss_follow_up")])
def test_an_ambiguous_name_returns_the_candidates(mcp_service, db, other, tool):
    db.store(Contact(jid=CARLA, at=0, saved_name=other))
    refusal = mcp_service.refusal(tool, chat="Ana")
    assert "- Ana Souza · +55 41 99000-0001" in refusal and f"- {other} · +55 41 99000-0003" in refusal
    assert found(mcp_service, "Ana Souza") == ANA


@pytest.mark.parametrize("chosen", ["Ana Souza", "Ana", "Ana Souz"])
def test_a_name_that_a_stranger_chose_never_wins_over_a_contact(mcp_service, db, chosen):
    db.store(Contact(jid=CARLA, at=1, push_name=chosen), message(CARLA))
    assert f"- ~{chosen} · +55 41 99000-0003" in mcp_service.refusal("dismiss_follow_up", chat=chosen)
    assert mcp_service.post("read_messages", chat=chosen).json().get("chat", {}).get("jid") != CARLA
    assert found(mcp_service, f"~{chosen}") == CARLA


def test_a_group_named_after_a_contact_does_not_win_either(mcp_service, db):
    db.store(ChatInfo(jid=GROUP, at=1, subject="Ana"), message(GROUP, sender=BRUNO))
    assert "- Ana (group)" in mcp_service.refusal("read_messages", chat="Ana")


def test_a_stranger_cannot_pass_for_the_owner(mcp_service, db):
    db.store(Contact(jid=CARLA, at=1, push_name="me"), message(CARLA, "oi"))
    assert said(mcp_service.text("read_messages")) == ["~me (+55 41 99000-0003): oi"]
    assert found(mcp_service, "me") == OWNER


def test_old_lines_take_the_name_once_it_is_saved_and_no_push_name_replaces_it(mcp_service, db):
    db.store(message(CARLA, "oi"))
    assert said(mcp_service.text("read_messages")) == ["+55 41 99000-0003: oi"]
    db.store(Contact(jid=CARLA, at=0, saved_name="Carla Reis"), Contact(jid=CARLA, at=9, push_name="Carlinha"))
    assert said(mcp_service.text("read_messages")) == ["Carla Reis: oi"]


def test_a_chat_that_the_owner_opened_is_not_named_after_the_owner(mcp_service, db):
    db.store(message(CARLA, from_me=True))
    assert "- +55 41 99000-0003 · 1 message" in mcp_service.text("list_chats")


@pytest.mark.parametrize("role", ["mcp", "guard", "console", "worker"])
def test_the_same_functions_read_under_every_role(db, role):
    db.store(message(text="as calhas"))
    with db.connect(role) as connection:
        tokens.act_as(connection, tokens.digest_of(AGENT_TOKEN))
        selection = timeline.MessageFilter([lookup.find_chat(connection, "ana", "BR").id])
        (place,) = engine.search(connection, "calha", selection, 5).positions
        assert [line.text for line in lines.load_lines(connection, [place.id])] == ["as calhas"]
