import pytest

from recado_core.api.gateway import Found
from recado_core.api.guard import BlockRequest
from recado_core.archive.sending_records import expire_sending, forget_sending, void_previews
from recado_core.config.preferences import Preferences
from recado_core.errors import Refusal
from recado_core.events import ChatInfo, Revoke
from recado_core.people.do_not_contact import add_entries, read_list
from recado_core.people.tokens import act_as, digest_of
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA
from tests.support.servers import AGENT_TOKEN

CARLA_LID = "100000000000003@lid"
SPELLINGS_OF_ANA = [ANA, ANA_LID, "+55 (41) 99000-0001", "41 9000-0001", "554190000001", "041 99000.0001"]


def blocked_chats(guard):
    with guard.db.connect("mcp") as mcp:
        act_as(mcp, digest_of(AGENT_TOKEN))
        return [row.jid for row in mcp.execute("SELECT jid FROM blocked_chat JOIN chat ON id = chat_id")]


def texts(guard):
    return sorted(
        row.text for row in guard.db.rows("SELECT text FROM audit UNION SELECT text FROM preview") if row.text
    )


@pytest.mark.parametrize("listed", [*SPELLINGS_OF_ANA, "99000-0001", "9000-0001"])
def test_a_block_holds_under_every_alias_until_the_owner_lifts_it(guard, refused, listed):
    guard.owner.block(listed)
    for chat in ("Ana", *SPELLINGS_OF_ANA):
        with refused("do_not_contact", "do-not-contact"):
            guard.prepare(chat)
    assert guard.prepare("Bruno") and blocked_chats(guard) == [ANA] and guard.gateway.looked_up == []
    guard.owner.unblock("+55 41 99000-0001")
    assert guard.prepare("Ana") and guard.owner.blocked() == []


@pytest.mark.parametrize(
    ("listed", "stored"),
    [
        ("+52 55 1234 5678", "5215512345678"),
        ("1 55 1234 5678", "525512345678"),
        ("+54 9 11 2345-6789", "541123456789"),
        ("(415) 555-0123", "14155550123"),
        ("41990000003", "554190000003"),
    ],
)
@pytest.mark.parametrize("region", ["BR", "US"])
def test_a_number_is_matched_whatever_country_it_was_read_as(guard, refused, listed, stored, region):
    guard.choose(region=region)
    guard.hears(jid := f"{stored}@s.whatsapp.net")
    guard.owner.block(listed)
    with refused("do_not_contact"):
        guard.prepare(jid)
    assert blocked_chats(guard) == [jid]


@pytest.mark.parametrize("while_typing", [False, True])
def test_a_block_after_the_preview_stops_even_the_owners_approval(guard, refused, while_typing):
    preview = guard.waiting("Ana")
    guard.gateway.on_typing = lambda: guard.owner.block(ANA_LID)
    if not while_typing:
        guard.gateway.on_typing()
    with refused("do_not_contact"):
        guard.owner.approve(preview.code)


def test_a_first_contact_that_turns_out_to_be_a_blocked_lid_is_refused(guard, refused):
    guard.owner.block(CARLA_LID)
    guard.gateway.accounts[CARLA] = Found(on_whatsapp=True, phone=CARLA, lid=CARLA_LID)
    with refused("do_not_contact"):
        guard.prepare(CARLA)


def test_someone_with_no_known_number_cannot_be_cleared_against_listed_numbers(guard, refused):
    guard.hears(CARLA_LID)
    assert guard.prepare(CARLA_LID)
    guard.owner.block(BRUNO)
    with refused("unknown_number"):
        guard.prepare(CARLA_LID)
    guard.gateway.accounts[CARLA_LID] = Found(on_whatsapp=True, phone=CARLA, lid=CARLA_LID)
    assert guard.prepare(CARLA_LID).jid == CARLA


def test_an_agent_adds_to_the_list_within_its_scope_and_never_changes_an_entry(guard, refused):
    token = guard.token("helper", reads=[ANA])
    assert "Ana Souza" in guard.agent.block(token, BlockRequest(who="Ana", reason="pediu\0\x1b")).sentence
    guard.agent.block(AGENT_TOKEN, BlockRequest(who="41 9000-0001", reason="outro"))
    assert [(e.entry, e.reason, e.added_by) for e in guard.owner.blocked()] == [(ANA, "pediu⟨U+001B⟩", "helper")]
    for secret in (token, guard.token("reader", writes=[])):
        with refused("not_allowed"):
            guard.agent.block(secret, BlockRequest(who=BRUNO))


