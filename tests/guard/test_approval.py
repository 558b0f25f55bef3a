import httpx2
import psycopg
import pytest

from recado_core.api.gateway import Found, PairRequest
from recado_core.archive.sending_records import waiting_since
from recado_core.errors import Refusal
from recado_core.people.tokens import act_as, digest_of
from recado_guard import service
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA
from tests.support.servers import AGENT_TOKEN


def sends(guard):
    return [(row.token, row.decided_by) for row in guard.owner.audit() if row.event == "sent"]


def hide(guard, jid):
    guard.db.admin.execute(
        "UPDATE chat SET hidden = true WHERE id = (SELECT chat_id FROM address WHERE jid = %s)", [jid]
    )


def grant(guard, name, jid):
    guard.db.admin.execute("INSERT INTO automatic_reply SELECT id, %s FROM token WHERE name = %s", [jid, name])


def test_the_clients_user_is_shown_the_message_and_their_yes_sends_it_once(guard):
    preview = guard.prepare("Ana", "às 16h")
    question = guard.question(preview)
    assert "Ana Souza · +55 41 99000-0001" in question and question.endswith("> às 16h")
    assert guard.question(preview) == question and guard.owner.waiting() == []
    assert [guard.send(preview, reply="yes").state for _ in range(2)] == ["sent", "sent"]
    assert len(guard.gateway.sent) == 1 and sends(guard) == [("agent", "client")]


def test_a_yes_to_a_question_that_was_not_asked_sends_nothing(guard):
    assert guard.send(guard.prepare("Ana"), reply="yes").state == "waiting" and guard.gateway.sent == []


def test_a_yes_is_spent_even_if_the_send_is_refused(guard, refused):
    preview = guard.prepare("Ana")
    first_question = guard.question(preview)
    guard.gateway.head.catching_up = True
    with refused("behind"):
        guard.send(preview, reply="yes")
    guard.gateway.head.catching_up = False
    assert guard.question(preview) not in ("", first_question)
    assert guard.send(preview, reply="yes").state == "sent"


def test_only_an_explicit_no_ends_the_preview(guard, refused):
    unanswered, denied = guard.prepare("Ana"), guard.prepare("Bruno")
    guard.question(unanswered), guard.question(denied)
    assert (guard.send(unanswered).state, guard.send(denied, reply="no").state) == ("waiting", "declined")
    assert guard.question(unanswered) == ""
    with refused("closed", "declined"):
        guard.owner.approve(denied.code)
    assert guard.owner.approve(unanswered.code.lower()).state == "sent" == guard.send(unanswered).state


def test_a_question_that_is_never_answered_leaves_the_message_to_the_owner(guard):
    guard.question(preview := guard.prepare("Ana"))
    guard.clock.skip(45)
    assert [waiting.code for waiting in guard.owner.waiting()] == [preview.code]


def test_in_owner_mode_nothing_that_the_client_says_sends(guard, refused):
    guard.choose(approval="owner")
    preview = guard.prepare("Ana")
    assert guard.question(preview) == "" and guard.send(preview, reply="yes").state == "waiting"
    assert list(waiting_since(guard.db.connect("console"))) == [preview.code] and guard.gateway.sent == []
    assert guard.owner.approve(preview.code).state == "sent" and sends(guard) == [("agent", "owner")]
    with refused("closed"):
        guard.owner.approve(preview.code)


def test_relay_refuses_a_confirmation_that_nobody_can_have_read(guard, refused):
    guard.choose(approval="relay")
    preview = guard.prepare("Ana")
    with refused("unconfirmed", "3 s"):
        guard.send(preview)
    guard.clock.skip(3)
    assert guard.send(preview).state == "sent" and sends(guard) == [("agent", "relay")]


def test_the_owner_can_stop_a_message_that_is_being_typed(guard, refused):
    preview = guard.prepare("Ana")
    guard.gateway.on_typing = lambda: guard.owner.decline(preview.code)
    with refused("closed", "declined"):
        guard.confirm(preview)
    guard.gateway.on_typing = lambda: guard.choose(approval="owner")
    with refused("unconfirmed"):
        guard.confirm(guard.prepare("Ana"))


def test_a_renewed_message_is_judged_by_the_chat_as_it_is_now_and_only_the_owner_sends_it(guard, refused):
    preview = guard.waiting("Ana")
    guard.clock.skip(600)
    guard.hears(ANA, "pare de me mandar mensagem")
    assert guard.owner.waiting()[0].can_be_renewed
    with refused("overtaken"):
        guard.owner.approve(preview.code)
    renewed = guard.owner.renew(preview.code)
    assert renewed.can_be_approved and "pare de me mandar" in renewed.warnings[0]
    guard.choose(approval="relay")
    guard.clock.skip(5)
    assert guard.send(preview).state == "waiting" and guard.owner.approve(preview.code).state == "sent"


