import pytest

from recado_core.api.outgoing import GroupFacts
from recado_core.archive.sending_records import forget_sending
from recado_core.errors import Refusal
from recado_core.events import ChatInfo
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP


@pytest.fixture
def asked(guard):
    """The number of Ana's question in the group Família, which is allowed."""
    guard.db.store(ChatInfo(jid=GROUP, at=1, subject="Família"))
    guard.owner.allow_group(GROUP)
    return guard.hears(GROUP, "quem leva o pão?", sender=ANA, id="ASKED")


def test_an_allowed_group_is_named_with_its_size_and_others_chatting_only_warns(guard, asked):
    preview = guard.prepare("Família", "eu levo", reply_to=asked)
    guard.hears(GROUP, sender=BRUNO), guard.hears(GROUP, sender=ANA)
    question = guard.question(preview)
    assert "Família (group)" in question and "12 members" in question and "2 new messages" in question
    assert guard.send(preview, reply="yes").state == "sent"
    (sent,) = guard.gateway.sent
    assert (sent.jid, sent.quote.id, sent.quote.author, sent.quote.group) == (GROUP, "ASKED", ANA_LID, None)


def test_the_owner_answering_from_the_phone_ends_the_preview(guard, refused, asked):
    preview = guard.prepare(GROUP)
    guard.hears(GROUP, from_me=True)
    with refused("overtaken"):
        guard.confirm(preview)


@pytest.mark.parametrize("waiver", ["relay", "automatic"])
def test_a_person_must_approve_in_every_mode(guard, asked, waiver):
    guard.choose(approval="relay")
    if waiver == "automatic":
        guard.db.admin.execute("INSERT INTO automatic_reply SELECT id, %s FROM token", [GROUP])
    previews = [guard.prepare(GROUP), guard.prepare(GROUP, "👍", react_to=asked)]
    guard.clock.skip(5)
    assert [guard.confirm(preview).state for preview in previews] == ["waiting", "waiting"]


@pytest.mark.parametrize("how", ["denied", "hidden", "forgotten", "out of scope"])
def test_a_closed_group_is_refused_like_one_that_was_never_allowed(guard, refused, asked, how):
    preview = guard.waiting(GROUP)
    with refused("not_a_person") as never:
        guard.prepare("120363999999999999@g.us")
    {
        "denied": lambda: guard.owner.allow_group(GROUP, False),
        "hidden": lambda: guard.db.admin.execute("UPDATE chat SET hidden = is_group"),
        "forgotten": lambda: forget_sending(guard.db.connect("worker"), GROUP),
        "out of scope": lambda: guard.db.admin.execute("UPDATE token SET writes = %s", [[ANA]]),
    }[how]()
    with refused("not_a_person") as closed:
        guard.prepare(GROUP)
    with pytest.raises(Refusal):
        guard.owner.approve(preview.code)
    assert str(never.value) == str(closed.value) and guard.gateway.sent == []


def test_a_group_denied_during_typing_gets_nothing_and_both_choices_are_audited(guard, refused, asked):
    guard.gateway.on_typing = lambda: guard.owner.allow_group(GROUP, False)
    with refused("not_a_person"):
        guard.confirm(guard.prepare(GROUP))
    assert [row.event for row in guard.owner.audit()] == ["refused", "group_denied", "group_allowed"]


def test_only_a_group_can_be_allowed_and_none_blocked_or_written_to_without_the_right(guard, refused, asked):
    with pytest.raises(Refusal, match="not a group"):
        guard.owner.allow_group("status@broadcast")
    with refused("not_a_person"):
        guard.block(GROUP)
    guard.gateway.group = GroupFacts(size=12, may_write=False)
    with refused("not_in_group"):
        guard.prepare(GROUP)


def test_a_group_always_counts_as_a_chat(guard, refused, asked):
    guard.choose(max_chats_per_hour=1)
    guard.confirm(guard.prepare("41 99111-0000"))
    with refused("chats_per_hour"):
        guard.confirm(guard.prepare(GROUP))


@pytest.mark.parametrize("how", ["blocked", "hidden"])
def test_a_member_who_may_not_be_contacted_is_not_reached_through_the_group(guard, refused, asked, how):
    reply = guard.prepare(GROUP, reply_to=asked)
    if how == "blocked":
        guard.owner.block(ANA)
    else:
        guard.db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [ANA])
    with refused("bad_quote"):
        guard.confirm(reply)
    with refused("bad_quote"):
        guard.prepare(GROUP, "👍", react_to=asked)
    assert guard.confirm(guard.prepare(GROUP)).state == "sent"


def test_a_private_reply_quotes_a_group_only_to_the_author_and_within_the_scope(guard, refused, asked):
    guard.owner.allow_group(GROUP, False)
    for chat, number in (("Bruno", asked), ("Ana", guard.hears(GROUP, from_me=True))):
        with refused("bad_quote"):
            guard.prepare(chat, reply_to=number)
    with refused("bad_quote"):
        guard.prepare("Ana", reply_to=asked, token=guard.token("helper", reads=[ANA]))
    first, second = guard.prepare("Ana", "um", reply_to=asked), guard.prepare("Ana", "dois", reply_to=asked)
    assert first.quoted.startswith("in Família (group): ") and guard.confirm(first).state == "sent"
    assert (guard.gateway.sent[0].jid, guard.gateway.sent[0].quote.group) == (ANA, GROUP)
    guard.db.admin.execute("UPDATE chat SET hidden = is_group")
    with refused("bad_quote"):
        guard.confirm(second)
