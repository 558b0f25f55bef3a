"""From the real neonize library to a real MCP client, under `recado up`, starting with no phone paired."""

import os
import signal

import httpx2
import psutil
import pytest

from tests.support.conversation import ANA, LIVE_TEXT, OLD_TEXT, SPOKEN, play_conversation, scan_whatsapp_code
from tests.support.stack import AGENT_TOKEN, OWNER_TOKEN, new_stack

READS = {
    "list_chats": {},
    "read_messages": {"chat": ANA},
    "search_messages": {"query": "chaves"},
    "last_interaction": {"chat": ANA},
    "briefing": {},
    "list_follow_ups": {"who": "waiting_for_me"},
    "catch_up": {},
    "bridge_status": {},
}


@pytest.fixture(scope="module")
def stack():
    with new_stack(evolution_key="key-for-the-gateway-alone") as stack:
        stack.start()
        stack.wa.scan(stack.wait_for(lambda: scan_whatsapp_code(stack.log()), "a QR in the log"))
        stack.wait_until_open()
        stack.wait_for_state("connected")
        play_conversation(stack.wa)
        stack.wait_to_read(OLD_TEXT, chat="Ana Souza")
        stack.wait_to_read(SPOKEN, chat="Ana Souza")
        yield stack


@pytest.mark.parametrize("path", ["/sse", "/mcp"])
def test_history_a_text_and_a_voice_note_are_read_as_text_in_order(stack, path):
    with stack.agent(path=path) as agent:
        text = agent.call("read_messages", chat="Ana Souza")
        assert text.index(OLD_TEXT) < text.index(LIVE_TEXT) < text.index(SPOKEN)
        assert SPOKEN in agent.call("search_messages", query="flowers")


def test_status_counts_what_arrived(stack):
    status = stack.status()
    assert (status["messages"], status["chats"], status["voice_notes_waiting"]) == (3, 1, 0)


def test_nothing_but_whatsapp_was_asked_for_through_the_proxy(stack):
    assert not stack.wa.refused_hosts


@pytest.mark.parametrize("path", ["/sse", "/mcp", "/api/list_chats"])
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {OWNER_TOKEN}"}])
def test_without_the_agents_token_the_answer_is_401(stack, path, headers):
    assert httpx2.get(stack.mcp_url + path, headers=headers).status_code == 401


def test_flower_is_behind_the_owners_password(stack):
    for password, status in (("", 401), (AGENT_TOKEN, 401), (OWNER_TOKEN, 200)):
        assert httpx2.get(stack.flower_url, auth=("owner", password)).status_code == status


def test_every_port_is_on_loopback(stack):
    sockets = (socket for process in stack.processes() for socket in process.net_connections("tcp"))
    ports = (stack.settings.mcp_port, stack.settings.console_port, stack.settings.flower_port)
    listening = {tuple(socket.laddr) for socket in sockets if socket.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", port) for port in ports}


def test_a_service_has_no_secret_of_another_in_its_environment(stack):
    def secrets_of(service):
        values = set(psutil.Process(stack.pid(service)).environ().values())
        return values & {AGENT_TOKEN, OWNER_TOKEN, stack.settings.evolution_key}

    assert secrets_of("gateway") == {stack.settings.evolution_key}
    assert secrets_of("console") == {AGENT_TOKEN, OWNER_TOKEN}
    assert not any(map(secrets_of, ("mcp", "guard", "ingest", "valkey")))


def test_a_second_gateway_is_refused_and_told_of_the_first(stack):
    second = stack.run("service", "gateway", check=False)
    assert second.returncode == 1
    assert f"process {stack.pid('gateway')}" in second.stderr


def test_a_second_start_on_the_same_home_gets_a_sentence(stack):
    second = stack.run("up", check=False)
    assert second.returncode == 1
    (sentence,) = second.stderr.splitlines()
    assert f"process {stack.process.pid}" in sentence


def test_a_killed_gateway_is_reported_by_every_read_and_by_status_and_then_restarts(stack):
    gateway = stack.pid("gateway")
    stack.process.send_signal(signal.SIGSTOP)  # or it would be back before it was missed
    try:
        os.kill(gateway, signal.SIGKILL)
        stack.wait_to_read("has not been running")
        with stack.agent() as agent:
            for tool, arguments in READS.items():
                assert "has not been running" in agent.call(tool, **arguments), tool
        assert stack.run("status", check=False).returncode == 1
    finally:
        stack.process.send_signal(signal.SIGCONT)
    stack.wa.deliver(ANA, "de volta")
    stack.wait_to_read("de volta")
    stack.wait_for_state("connected")


def test_no_message_text_or_token_is_in_the_log(stack):
    assert not [words for words in (OLD_TEXT, LIVE_TEXT, SPOKEN, AGENT_TOKEN, OWNER_TOKEN) if words in stack.log()]
