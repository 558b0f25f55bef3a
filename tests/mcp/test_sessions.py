"""Clients of the older era, which never open a lost session again."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
from mcp.types import ElicitResult

from recado_mcp import app
from recado_mcp.definition import Toolset
from tests.mcp.test_service import GREETING, bearer, confirm
from tests.support.mcp_service import running_mcp_service
from tests.support.samples import ANA, BRUNO, message
from tests.support.servers import AGENT_TOKEN
from tests.support.stack import free_ports

READ = {"jsonrpc": "2.0", "id": 5, "method": "tools/call", "params": {"name": "read_messages", "arguments": {}}}


def post(mcp_service, request, session, token=AGENT_TOKEN):
    return mcp_service.rest.post(
        f"{mcp_service.url}/mcp", json=request, headers=bearer(token) | {"mcp-session-id": session}
    )


def test_a_session_outlives_a_restart_and_can_still_show_the_approval_form(db, monkeypatch):
    monkeypatch.setattr(app, "toolset_named", lambda name: Toolset({"confirm": confirm}))
    forms = []

    async def answer(context, params):
        forms.append(params.requested_schema["properties"]["send"])
        return ElicitResult(action="accept", content={"send": True})

    (port,) = free_ports(1)
    with ExitStack() as clients:
        with running_mcp_service(db, mcp_port=port) as mcp_service:
            asking = clients.enter_context(mcp_service.client(mode="legacy", elicitation_callback=answer))
            plain = clients.enter_context(mcp_service.client(mode="legacy"))
        for _restart in range(2):
            with running_mcp_service(db, mcp_port=port), ThreadPoolExecutor() as pool:
                assert list(pool.map(asking.call, ["confirm"] * 3)) == ["yes"] * 3
                assert plain.call("confirm") == "none"
    assert "default" not in forms[0] and "Tick" in forms[0]["title"] and "Space" in forms[0]["description"]


def test_a_session_that_the_sdk_dropped_goes_on_under_the_same_id(mcp_service, db):
    db.store(message())
    session = mcp_service.rest.post(f"{mcp_service.url}/mcp", json=GREETING, headers=bearer(AGENT_TOKEN)).headers[
        "mcp-session-id"
    ]
    assert mcp_service.rest.delete(f"{mcp_service.url}/mcp", headers={"mcp-session-id": session}).status_code == 200
    response = post(mcp_service, READ, session)
    assert "olá" in response.text and response.headers["mcp-session-id"] == session


def test_a_session_id_of_any_origin_grants_only_what_the_token_does(mcp_service, db):
    db.store(message(ANA, "visible"), message(BRUNO, "out of scope"))
    assert "out of scope" in post(mcp_service, READ, "0" * 32).text
    text = post(mcp_service, READ, "0" * 32, mcp_service.new_token(reads=[ANA])).text
    assert "visible" in text and "out of scope" not in text
    assert post(mcp_service, READ, "0" * 32, "wrong").status_code == 401


def test_an_event_stream_that_reconnects_needs_no_new_handshake(mcp_service, db):
    db.store(message())
    with mcp_service.rest.stream("GET", f"{mcp_service.url}/sse") as stream:
        events = iter(httpx2.EventSource(stream))
        mcp_service.rest.post(mcp_service.url + next(events).data, json=READ)
        assert "olá" in json.loads(next(events).data)["result"]["content"][0]["text"]
