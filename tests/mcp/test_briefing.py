import re

import pytest

from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import ChatInfo, Contact, Edit, Quote, Reaction
from recado_core.people.tokens import digest_of
from tests.support.reading import days_ago, hide, notes, said
from tests.support.samples import ANA, BRUNO, CARLA, GROUP, OWNER_LID, message
from tests.support.servers import AGENT_TOKEN

MENTION = {"mentions": [OWNER_LID], "text": f"@{OWNER_LID.split('@')[0]} falta o seu pix"}


def stranger(number):
    return f"55119880{number:05}@s.whatsapp.net"


def ago(hours):
    return days_ago(hours / 24)


def sections(answer):
    return dict(part.split("\n", 1) for part in answer.split("\n## ")[1:])


def wait_for_approval(db, code, jid, text, token=AGENT_TOKEN):
    db.admin.execute(
        """INSERT INTO preview (code, token_name, token_digest, asked, jid, aliases, text, prepared_at, last_message,
               last_change, waiting_since)
           VALUES (%s, 'agent', %s, '', %s, %s, %s, now(), 0, 0, now())""",
        [code, digest_of(token), jid, [jid], text],
    )


@pytest.fixture
def day(db):
    db.store(
        message(ANA, "que horas?", at=days_ago(200)),
        message(ANA, "às 9", from_me=True, at=days_ago(200)),
        message(ANA, "o studio está livre? é urgente", at=ago(3)),
        message(ANA, "bom dia", at=ago(2)),
        message(BRUNO, "a torneira vaza", at=ago(5)),
        message(BRUNO, "vou ver e já te falo", from_me=True, at=ago(4)),
        message(CARLA, "", kind="call", detail={"outcome": "missed"}, at=days_ago(2)),
        message(stranger(1), "compro à vista, me liga", at=days_ago(45)),
        message(stranger(2), "obrigado!", at=ago(1)),
        message(stranger(3), "assinatura às 14h", id="S", at=ago(3)),
        Reaction(chat=stranger(3), from_me=True, at=ago(2.5), target="S", emoji="👍"),
        Edit(chat=stranger(3), at=ago(2), target="S", text="assinatura às 16h"),
        message(GROUP, "quem tem a van?", id="Q", from_me=True, at=days_ago(3)),
        message(GROUP, "eu tenho", sender=ANA, quote=Quote(id="Q"), at=ago(9)),
        message(GROUP, sender=BRUNO, at=ago(8), **MENTION),
        message(GROUP, "reunião quarta", id="P", sender=ANA, at=ago(7)),
        message(GROUP, "", sender=ANA, kind="notice", detail={"notice": "pinned"}, quote=Quote(id="P"), at=ago(7)),
        message(GROUP, "Que dia?", sender=ANA, kind="poll", at=ago(6)),
        message(GROUP, "Festa", sender=BRUNO, kind="event", at=ago(5)),
        message(GROUP, "a lista", sender=BRUNO, kind="document", at=ago(5)),
        *(message(GROUP, "kkkk", sender=CARLA, at=ago(1)) for _ in range(50)),
    )
    wait_for_approval(db, "AAAA", ANA, "Está livre, sim")
    yield
    db.admin.execute("DELETE FROM preview")


def test_one_call_holds_all_that_needs_the_owner_in_order(mcp_service, day):
    answer = mcp_service.text("briefing")
    wanted = {
        "Waiting for an answer": ["é urgente", "bom dia"],
        "Still waiting, from over 30 days ago": ["compro à vista"],
        "Edited after your answer": ["às 16h"],
        "Mentions of you and replies to you": ["eu tenho", "@me falta o seu pix"],
        "Missed calls": ["99000-0003", "missed"],
        "You promised": ["Bruno Lima", "vou ver e já te falo"],
        "Waiting for your approval": ["Ana Souza", "Está livre, sim", "/waiting/AAAA"],
        "Groups": ["Obra (group)", "56 messages", "reunião quarta", "Que dia?", "Festa", "a lista"],
        "Left out": ["answered, archived or automated (1)", "read_messages"],
    }
    found = sections(answer)
    assert list(found) == list(wanted)
    assert [words for title in wanted for words in wanted[title] if words not in found[title]] == []
    assert "kkkk" not in answer and "obrigado" not in answer and notes(answer) == ""


