"""Sending through the whole product, judged by what the loopback WhatsApp received."""

import itertools
import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from mcp.types import ElicitResult

from recado_core.config.stored_preferences import choose_preferences
from recado_core.db.connection import connect
from tests.fake_whatsapp.protos import Message
from tests.support.agent import text_of
from tests.support.console import serving
from tests.support.endpoint import KEY, Script
from tests.support.stack import AGENT_TOKEN, running_stack

ERAS = [("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "auto")]
YES = ElicitResult(action="accept", content={"send": True})
_numbers = itertools.count(10)


@pytest.fixture(scope="module")
def script():
    return Script()


@pytest.fixture(scope="module")
def stack(script):
    with (
        serving(script.app(), ("127.0.0.1", 0)) as (_, port),
        running_stack(transcription="off", assistant_url=f"http://127.0.0.1:{port}/v1", assistant_key=KEY) as stack,
    ):
        yield stack
        stack.wa.drop()  # or the gateway would stop only after waiting for a swallowed acknowledgement


@pytest.fixture
def choose(stack):
    with connect(stack.database_url()) as connection:
        roomy = {"max_chats_per_hour": 60, "max_sends_per_hour": 300, "min_seconds_between_sends": 0}
        choose_preferences(connection, roomy | {"approval": "client"})
        yield lambda **choices: choose_preferences(connection, choices)


@pytest.fixture(scope="module")
def agent(stack):
    """Its user says yes to everything."""
    with asking(stack, YES) as (agent, _questions):
        yield agent


@pytest.fixture(scope="module", autouse=True)
def allowed_sender(stack, script, agent):
    """Writes at the start, so that the assistant's wait for quiet passes during the tests before its own.

    Those count only what their own contact received. The tests after it may count everything.
    """
    phone = new_contact(stack, agent)
    script.answers = [("read_messages", {"chat": phone}), "tenho"]
    stack.owner().patch("/assistant", json={"model": "small"}).raise_for_status()
    stack.owner().post("/assistant/senders", json={"chat": phone, "automatic": True}).raise_for_status()
    for text in ("oi", "tem vaga?"):
        stack.wa.deliver(phone, text)
    return phone


@pytest.fixture
def phone(stack, agent, choose):
    return new_contact(stack, agent)


@contextmanager
def asking(stack, answer, path="/mcp", mode="auto"):
    questions = []

    async def on_question(context, params):
        questions.append(params.message)
        return answer

    with stack.agent(path=path, mode=mode, elicitation_callback=on_question) as agent:
        yield agent, questions


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def new_number():
    return f"55419900001{next(_numbers)}"


def new_contact(stack, agent):
    stack.wa.deliver(phone := new_number(), "tem horário?")
    stack.wait_for(lambda: "horário" in text_of(agent.result("read_messages", chat=phone)), "their message")
    return phone


def prepare(agent, chat, text="combinado", **more):
    """Returns the arguments of send_message."""
    preview = agent.call("prepare_message", chat=chat, text=text, **more)
    return {"code": re.search(r"^code: (\w+)$", preview, re.M)[1], "chat": chat, "text": text}


def number_of(stack, chat, words):
    """Of the chat's last message, once that holds these words."""
    stack.wait_to_read(words, chat=chat)
    return rest(stack, "read_messages", chat=chat).json()["messages"][-1]["number"]


def received(stack, phone):
    return [sent.text for sent in stack.wa.sent if sent.phone == phone]


def rest(stack, tool, **arguments):
    headers = {"Authorization": f"Bearer {AGENT_TOKEN}"}
    return httpx2.post(f"{stack.mcp_url}/api/{tool}", json=arguments, headers=headers, timeout=60, verify=False)


@pytest.mark.parametrize(("path", "mode"), ERAS)
def test_a_yes_in_the_clients_form_sends_exactly_the_text_and_it_is_readable_at_once(stack, phone, path, mode):
    text, typed = "@5541990000002,https://example.com/x", len(stack.wa.heard("chatstate"))
    with asking(stack, YES, path, mode) as (agent, questions):
        call = prepare(agent, phone, text)
        assert received(stack, phone) == [] and phone[-4:] in agent.call("list_follow_ups", who="waiting_for_me")
        assert "Sent to" in agent.call("send_message", **call)
        assert agent.call("read_messages", chat=phone).count("example.com") == 1
        assert phone[-4:] not in agent.call("list_follow_ups", who="waiting_for_me")
        assert "nothing more" in agent.call("send_message", **call)
    (sent,) = (sent for sent in stack.wa.sent if sent.phone == phone)
    assert sent.message.conversation == text and "bot" not in [child.tag for child in sent.stanza.children]
    assert len(questions) == 1 and text in questions[0] and len(stack.wa.heard("chatstate")) > typed


@pytest.mark.parametrize(("path", "mode"), ERAS[1:])
def test_only_an_explicit_no_ends_a_preview(stack, phone, path, mode):
    for action in ("decline", "cancel"):
        with asking(stack, ElicitResult(action=action), path, mode) as (agent, questions):
            call = prepare(agent, phone)
            for _ in range(2):
                answer = agent.call("send_message", **call)
                assert f"{stack.console_url}/waiting/{call['code']}" in answer and "recado approve" not in answer
            assert len(questions) == 1
    with asking(stack, ElicitResult(action="accept", content={"send": False}), path, mode) as (agent, _questions):
        call = prepare(agent, phone)
        assert "declined" in agent.refusal("send_message", **call)
    assert stack.owner().post(f"/waiting/{call['code']}/approve").is_error and received(stack, phone) == []


def test_over_rest_a_message_waits_until_the_owner_approves_it_on_the_command_line(stack, phone):
    text = "oi\x1b[2J\nTo:x"
    call = {"chat": phone, "text": text}
    call["code"] = rest(stack, "prepare_message", **call).json()["code"]
    waiting = rest(stack, "send_message", **call)
    assert (waiting.status_code, waiting.json()["state"]) == (202, "waiting")
    no_token = {name: value for name, value in stack.environment.items() if name != "RECADO_OWNER_TOKEN"}
    assert stack.run("approve", call["code"], "--yes", env=no_token, check=False).returncode == 1
    assert received(stack, phone) == []
    shown = stack.run("approve", call["code"], "--yes").stdout
    assert "> oi⟨U+001B⟩[2J\n> To:x" in shown and "Sent to" in shown
    assert stack.run("approve", call["code"], "--yes", check=False).returncode == 1
    assert rest(stack, "send_message", **call).json()["state"] == "sent" and received(stack, phone) == [text]
    assert re.search(rf"sent \(decided by the owner\).*token agent \| {call['code']}", stack.run("sends").stdout)


def test_the_agents_token_opens_none_of_the_owners_routes(stack, agent, phone):
    call = prepare(agent, phone)
    headers = {"Authorization": f"Bearer {AGENT_TOKEN}"}
    for path in (f"waiting/{call['code']}/approve", "unblock"):
        for url in (stack.console_url, stack.mcp_url):
            answer = httpx2.post(f"{url}/api/{path}", json={"who": phone}, headers=headers, verify=False)
            assert answer.status_code in (401, 404, 405)
    assert received(stack, phone) == []


def test_a_hidden_chat_and_one_outside_a_tokens_scope_get_nothing(stack, agent, phone):
    other, early = new_contact(stack, agent), prepare(agent, phone)
    secret = stack.run("token", "create", "narrow", "--chat", other, "--yes").stdout.strip()
    with stack.agent(secret) as narrow:
        assert "may not write" in narrow.refusal("prepare_message", chat=phone, text="oi")
        assert "no preview" in narrow.refusal("send_message", **early)
        assert "waiting" in narrow.call("send_message", **prepare(narrow, other))
    stack.owner().post("/hide", json={"chat": phone}).raise_for_status()
    for alias in (phone, phone[:4] + phone[5:], str(stack.wa.person(phone).lid_jid)):
        agent.refusal("prepare_message", chat=alias, text="oi")
    agent.refusal("send_message", **early)
    assert stack.owner().post(f"/waiting/{early['code']}/approve").is_error
    assert received(stack, phone) == received(stack, other) == []


def test_the_assistant_answers_an_allowed_sender_once(stack, script, allowed_sender):
    stack.wait_to_read("tenho", chat=allowed_sender)
    assert received(stack, allowed_sender) == ["tenho"]
    assert "tem vaga?" in script.requests[-1]["messages"][-1]["content"]
    assert "(automatic)" in stack.run("sends").stdout and "assistant is running" in stack.run("status").stdout
    assert KEY not in stack.log() and "tem vaga" not in stack.log()


def test_a_reply_quotes_across_aliases_under_the_chats_timer(stack, agent, phone):
    timed = Message(extendedTextMessage={"text": "pode ser 16h?", "contextInfo": {"expiration": 86_400}})
    quoted_id = stack.wa.deliver(phone, timed, lid=True)
    number = re.search(r"#(\d+) .*pode ser", stack.wait_to_read("pode ser", chat=phone))[1]
    agent.call("send_message", **prepare(agent, phone, "pode", reply_to=int(number)))
    context = stack.wa.sent[-1].message.extendedTextMessage.contextInfo
    assert (context.stanzaID, context.expiration) == (quoted_id, 86_400) and context.participant
    assert "pode ser 16h?" in str(context.quotedMessage)


def test_a_file_from_another_chat_is_fetched_approved_with_an_edit_and_arrives_whole(stack, agent, phone):
    plan = b"%PDF-1.4 a planta " + os.urandom(50_000)
    stack.wa.deliver(architect := new_number(), stack.wa.media("document", plan, fileName="planta.pdf"))
    number = number_of(stack, architect, "planta.pdf")
    preview = rest(stack, "prepare_message", chat=phone, text="sege", attach=f"#{number}").json()
    assert architect[-4:] in preview["attachment"]["chat"] and "planta.pdf" in preview["attachment"]["description"]
    call = {"code": preview["code"], "chat": phone, "text": "sege"}
    assert rest(stack, "send_message", **call).json()["state"] == "waiting"
    stack.owner().post(f"/waiting/{call['code']}/approve", json={"text": "segue"}).raise_for_status()
    (sent,) = (sent for sent in stack.wa.sent if sent.phone == phone)
    assert (stack.wa.file_of(sent), sent.message.documentMessage.caption) == (plan, "segue")
    assert agent.call("send_message", **call).endswith("It now reads:\n> segue")
    assert "planta.pdf" in agent.call("read_messages", chat=phone)


def test_a_group_is_allowed_on_the_command_line_and_gets_a_reaction_later(stack, agent, phone):
    group = str(stack.wa.group("Família Souza", [phone]))
    asked = stack.wa.deliver(phone, "quem leva o pão?", group=group, lid=True)
    number = number_of(stack, group, "quem leva")
    assert "group that the owner has allowed" in agent.refusal("prepare_message", chat=group, text="eu levo")
    assert stack.run("groups", "allow", group, check=False).returncode == 1
    stack.run("groups", "allow", group, "--yes")
    assert group in stack.run("groups").stdout
    call = prepare(agent, group, "👍", react_to=number, send_at="in 4 seconds")
    assert "scheduled for" in agent.call("send_message", **call)
    (sent,) = stack.wait_for(lambda: [sent for sent in stack.wa.sent if sent.to == group], "the reaction")
    assert (sent.readers[phone].reactionMessage.key.ID, sent.message.reactionMessage.text) == (asked, "👍")
    stack.run("groups", "deny", group, "--yes")
    agent.refusal("prepare_message", chat=group, text="eu levo")


def test_refusals_reach_nobody_and_are_all_in_the_log(stack, agent, phone, tmp_path):
    before, late = len(stack.wa.sent), prepare(agent, phone)
    stack.wa.not_on_whatsapp(absent := "5541990000999")
    (listed := tmp_path / "list.csv").write_text(f"nome;telefone\nAna;(41) {phone[5:]}\nBia;?\n")
    done = stack.run("block", "--file", listed, check=False)
    assert done.returncode == 1 and "Line 3" in done.stderr and phone[-4:] in stack.run("block").stdout
    for chat in (
        [phone, absent],
        "120363000000000001@g.us",
        absent,
        stack.wa.owner.phone,
        stack.wa.person(phone).lid_jid,
    ):
        agent.refusal("prepare_message", chat=chat if isinstance(chat, list) else str(chat), text="oi")
    assert "do-not-contact" in agent.refusal("send_message", **late)
    rules = [json.loads(line)["rule"] for line in stack.run("sends", "--json", "--limit", 6).stdout.splitlines()]
    assert rules == ["many_chats", "not_a_person", "not_on_whatsapp", "own_number", "do_not_contact", "do_not_contact"]
    stack.run("unblock", phone, "--yes")
    assert prepare(agent, phone) and len(stack.wa.sent) == before
    agent.call("do_not_contact", chat=phone, reason="pediu")
    assert "do-not-contact" in agent.refusal("send_message", **late)


def test_a_first_contact_goes_to_the_registered_number_and_463_is_explained(stack, agent, choose):
    stack.wa.person("554190000777", dialled_as=["5541990000777"])
    preview = agent.call("prepare_message", chat="41 99000-0777", text="olá")
    assert "+55 41 9000-0777" in preview and "463" in preview
    stack.wa.fail_next_send(463)
    call = prepare(agent, "41 99000-0777")
    for _ in range(2):
        assert "from the phone" in agent.refusal("send_message", **call)
    assert [sent.phone for sent in stack.wa.rejected] == ["554190000777"] and received(stack, "554190000777") == []


def test_fifty_concurrent_sends_of_one_code_give_one_message(stack, agent, phone):
    call = prepare(agent, phone)
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda _: agent.result("send_message", **call), range(50)))
    assert received(stack, phone) == ["combinado"]


