import re
import subprocess
import sys

from fastapi import FastAPI
from fastapi.openapi.models import OpenAPI
from jsonschema import validate

from recado_core.events import Contact
from recado_mcp.protocol import STRUCTURED
from tests.support.console import serving
from tests.support.project import CHECKOUT
from tests.support.reading import transcribe
from tests.support.samples import ANA, BRUNO, message, voice_note
from tests.support.servers import AGENT_TOKEN

CALLS = {
    "list_chats": {},
    "chat_info": {"chat": "ana"},
    "read_messages": {"chat": "ana"},
    "search_messages": {"query": "oi"},
    "last_interaction": {"chat": "ana"},
    "briefing": {},
    "list_follow_ups": {"who": "waiting_for_me"},
    "catch_up": {},
    "get_media": {"message": 1},
    "bridge_status": {},
    "dismiss_follow_up": {"chat": "ana"},
}


def test_rest_openapi_and_openai_schemas_agree_with_mcp(mcp_service, db):
    db.store(voice_note())
    transcribe(db, "oi")
    listed = {
        tool.name: tool.input_schema
        for tool in mcp_service.agent.portal.call(mcp_service.agent.client.list_tools).tools
    }
    functions = {
        tool["function"]["name"]: tool["function"]["parameters"] for tool in mcp_service.rest.get("openai/tools").json()
    }
    document = mcp_service.rest.get("openapi.json").json()
    OpenAPI.model_validate(document)
    operations = {name: document["paths"][f"/api/{name}"]["post"] for name in listed}
    bodies = {name: post["requestBody"]["content"]["application/json"]["schema"] for name, post in operations.items()}
    assert listed == functions == bodies
    for name, arguments in CALLS.items():
        schema = operations[name]["responses"]["200"]["content"]["application/json"]["schema"]
        validate(mcp_service.json(name, **arguments), schema | {"components": document["components"]})


def test_reads_also_answer_to_get_and_each_fault_has_its_status(mcp_service, db):
    db.store(message(), message())
    assert len(mcp_service.rest.get("read_messages", params={"chat": "ana", "limit": 1}).json()["messages"]) == 1
    responses = [
        mcp_service.post("read_messages", after="soon"),
        mcp_service.rest.post("read_messages", content="[1"),
        mcp_service.post("read_messages", chat="ninguém"),
        mcp_service.rest.get("dismiss_follow_up", params={"chat": "ana"}),
        mcp_service.rest.post("read_messages", content=" " * 1_100_000),
        mcp_service.post("read_messages", limit=0),
    ]
    assert [response.status_code for response in responses] == [400, 400, 404, 405, 413, 422]
    assert all(isinstance(response.json()["detail"], str) for response in responses)
    codes = ["invalid_argument", "invalid_argument", "no_such_chat", "no_such_route", "too_large", "invalid_argument"]
    assert [response.json()["code"] for response in responses] == codes


def test_a_refusal_has_the_same_code_and_candidates_over_mcp_and_rest(mcp_service, db):
    db.store(*(Contact(jid=jid, at=0, saved_name=name) for jid, name in ((ANA, "Ana Souza"), (BRUNO, "Ana Lima"))))
    body = mcp_service.post("read_messages", chat="Ana").json()
    assert body["code"] == "ambiguous" and {chat["jid"] for chat in body["candidates"]} == {ANA, BRUNO}
    agent = mcp_service.agent
    result = agent.portal.call(
        lambda: agent.client.call_tool("read_messages", {"chat": "Ana"}, meta={STRUCTURED: True})
    )
    assert result.is_error and result.structured_content == body | {"status": 409}
    assert mcp_service.post("catch_up", cursor="u1x").json()["code"] == "bad_cursor"
    assert mcp_service.post("catch_up", token="wrong").json()["code"] == "unauthorized"


def test_the_manuals_example_runs_a_tool_loop(mcp_service, db):
    db.store(message(text="as calhas estão furadas"))
    model = FastAPI()

    @model.post("/v1/chat/completions")
    def complete(request: dict):
        """A scripted model: it searches, then repeats what it found."""
        assert "search_messages" in [tool["function"]["name"] for tool in request["tools"]]
        if (last := request["messages"][-1])["role"] == "tool":
            return {"choices": [{"message": {"role": "assistant", "content": last["content"]}}]}
        call = {
            "id": "1",
            "type": "function",
            "function": {"name": "search_messages", "arguments": '{"query": "calha"}'},
        }
        return {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}

    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/rest.md").read_text(), re.DOTALL)[1]
    with serving(model, ("127.0.0.1", 0)) as (_, port):
        environment = {
            "RECADO_MCP_URL": mcp_service.url,
            "RECADO_AGENT_TOKEN": AGENT_TOKEN,
            "MODEL_URL": f"http://127.0.0.1:{port}/v1",
            "MODEL": "scripted",
        }
        output = subprocess.check_output([sys.executable, "-c", example], env=environment, encoding="utf-8")
    assert "Ana Souza: as calhas estão furadas" in output