def test_it_speaks_portuguese(mcp_service, db, day):
    choose_preferences(db.admin, {"locale": "pt_BR"})
    answer = mcp_service.text("briefing")
    assert re.match(r"Resumo desde .* · agora (seg|ter|qua|qui|sex|sáb|dom) ", answer)
    assert "Você prometeu" in sections(answer) and not re.search(r"\b(ago|messages|Waiting|Left)\b", answer)


def test_since_bounds_the_groups_but_not_who_is_still_waiting(mcp_service, day):
    data = mcp_service.json("briefing", since="30m")
    assert (data["groups"], data["mentions"], data["waiting"][0]["chat"]["jid"]) == ([], [], ANA)
    assert "31 days at most" in notes(mcp_service.text("briefing", since="2y"))


def test_a_quiet_day_says_so(mcp_service, db):
    db.store(message(text="valeu", at=days_ago(3)))
    assert mcp_service.text("briefing").splitlines()[1:] == ["Nothing needs you."]


def test_a_flood_from_one_stranger_is_one_line_and_crowds_nobody_out(mcp_service, db, day):
    before, flooder = said(mcp_service.text("briefing")), stranger(9)
    db.store(
        *(message(flooder, f"compre {n} " * 20, at=ago(1)) for n in range(5000)),
        *(message(GROUP, sender=flooder, **MENTION) for _ in range(100)),
        *(message(GROUP, "spam", sender=flooder, kind="document") for _ in range(100)),
    )
    answer = mcp_service.text("briefing")
    (line,) = [line for line in answer.splitlines() if "compre" in line]
    assert "5000 messages in a row" in line and set(before) <= set(said(answer)) and len(answer) < 5000
    assert "More mentions and replies (97)" in answer


def test_a_crowd_of_long_writers_fits_the_budget_and_the_rest_is_counted(mcp_service, db, day):
    groups = [f"12036300000000{n:04}@g.us" for n in range(10, 50)]
    db.store(
        *(Contact(jid=stranger(n), at=1, push_name="N" * 200) for n in range(100, 200)),
        *(message(stranger(n), "[x] " * 500) for n in range(100, 200) for _ in range(3)),
        *(ChatInfo(jid=jid, at=1, subject="G" * 200) for jid in groups),
        *(message(jid, "[x] " * 500, sender=stranger(100), kind="poll") for jid in groups),
        *(message(jid, MENTION["text"] * 50, sender=stranger(100)) for jid in groups),
    )
    data = mcp_service.json("briefing")
    assert len(data["text"]) < 20_000 and "é urgente" in data["text"]
    assert f"More who wait ({102 - len(data['waiting'])})" in data["text"] and "More groups (29)" in data["text"]


def test_a_hidden_person_leaves_no_trace(mcp_service, db, day):
    assert "Ana" in mcp_service.text("briefing")
    hide(db, ANA)
    answer = mcp_service.post("briefing").text
    assert not any(words in answer for words in ("Ana", "99000-0001", ANA, "urgente", "Está livre", "AAAA"))
    hide(db, GROUP)
    assert not {"Groups", "Mentions of you and replies to you"} & set(sections(mcp_service.text("briefing")))


def test_a_scoped_token_gets_its_own_chats_and_drafts_only(mcp_service, db, day):
    mcp_service.text("briefing")
    token = mcp_service.new_token(reads=[ANA])
    wait_for_approval(db, "BBBB", ANA, "rascunho", token)
    data = mcp_service.json("briefing", token=token)
    assert list(sections(data["text"])) == ["Waiting for an answer", "Waiting for your approval"]
    assert [each["code"] for each in data["approvals"]] == ["BBBB"] and len(data["waiting"]) == 1