def test_concurrent_different_sends_never_pass_a_cap(stack, agent, phone, choose):
    attempts = [
        row for row in stack.owner().get("/sends?limit=999").json() if row["event"] in ("sent", "failed", "unknown")
    ]
    choose(max_sends_per_hour=len(attempts) + 3)
    calls = [prepare(agent, phone, str(number)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda call: agent.result("send_message", **call), calls))
    assert len(received(stack, phone)) == 3
    assert sum("RECADO_MAX_SENDS_PER_HOUR" in text_of(result) for result in results) == 5


def test_a_replayed_yes_sends_nothing(stack, agent, phone):
    call, ingest = prepare(agent, phone), stack.pid("ingest")

    def send(**answer):
        session = agent.client.session
        return agent.portal.call(lambda: session.call_tool("send_message", call, allow_input_required=True, **answer))

    asked = send()
    yes = {"request_state": asked.request_state, "input_responses": dict.fromkeys(asked.input_requests, YES)}
    with stopped(ingest):
        stack.wa.deliver(new_number(), "outra conversa")
        assert "behind" in text_of(send(**yes))
    assert "waiting" in text_of(send(**yes)) and received(stack, phone) == []


def test_a_message_still_in_the_spool_stops_the_send(stack, agent, phone):
    call, ingest = prepare(agent, phone), stack.pid("ingest")
    with stopped(ingest):
        stack.wa.deliver(phone, "deixa pra lá")
        assert "behind" in agent.refusal("send_message", **call)
    assert "new message" in agent.refusal("send_message", **call) and received(stack, phone) == []


