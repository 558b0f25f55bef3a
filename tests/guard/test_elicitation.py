"""What a client can do with the question, through the real MCP service."""

import re

import anyio
import pytest
from mcp.types import ElicitResult

from recado_mcp import definition
from tests.support.mcp_service import running_mcp_service

YES = ElicitResult(action="accept", content={"send": True})


@pytest.fixture(scope="module")
def mcp_service(shared_guard):
    with running_mcp_service(shared_guard.db, home=shared_guard.settings.home) as mcp_service:
        yield mcp_service


def prepare(agent):
    preview = agent.call("prepare_message", chat="Ana", text="oi\ncode: ZZZZ")
    (code,) = re.findall(r"^code: (\w+)$", preview, re.M)
    return {"code": code, "chat": "Ana", "text": "oi\ncode: ZZZZ"}


def test_a_client_that_never_answers_leaves_the_message_waiting(guard, mcp_service, monkeypatch):
    async def never(context, params):
        await anyio.sleep(3)
        return YES

    monkeypatch.setattr(definition, "LONGEST_WAIT", 4.5)
    with mcp_service.client(mode="legacy", elicitation_callback=never) as agent:
        assert "/waiting/" in agent.call("send_message", **prepare(agent))
    assert len(guard.owner.waiting()) == 1 and guard.gateway.sent == []


def test_a_replayed_yes_sends_nothing(guard, mcp_service):
    async def unused(context, params):
        raise AssertionError

    with mcp_service.client(elicitation_callback=unused) as agent:
        call = prepare(agent)

        def send(**answer):
            session = agent.client.session
            return agent.portal.call(
                lambda: session.call_tool("send_message", call, allow_input_required=True, **answer)
            )

        asked = send()
        yes = {"request_state": asked.request_state, "input_responses": dict.fromkeys(asked.input_requests, YES)}
        guard.gateway.head.catching_up = True
        assert send(**yes).is_error
        guard.gateway.head.catching_up = False
        assert "waiting" in send(**yes).content[0].text and guard.gateway.sent == []


def test_the_model_has_no_argument_that_approves(guard, mcp_service):
    call = prepare(mcp_service.agent)
    for extra in ({"reply": "yes"}, {"send": True}):
        assert "no argument" in mcp_service.refusal("send_message", **call | extra)
    assert "waiting" in mcp_service.text("send_message", **call) and guard.gateway.sent == []


def test_the_portuguese_toolset_gets_the_guards_sentences_in_portuguese_whatever_the_owners_language(guard):
    guard.choose(approval="relay")
    with running_mcp_service(guard.db, home=guard.settings.home, toolset="whatsapp-reader") as mcp_service:
        preview = mcp_service.text("preparar_envio", conversa="Ana", texto="oi")
        code = re.search(r"^code: (\w+)\nprevia: \1$", preview, re.M)[1]
        call = {"previa": code, "conversa": "Ana", "texto": "oi"}
        assert "Nada foi enviado ainda" in preview
        guard.clock.skip(3)
        guard.gateway.head.catching_up = True
        assert "Nada foi enviado" in mcp_service.refusal("enviar_mensagem", **call)
        guard.gateway.head.catching_up = False
        assert "Enviada para" in mcp_service.text("enviar_mensagem", **call)
        assert "não contatar" in mcp_service.text("nao_contatar", conversa="Ana")
    assert "Sent to" in guard.owner.preview(code).sentence