def test_blocking_a_hidden_number_does_not_name_it(guard):
    guard.db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [ANA])
    assert "Ana" not in guard.agent.block(AGENT_TOKEN, BlockRequest(who=ANA)).sentence
    assert blocked_chats(guard) == [] and guard.owner.blocked()[0].who.startswith("Ana Souza")


def test_a_list_is_added_with_its_unread_lines_named(guard):
    report = guard.owner.block_list("41 99000-0001 · pediu\nfulano\x1b\n99000-0002\n+5541990000001")
    assert (report.added, report.unread) == (2, ("Line 2 holds no whole phone number: fulano⟨U+001B⟩",))
    assert "Line 3" in report.notes[0] and sorted(blocked_chats(guard)) == [ANA, BRUNO]
    guard.owner.unblock("990000002")
    with pytest.raises(Refusal, match="is not on"):
        guard.owner.unblock(BRUNO)
    assert [row.event for row in guard.owner.audit()] == ["unblocked", "blocked", "blocked"]


def test_a_worker_can_import_a_list_whose_entries_are_only_endings(guard):
    reading = read_list("0002 # sem ddd\n5541990000001@s.whatsapp.net\n41990000001", "BR", shortest=1)
    assert len(add_entries(guard.db.connect("worker"), reading.entries)) == 2
    assert sorted(blocked_chats(guard)) == [ANA, BRUNO]


def test_forgetting_wipes_texts_and_reasons_but_keeps_the_count_and_a_block(guard, refused):
    guard.db.admin.execute("DELETE FROM message")  # so that no send is a reply
    guard.choose(max_chats_per_hour=1)
    guard.confirm(guard.prepare("Ana", "segredo")), guard.prepare(ANA_LID, "rascunho"), guard.prepare("Bruno", "fica")
    guard.owner.block("41 9000-0001", "ex-cliente Ana")
    with refused("do_not_contact"):
        guard.prepare("Ana", "recusado")
    assert forget_sending(guard.db.connect("worker"), ANA_LID) == 2
    assert texts(guard) == ["fica"] and {entry.reason for entry in guard.owner.blocked()} == {""}
    with refused("chats_per_hour"):
        guard.confirm(guard.prepare("Bruno"))


def test_texts_leave_the_log_when_the_archive_would_lose_them(guard):
    guard.choose(min_seconds_between_sends=0)
    worker = guard.db.connect("worker")
    guard.db.store(ChatInfo(jid=BRUNO, at=1, timer=86_400))
    guard.clock.skip(-3 * 86_400)
    for chat, text in ((ANA, "antiga"), (BRUNO, "temporária"), (CARLA, "esquecida")):
        guard.confirm(guard.prepare(chat, text))
    guard.clock.skip(3 * 86_400 - 60)
    guard.confirm(guard.prepare(ANA, "apagada")), guard.confirm(guard.prepare(ANA, "nova"))
    target = guard.db.value("SELECT wa_id FROM audit WHERE text = 'apagada'")
    guard.db.store(Revoke(chat=ANA, target=target, from_me=True, at=int(guard.clock.now().timestamp())))
    guard.db.admin.execute("UPDATE chat SET forgotten_at = now() WHERE jid = %s", [CARLA])
    for keeping, left in [
        ({"keep_disappearing": True}, ["antiga", "nova", "temporária"]),
        ({}, ["antiga", "nova"]),
        ({"message_retention_days": 2}, ["nova"]),
    ]:
        expire_sending(worker, Preferences(**keeping))
        assert texts(guard) == left
    assert guard.db.value("SELECT count(*) FROM audit WHERE is_attempt") == 5


def test_a_restore_voids_previews_for_good(guard, refused):
    preview = guard.waiting("Ana")
    void_previews(guard.db.connect("console"))
    for action in (guard.owner.approve, guard.owner.renew):
        with refused("closed", "withdrawn"):
            action(preview.code)


def test_a_lists_reason_for_someone_already_blocked_is_kept_beside_the_old_one(guard):
    guard.owner.block_list("41 99000-0001;pediu\n41 99000-0002")
    for _ in range(2):
        guard.owner.block_list("41 99000-0001;advogado\n41 99000-0002;mudou-se\n41 99000-0003;nova")
    assert sorted(it.reason for it in guard.owner.blocked()) == ["mudou-se", "nova", "pediu; advogado"]