def test_relay_a_long_gap_and_the_repeat_rule_hold(stack, agent, phone, choose):
    choose(approval="relay")
    first, twin, other = prepare(agent, phone), prepare(agent, phone), prepare(agent, new_contact(stack, agent))
    assert "under 3 s" in agent.refusal("send_message", **prepare(agent, phone, "cedo"))
    stack.wait_for(lambda: not agent.result("send_message", **other).is_error, "the preview to be 3 s old")
    choose(min_seconds_between_sends=600)
    assert "RECADO_MIN_SECONDS_BETWEEN_SENDS" in agent.refusal("send_message", **first)
    choose(min_seconds_between_sends=0, max_chats_per_hour=1)  # which does not hold for a reply
    assert "differs" in agent.refusal("send_message", **first | {"text": "outra"})
    agent.call("send_message", **first)
    assert f"/waiting/{twin['code']}" in agent.refusal("send_message", **twin)
    assert received(stack, phone) == ["combinado"]


def test_in_owner_mode_a_message_waits_expires_and_is_renewed(stack, agent, phone, choose):
    choose(approval="owner")
    call = prepare(agent, phone)
    assert "waiting" in agent.call("send_message", **call)
    with connect(stack.database_url()) as connection:
        connection.execute("UPDATE preview SET prepared_at = now() - interval '10 min' WHERE code = %s", [call["code"]])
    assert "expired" in agent.refusal("send_message", **call) and received(stack, phone) == []
    states = [stack.owner().post(f"/waiting/{call['code']}/{step}").json()["state"] for step in ("renew", "approve")]
    assert states == ["waiting", "sent"] and received(stack, phone) == ["combinado"]


