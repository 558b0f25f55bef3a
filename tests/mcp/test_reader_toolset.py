import re

import pytest

from recado_mcp.toolsets import toolset_named
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import at, days_ago, transcribe
from tests.support.samples import BRUNO, message, voice_note

OUR_NAMES = re.compile("|".join([*toolset_named("recado").tools, "cursor", "`chat`", "`after`", "`around`"]))


@pytest.fixture(scope="module")
def reader_service(shared_mcp_service):
    with running_mcp_service(shared_mcp_service.db, toolset="whatsapp-reader") as mcp_service:
        yield mcp_service


@pytest.fixture
def mcp_service(reader_service, db):
    return reader_service


def test_it_serves_that_bridges_names_in_place_of_ours(mcp_service):
    agent = mcp_service.agent
    tools = agent.portal.call(agent.client.list_tools).tools
    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "listar_conversas": ["busca", "limite"],
        "listar_mensagens": ["conversa", "busca", "depois", "antes", "limite"],
        "ultima_interacao": ["conversa"],
        "estado_da_ponte": [],
        "preparar_envio": ["conversa", "texto"],
        "enviar_mensagem": ["previa", "conversa", "texto"],
        "nao_contatar": ["conversa", "motivo"],
    }
    prompts = [
        agent.portal.call(agent.client.get_prompt, name, arguments)
        for name, arguments in (("morning_briefing", {}), ("draft_reply", {"chat": "Ana"}))
    ]
    assert not OUR_NAMES.search(str([tools, agent.client.instructions, prompts]))


def test_its_lines_are_portuguese_whatever_the_locale(mcp_service, db):
    db.store(voice_note(seconds=42, at=at("2026-09-15 14:01")))
    transcribe(db, "olha, amanhã eu passo aí")
    line = "[2026-09-15 14:01] Ana Souza: [áudio 0:42 · transcrição] olha, amanhã eu passo aí"
    assert line in mcp_service.text("listar_mensagens", conversa="ana").splitlines()
    assert line in mcp_service.text("listar_mensagens", busca="amanha", depois="2026-09-15").splitlines()
    assert line in mcp_service.text("ultima_interacao", conversa="ana").splitlines()


@pytest.mark.parametrize("search", ["", "item"])
def test_its_answers_lead_on_through_its_own_arguments(mcp_service, db, search):
    db.store(*(message(text=f"item {index}", at=5) for index in range(5)), voice_note(BRUNO, at=days_ago(99)))
    answers = [mcp_service.text("listar_mensagens", busca=search, limite=2)]
    while found := re.search(r"listar_mensagens antes=(\w+)$", answers[-1]):
        answers.append(mcp_service.text("listar_mensagens", busca=search, limite=2, antes=found[1]))
    assert sorted(re.findall(r"item (\d)", " ".join(answers))) == list("01234")
    answers += [
        mcp_service.text("listar_conversas", limite=1),
        mcp_service.refusal("listar_mensagens", depois="1d", antes="2d"),
    ]
    assert "`limite`" in answers[-2] and "`depois`" in answers[-1] and not OUR_NAMES.search(" ".join(answers))