def test_the_owners_edit_is_what_goes_and_the_agent_is_told(guard, refused):
    preview = guard.waiting("Ana", "as 16h")
    assert guard.owner.approve(preview.code, "às 17h").state == "sent"
    outcome = guard.send(preview)
    assert (outcome.state, outcome.edited, outcome.text) == ("sent", True, "às 17h")
    assert [sent.text for sent in guard.gateway.sent] == ["às 17h"] == [row.text for row in guard.owner.audit()]
    assert "edited by the owner" in guard.owner.audit()[0].summary
    with refused("closed"):
        guard.owner.edit(preview.code, "tarde demais")


def test_an_edit_is_checked_and_kept_and_only_the_owner_sends_it(guard, refused):
    preview = guard.prepare("Ana", "as 16h")
    guard.question(preview)
    with refused("bad_text"):
        guard.owner.approve(preview.code, " ")
    guard.owner.edit(preview.code, "às 17h")
    assert guard.send(preview, reply="yes").state == "waiting"  # that yes was to the old text
    guard.clock.skip(600)
    with refused("expired"):
        guard.owner.approve(preview.code, "às 18h")
    assert guard.owner.renew(preview.code).text == "às 18h" and guard.gateway.sent == []


def test_the_owner_gets_no_sentence_that_is_meant_for_an_agent(guard, refused):
    preview = guard.waiting("Ana")
    assert guard.owner.decline(preview.code).sentence == "It was declined, and nothing was sent."
    with refused("closed", r"nothing was sent\.$"):
        guard.owner.approve(preview.code)
    with refused("closed", "Do not try again unless the owner asks"):
        guard.send(preview)


@pytest.mark.parametrize(("name", "left"), [("assistant:1", ["dois"]), ("helper", ["dois", "um"])])
def test_the_assistant_has_one_current_draft_for_a_person(guard, name, left):
    token = guard.token(name, writes=[ANA])
    for text in ("um", "dois"):
        guard.hears(ANA)
        guard.send(guard.prepare("Ana", text, token))
    assert [preview.text for preview in guard.owner.waiting()] == left


def test_what_was_sent_or_declined_cannot_be_renewed(guard, refused):
    sent, declined = guard.confirm(guard.prepare("Ana")), guard.owner.decline(guard.waiting("Bruno").code)
    guard.clock.skip(600)
    for preview in (sent, declined):
        with refused("closed"):
            guard.owner.renew(preview.code)


def test_the_owner_cannot_be_flooded(guard, refused, monkeypatch):
    monkeypatch.setattr(service, "MAX_WAITING", 1)
    guard.waiting("Ana")
    with refused("too_many_requests"):
        guard.waiting("Bruno")
    with refused("too_many_requests"):  # a question that gets no answer would wait too
        guard.question(guard.prepare("Bruno"))


@pytest.mark.parametrize("approval", ["client", "relay"])
def test_a_scoped_tokens_message_waits_for_the_owner(guard, approval):
    guard.choose(approval=approval)
    preview = guard.prepare("Ana", token=guard.token("helper", reads=[ANA_LID]))
    guard.clock.skip(5)
    assert guard.confirm(preview).state == "waiting"
    guard.owner.approve(preview.code)
    assert sends(guard) == [("helper", "owner")]


def test_a_grant_sends_to_its_one_chat_with_no_approval_and_under_every_other_rule(guard, refused):
    token = guard.token("assistant", writes=[ANA, BRUNO])
    grant(guard, "assistant", ANA_LID)
    assert guard.send(guard.prepare("Ana", token=token)).state == "sent" and sends(guard) == [
        ("assistant", "automatic")
    ]
    with refused("duplicate"):
        guard.send(guard.prepare("Ana", token=token))
    assert guard.send(guard.prepare("Bruno", token=token)).state == "waiting"
    guard.gateway.on_typing = lambda: guard.db.admin.execute("DELETE FROM automatic_reply")
    with refused("unconfirmed"):
        guard.send(guard.prepare("Ana", "de novo", token))


@pytest.mark.parametrize("scope", [{"reads": [ANA]}, {"writes": [ANA]}, {"writes": []}])
def test_a_token_writes_only_within_its_scope_and_learns_nothing_beyond_it(guard, refused, scope):
    token = guard.token("helper", **scope)
    for chat in (BRUNO, "41 9000-0002", CARLA):
        with refused("not_allowed", "may not write"):
            guard.prepare(chat, token=token)
    assert guard.gateway.looked_up == [] and guard.owner.audit()[0].token == "helper"


def test_a_scope_does_not_stretch_to_another_account_with_a_similar_number(guard, refused):
    with refused("not_allowed"):
        guard.prepare("41 9000-0001", token=guard.token("helper", writes=[ANA]))