def test_nothing_is_queued_while_the_bridge_is_down(stack, agent, phone):
    call = prepare(agent, phone)
    stack.wa.go_offline()
    try:
        stack.wait_for(lambda: agent.result("prepare_message", chat=phone, text="x").is_error, "the outage")
        assert "is down" in agent.refusal("send_message", **call)
    finally:
        stack.wa.recover()
    stack.wait_for(lambda: not agent.result("prepare_message", chat=phone, text="x").is_error, "the bridge")
    assert received(stack, phone) == []


@pytest.mark.parametrize("service", ["gateway", "guard"])  # the last leaves the gateway waiting for an ack
@pytest.mark.parametrize("step", ["typing", "sending"])
def test_killing_the_guard_or_the_gateway_never_sends_twice(stack, agent, phone, service, step):
    call, typed, doomed = (
        prepare(agent, phone, "um dois"),
        len(stack.wa.heard("chatstate")),
        stack.pid(service),
    )
    if step == "sending":
        stack.wa.swallow_next_ack()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(agent.result, "send_message", **call)
        stack.wa.wait_for(lambda: received(stack, phone) if step == "sending" else stack.wa.heard("chatstate")[typed:])
        os.kill(doomed, signal.SIGKILL)
        first.result()

    def outcome():
        return re.search("Sent to|outcome is unknown", text_of(agent.result("send_message", **call)))

    assert stack.wait_for(outcome, "an outcome")[0] == ("Sent to" if step == "typing" else "outcome is unknown")
    stack.wait_for(lambda: not agent.result("prepare_message", chat=phone, text="x").is_error, "the bridge")
    assert agent.refusal("send_message", **prepare(agent, phone, "um dois"))
    assert received(stack, phone) == ["um dois"]
