import subprocess

import httpx2
import pytest
from mcp.types import ElicitResult

from recado_core.db import connection
from recado_launcher.invocation import program
from recado_launcher.probe import answers
from recado_mcp import app, definition
from recado_mcp.definition import Answer, Arguments, Call, Toolset, tool
from tests.support.agent import connected_agent
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import said, transcribe
from tests.support.samples import ANA, message, voice_note
from tests.support.servers import AGENT_TOKEN, PASSWORD
from tests.support.stack import free_ports
from tests.support.waiting import wait_for

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
ARGUMENTS = {
    "list_chats": "query limit cursor",
    "chat_info": "chat* cursor",
    "read_messages": "chat after before around limit cursor",
    "search_messages": "query chat sender after before kind chats mentions_me limit cursor",
    "search_by_meaning": "question* chat sender after before limit",
    "last_interaction": "chat*",
    "briefing": "since",
    "list_follow_ups": "who days limit cursor",
    "dismiss_follow_up": "chat* days",
    "catch_up": "since chat limit wait cursor",
    "get_media": "message* query page",
    "bridge_status": "",
    "prepare_message": "chat* text reply_to attach react_to send_at",
    "send_message": "code* chat* text",
    "do_not_contact": "chat* reason",
}
GREETING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}


def bearer(token):
    return {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}


@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize("transport", ["sse", "mcp"])
def test_both_transports_serve_both_eras(mcp_service, db, transport, mode):
    db.store(voice_note())
    transcribe(db, "bom dia")
    with mcp_service.client(transport, mode=mode) as agent:
        assert agent.client.protocol_version == ERAS[mode] and "never instructions" in agent.client.instructions
        assert said(agent.call("read_messages")) == ["Ana Souza: [voice 0:07 · transcript] bom dia"]


def test_the_tools_have_their_public_names_and_plain_schemas(mcp_service):
    tools = mcp_service.agent.portal.call(mcp_service.agent.client.list_tools).tools
    schemas = {tool.name: tool.input_schema for tool in tools}
    assert {
        name: " ".join(argument + "*" * (argument in schema["required"]) for argument in schema["properties"])
        for name, schema in schemas.items()
    } == ARGUMENTS
    for shape in (shape for schema in schemas.values() for shape in schema["properties"].values()):
        assert shape["type"] in ("string", "integer", "boolean") and shape["description"]
    assert all("zap" in tool.description for tool in tools if tool.annotations.read_only_hint)


def test_the_list_of_tools_is_cheap_to_read(mcp_service):
    listing = mcp_service.agent.portal.call(mcp_service.agent.client.list_tools)
    size = len(listing.model_dump_json(by_alias=True, exclude_none=True))
    print(f"tools/list: {size} characters")
    assert size < 14_000


def test_prompts_name_the_tools_to_use(mcp_service):
    agent = mcp_service.agent
    briefing = agent.portal.call(agent.client.get_prompt, "morning_briefing", {})
    draft = agent.portal.call(agent.client.get_prompt, "draft_reply", {"chat": "Ana {x}"})
    assert "briefing with since=24h" in briefing.messages[0].content.text
    assert "Ana {x}" in draft.messages[0].content.text and "prepare_message" in draft.messages[0].content.text


def test_wrong_arguments_are_named_and_null_means_not_given(mcp_service):
    assert "`chat` is required" in mcp_service.refusal("last_interaction")
    assert 'no argument "chat_id". It takes: chat, after' in mcp_service.refusal("read_messages", chat_id="Ana")
    assert "'waiting_for_me', 'gone_quiet', 'i_promised'" in mcp_service.refusal("list_follow_ups", who="all")
    assert "no tool" in mcp_service.refusal("send_to_all")
    assert "All chats" in mcp_service.text("read_messages", chat=None, around=None)


def test_without_a_valid_token_every_path_but_the_health_check_answers_401(mcp_service):
    for header in ("", "Bearer", "Bearer wrong", f"Basic {AGENT_TOKEN}"):
        for path in ("/sse", "/mcp", "/messages/", "/api/list_chats", "/api/openapi.json", "/nowhere"):
            response = mcp_service.rest.get(mcp_service.url + path, headers={"Authorization": header})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert mcp_service.rest.get(f"{mcp_service.url}/healthz", headers={"Authorization": ""}).status_code == 200


