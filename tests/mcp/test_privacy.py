import re

import psycopg
import pytest

from recado_core.db.connection import scalar
from recado_core.events import Contact, Quote, Reaction, Unreadable
from recado_core.people import tokens
from tests.support.reading import days_ago, hide, said, transcribe
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA, GROUP, message, voice_note
from tests.support.servers import AGENT_TOKEN

PROBES = [
    ("list_chats", {}),
    ("list_chats", {"query": "carla"}),
    ("list_chats", {"query": "0003"}),
    ("read_messages", {}),
    ("read_messages", {"around": 2}),
    *(
        (tool, {"chat": typed})
        for tool in ("read_messages", "last_interaction", "chat_info")
        for typed in ("Carla", "99000-0003", CARLA)
    ),
    ("read_messages", {"chat": "Souza"}),
    *(("search_messages", {"query": query}) for query in ("divórcio", "divorsio", "divor", "advogado")),
    ("search_messages", {"query": "oi", "sender": "Carla"}),
    ("list_follow_ups", {"who": "waiting_for_me"}),
    ("briefing", {}),
    ("dismiss_follow_up", {"chat": CARLA}),
    ("catch_up", {"since": "2020-01-01"}),
    ("get_media", {"message": 3}),
    ("bridge_status", {}),
]


def answers(mcp_service, token):
    """Without the clock, and without cursors, which count changes as message numbers count messages."""
    texts = [mcp_service.post(tool, token=token, **arguments) for tool, arguments in PROBES]
    return [(text.status_code, re.sub(r'cursor(=|":")\w+|\d\d(:\d\d)+', "", text.text)) for text in texts]


@pytest.mark.parametrize("by_scope", [False, True])
def test_a_chat_out_of_sight_looks_like_one_that_does_not_exist(mcp_service, db, by_scope):
    db.store(message(ANA, "oi", at=days_ago(0.6)))
    token = mcp_service.new_token(reads=[ANA]) if by_scope else AGENT_TOKEN
    before = answers(mcp_service, token)
    db.store(
        Contact(jid=CARLA, at=0, saved_name="Carla Souza"),
        message(CARLA, "o divórcio", at=days_ago(5)),
        voice_note(CARLA),
        voice_note(CARLA, b"waiting"),
        message(CARLA, "", kind="unknown"),
        Unreadable(reason="X", chat=CARLA),
    )
    transcribe(db, "meu advogado")
    if not by_scope:
        hide(db, CARLA)
    assert answers(mcp_service, token) == before


def test_a_hidden_person_stays_in_a_group_without_name_or_number(mcp_service, db):
    db.store(
        message(GROUP, "chego às 9", sender=ANA_LID, id="A", at=1),
        message(
            GROUP, "ok @100000000000001 @5541990000001", sender=BRUNO, id="B", quote=Quote(id="A", sender=ANA), at=2
        ),
        Reaction(chat=GROUP, sender=ANA, at=3, target="B", emoji="👍"),
    )
    hide(db, ANA)
    response = mcp_service.post("read_messages", chat="obra")
    assert said(response.json()["text"]) == [
        "someone: chego às 9",
        'Bruno Lima: [reply to #1 someone · "chego às 9"] ok @someone @someone [reactions: 👍 someone]',
    ]
    assert "Ana" not in response.text and "0000001@s" not in response.text
    assert mcp_service.json("search_messages", query="5541990000001")["messages"] == []
    assert mcp_service.post("search_messages", query="chego", sender=ANA).status_code == 404


def test_someone_met_only_in_a_hidden_group_cannot_be_found_by_name(mcp_service, db):
    db.store(message(GROUP, "oi", sender=CARLA), Contact(jid=CARLA, at=1, push_name="Carla do grupo"))
    calls = [("search_messages", {"sender": "Carla"}), ("dismiss_follow_up", {"chat": "Carla"})]
    assert [mcp_service.post(tool, **arguments).status_code for tool, arguments in calls] == [200, 200]
    hide(db, GROUP)
    assert [mcp_service.post(tool, **arguments).status_code for tool, arguments in calls] == [404, 404]


def test_a_scoped_token_learns_who_speaks_in_its_group_and_nothing_of_others(mcp_service, db):
    db.store(message(GROUP, "viu @5541990000002?", sender=ANA), message(ANA, "viu, em particular"))
    token = mcp_service.new_token(reads=[GROUP])
    hits = mcp_service.json("search_messages", token=token, query="viu", sender="Ana")
    assert said(hits["text"]) == ["Ana Souza → Obra (group): viu @5541990000002?"]
    assert mcp_service.post("read_messages", token=token, chat="Ana").status_code == 404
    assert mcp_service.post("search_messages", token=token, query="viu", sender="Bruno").status_code == 404


@pytest.mark.parametrize("reads", [[], ["5511900000000@s.whatsapp.net"]])
def test_a_scope_that_names_no_stored_chat_sees_nothing(mcp_service, db, reads):
    db.store(message())
    token = mcp_service.new_token(reads=reads)
    assert (
        mcp_service.json("read_messages", token=token)["messages"]
        == mcp_service.json("list_chats", token=token)["chats"]
        == []
    )


def test_a_read_only_token_cannot_dismiss(mcp_service, db):
    db.store(message())
    assert mcp_service.post("dismiss_follow_up", token=mcp_service.new_token(writes=[]), chat="ana").status_code == 403
    assert db.value("SELECT count(dismissed_at) FROM chat") == 0


def test_the_mcp_role_can_write_only_oauths_tables_and_read_no_table_key_or_hidden_word(db):
    db.store(Contact(jid=CARLA, at=0, saved_name="Carla"), message(CARLA, "segredo"), voice_note(CARLA), voice_note())
    hide(db, CARLA)
    relations = db.rows(
        """SELECT format('%I.%I', nspname, relname) AS name, relkind,
               has_table_privilege('recado_mcp', pg_class.oid, 'SELECT') AS reads,
               has_table_privilege('recado_mcp', pg_class.oid, 'INSERT, UPDATE, DELETE, TRUNCATE') AS writes
           FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
           WHERE nspname IN ('public', 'agent') AND relkind IN ('r', 'v')"""
    )
    its_own = {"public.oauth_request", "public.oauth_grant", "public.oauth_access"}  # see tests/oauth
    assert {row.name for row in relations if row.writes or (row.reads and row.relkind == "r")} == its_own
    with db.connect("mcp") as connection:
        assert scalar(connection, "SELECT count(*) FROM message") == 0  # with no token
        tokens.act_as(connection, tokens.digest_of(AGENT_TOKEN))
        seen = str(
            [connection.execute(f"SELECT to_json(r) FROM {row.name} r").fetchall() for row in relations if row.reads]
        )
        assert "Ana Souza" in seen and not re.search("Carla|segredo|5541990000003|media_key|file.enc", seen)
        connection.execute("SELECT ask_for_media(2)")
        assert db.value("SELECT count(*) FROM job WHERE priority = 0") == 0
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("CREATE TEMP TABLE mine ()")