def test_a_preview_serves_only_its_own_token(guard, refused):
    with refused("no_such_code"):
        guard.send(guard.prepare("Ana"), token=guard.token("other"))


@pytest.mark.parametrize("change", ["revoked_at = now()", "writes = '{}'"])
@pytest.mark.parametrize("while_typing", [False, True])
def test_a_token_closed_after_the_preview_sends_nothing(guard, refused, change, while_typing):
    preview = guard.waiting("Ana")
    guard.gateway.on_typing = lambda: guard.db.admin.execute(f"UPDATE token SET {change}")
    if not while_typing:
        guard.gateway.on_typing()
    with refused("closed", "withdrawn"):
        guard.owner.approve(preview.code)
    assert guard.owner.waiting() == []


@pytest.mark.parametrize("chat", [ANA, "41 9000-0001", "+55 (41) 99000-0001"])
def test_a_hidden_persons_number_looks_like_one_that_is_not_on_whatsapp(guard, refused, chat):
    hide(guard, ANA)
    guard.gateway.accounts[CARLA] = Found(on_whatsapp=False)
    with refused("not_allowed") as hidden:
        guard.prepare(chat)
    with refused("not_on_whatsapp") as absent:
        guard.prepare(CARLA)
    assert (str(hidden.value), hidden.value.status) == (str(absent.value), absent.value.status)


@pytest.mark.parametrize("has_written", [False, True])
def test_a_number_that_turns_out_to_be_a_hidden_lid_is_refused(guard, refused, has_written):
    guard.hears(lid := "100000000000003@lid")
    hide(guard, lid)
    if has_written:
        guard.hears(CARLA)
    guard.gateway.accounts[CARLA] = Found(on_whatsapp=True, phone=CARLA, lid=lid)
    with refused("not_allowed"):
        guard.prepare(CARLA)


def test_a_chat_hidden_later_is_neither_written_to_nor_named(guard, refused):
    sent, open_one = guard.confirm(guard.prepare("Ana")), guard.prepare("Ana", "outra")
    hide(guard, ANA_LID)
    for preview in (sent, open_one):
        with refused("not_allowed") as caught:
            guard.confirm(preview)
        assert "Ana" not in str(caught.value)
    assert guard.owner.audit()[0].recipient.startswith("Ana Souza")


def test_the_agents_socket_has_none_of_the_owners_routes(guard):
    transport = httpx2.HTTPTransport(uds=str(guard.settings.socket("agent")))
    with httpx2.Client(transport=transport, headers={"Authorization": f"Bearer {AGENT_TOKEN}"}) as client:
        for method, path in [
            *(("POST", path) for path in ("approve", "edit", "groups", "renew", "unblock", "pairing", "blocked/list")),
            *(("GET", path) for path in ("waiting", "scheduled", "audit", "blocked", "pairing", "preview")),
        ]:
            assert client.request(method, f"http://guard/{path}").status_code in (404, 405)


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        *(
            ("mcp", f"SELECT FROM {table}")
            for table in ("preview", "audit", "look_up", "known_address", "do_not_contact")
        ),
        ("mcp", "SELECT FROM blocked_address"),
        ("mcp", "UPDATE preview SET is_asking = true"),
        ("mcp", "SELECT same_person('{x}')"),
        ("mcp", "SELECT forget_sending('x')"),
        ("mcp", "SELECT expire_sending(1, false)"),
        *((role, "DELETE FROM do_not_contact") for role in ("mcp", "worker", "ingest")),
        *((role, "INSERT INTO allowed_group VALUES ('x')") for role in ("mcp", "worker", "ingest")),
        *((role, "DELETE FROM audit") for role in ("mcp", "worker", "guard")),
        *((role, "UPDATE preference SET chosen = '{}'") for role in ("mcp", "worker", "guard")),
        *((role, "INSERT INTO automatic_reply VALUES (1, 'x')") for role in ("mcp", "worker", "guard")),
        *((role, "UPDATE agent.token SET writes = NULL") for role in ("mcp", "guard")),
    ],
)
def test_no_other_role_can_approve_unblock_or_change_a_limit(shared_guard, role, statement):
    with shared_guard.db.connect(role) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        act_as(connection, digest_of(AGENT_TOKEN))
        connection.execute(statement)


def test_pairing_passes_to_the_gateway(guard):
    assert guard.owner.pairing().state == "connected"
    assert guard.owner.pair(PairRequest(phone="5541990000000")).code == "ABCD-1234"


def test_looking_for_a_code_that_does_not_exist_is_not_audited(guard):
    with pytest.raises(Refusal, match="no preview"):
        guard.owner.preview("\0?")
    assert guard.owner.audit() == []