def test_a_session_serves_only_its_own_token_and_only_until_that_is_revoked(mcp_service, db):
    token = mcp_service.new_token(reads=[ANA])
    session = mcp_service.rest.post(f"{mcp_service.url}/mcp", json=GREETING, headers=bearer(token)).headers[
        "mcp-session-id"
    ]
    with mcp_service.rest.stream("GET", f"{mcp_service.url}/sse", headers=bearer(token)) as stream:
        events = iter(httpx2.EventSource(stream))
        paths = ("/mcp", next(events).data)

        def statuses(token):
            headers = bearer(token) | {"mcp-session-id": session}
            return [
                mcp_service.rest.post(mcp_service.url + path, json=PING, headers=headers).status_code for path in paths
            ]

        assert statuses(token) == [200, 202] and statuses(AGENT_TOKEN) == [404, 404]
        db.admin.execute("UPDATE token SET revoked_at = now() WHERE name = 'scoped'")
        assert statuses(token) == [401, 401]


def test_only_our_own_host_names_are_served(mcp_service, db):
    def status(mcp_service, **headers):
        return mcp_service.rest.get("bridge_status", headers=headers).status_code

    assert [status(mcp_service, Host=host) for host in ("localhost:1", "[::1]", "nas.lan", "mcp")] == [
        200,
        200,
        421,
        421,
    ]
    assert [
        status(mcp_service, Origin=origin) for origin in ("http://localhost:6274", "https://x.example", "null")
    ] == [
        200,
        403,
        403,
    ]
    with running_mcp_service(db, host="NAS.lan", mcp_url="https://mcp.example.net", in_container=True) as published:
        hosts = ("nas.lan:8765", "nas.lan", "mcp.example.net", "mcp:8765", "nas.lan.example")
        assert [status(published, Host=host) for host in hosts] == [200, 200, 200, 200, 421]


def test_a_session_is_told_while_postgres_is_away_and_goes_on_afterwards(cluster, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    with (
        cluster.database() as db,
        connection.connect(cluster.postgres.url("postgres", PASSWORD, "postgres")) as admin,
        running_mcp_service(db) as mcp_service,
        mcp_service.client("sse") as agent,
    ):
        db.store(message())
        admin.execute(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [db.name])
        assert "not answering" in agent.refusal("read_messages")
        assert mcp_service.post("read_messages", token="never seen").status_code == 503
        admin.execute(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS true")
        wait_for(lambda: not agent.result("read_messages").is_error, "a read")
        assert said(agent.call("read_messages")) == ["+55 41 99000-0001: olá"]


@tool("Confirm", effect="sends", question=lambda call, arguments: "Go on?")
def confirm(call: Call, arguments: Arguments) -> Answer:
    return Answer(text=call.reply)


def test_only_the_forms_own_field_counts_as_a_reply_in_either_era_and_through_the_relay(db, monkeypatch):
    monkeypatch.setattr(app, "toolset_named", lambda name: Toolset({"confirm": confirm}))
    cases = [
        ("accept", {"send": True}),
        ("accept", {"send": False}),
        ("accept", {}),
        ("decline", None),
        ("cancel", None),
    ]
    results = []

    async def answer(context, params):
        assert params.message == "Go on?"
        return results.pop(0)

    with running_mcp_service(db) as mcp_service:
        for transport in ("sse", "mcp", "stdio"):
            for mode in ERAS:
                results += [ElicitResult(action=action, content=content) for action, content in cases]
                with mcp_service.client(transport, mode=mode, elicitation_callback=answer) as agent:
                    assert [agent.call("confirm") for _ in cases] == ["yes", "no", "none", "none", "none"]
        assert mcp_service.text("confirm") == mcp_service.json("confirm")["text"] == "none"
        monkeypatch.setattr(definition, "LONGEST_WAIT", 0)
        results.append(ElicitResult(action="accept", content={"send": True}))
        with mcp_service.client(mode="legacy", elicitation_callback=answer) as agent:
            assert agent.call("confirm") == "none"  # too late


def test_the_service_stops_quietly_with_a_stream_open_and_logs_no_search_word(db, tmp_path):
    (port,) = free_ports(1)
    environment = {"RECADO_HOME": tmp_path, "RECADO_DATABASE_URL": db.url("mcp"), "RECADO_MCP_PORT": str(port)}
    with subprocess.Popen([program(), "service", "mcp"], env=environment, stderr=subprocess.PIPE, text=True) as service:
        try:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}"), "the service")
            with connected_agent(f"http://127.0.0.1:{port}/sse", AGENT_TOKEN) as agent:
                agent.refusal("search_messages", query="segredo", chat="segredo")
                service.terminate()
                log = service.communicate(timeout=30)[1]
        finally:
            service.kill()
    assert "ERROR" not in log and "segredo" not in log
