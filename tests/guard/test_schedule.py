import pytest

from recado_core.api.gateway import Outcome
from recado_core.archive.sending_records import expire_sending, forget_sending, void_previews, waiting_since
from recado_core.config.preferences import Preferences
from recado_guard import schedule
from tests.support.guard import stopped_guard
from tests.support.samples import ACCOUNT, ANA, BRUNO, CARLA

HOUR = 3600


def passes(guard, seconds):
    guard.clock.skip(seconds)
    guard.clock.tick()


def alerts(guard):
    return [row.code for row in guard.db.rows("SELECT code FROM unsent_schedule")]


@pytest.fixture
def scheduled(guard):
    """A message to Ana, approved in the client for an hour from now."""
    return guard.confirm(guard.prepare("Ana", send_in=HOUR))


def test_it_is_approved_now_and_sent_once_when_it_is_due(guard, scheduled):
    assert scheduled.state == guard.send(scheduled).state == "scheduled" and guard.owner.waiting() == []
    assert f"To be sent later: {scheduled.send_at:%A, %Y-%m-%d %H:%M}" in scheduled.facts()
    passes(guard, HOUR - 5)
    assert guard.gateway.sent == guard.gateway.typing == [] and guard.owner.scheduled()[0].code == scheduled.code
    passes(guard, 5), passes(guard, 60)
    assert len(guard.gateway.sent) == 1 and guard.send(scheduled).state == "sent" and alerts(guard) == []
    assert [(row.event, row.decided_by, row.text) for row in guard.owner.audit()] == [
        ("sent", "client", "combinado"),
        ("scheduled", "client", ""),
    ]


def test_one_that_nobody_approved_is_never_sent(guard):
    guard.send(guard.prepare("Ana", send_in=60))
    passes(guard, 61)
    assert guard.gateway.sent == guard.owner.scheduled() == []


@pytest.mark.parametrize("seconds", [-1, 30 * 24 * HOUR + 60])
def test_its_time_lies_within_the_next_thirty_days(guard, refused, seconds):
    with refused("bad_time"):
        guard.prepare("Ana", send_in=seconds)


def test_the_owner_cancels_it_and_no_alert_is_raised(guard, scheduled):
    assert guard.owner.decline(scheduled.code).state == "declined"
    passes(guard, HOUR)
    assert guard.gateway.sent == guard.owner.scheduled() == alerts(guard) == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda guard: guard.hears(ANA), "new message"),
        (lambda guard: guard.clock.skip(901), "15 minutes late"),
        (lambda guard: guard.choose(approval="owner"), "confirmation"),
        (lambda guard: guard.owner.block(ANA), "do-not-contact"),
        (
            lambda guard: (
                guard.choose(max_sends_per_hour=1),
                guard.clock.skip(60),
                guard.confirm(guard.prepare(CARLA)),
            ),
            "too many sends",
        ),
    ],
)
def test_every_rule_is_checked_when_it_is_due_and_a_refusal_hands_it_back(guard, scheduled, change, reason):
    change(guard)
    passes(guard, HOUR - 10 if reason == "too many sends" else HOUR)
    (back,) = guard.owner.waiting()
    assert back.can_be_renewed and reason in back.sentence and alerts(guard) == [scheduled.code]
    assert [sent for sent in guard.gateway.sent if sent.jid == ANA] == []


def test_once_handed_back_only_the_owner_sends_it_and_at_once(guard, refused, scheduled):
    guard.hears(ANA)
    passes(guard, 60)
    guard.db.admin.execute("DELETE FROM message")  # as retention may, long before it is due
    assert "will go back" in guard.owner.scheduled()[0].warnings[-1]
    passes(guard, HOUR)
    with refused("overtaken"):
        guard.send(scheduled)
    assert guard.owner.renew(scheduled.code).send_at is None and guard.confirm(scheduled).state == "waiting"
    assert guard.owner.approve(scheduled.code).state == "sent" and alerts(guard) == []


@pytest.mark.parametrize(("outage", "state"), [(800, "sent"), (901, "expired")])
def test_it_waits_for_the_bridge_for_fifteen_minutes(guard, scheduled, outage, state):
    guard.gateway.head.state = "network_down"
    passes(guard, HOUR), passes(guard, outage / 2)
    guard.gateway.head.state = "connected"
    passes(guard, outage / 2)
    assert guard.owner.preview(scheduled.code).state == state


@pytest.mark.parametrize("ending", ["revoked", "hidden", "forgotten", "restored", "failed", "unknown"])
def test_whatever_else_ends_it_raises_an_alert(guard, scheduled, ending):
    {
        "revoked": lambda: guard.db.admin.execute("UPDATE token SET revoked_at = now()"),
        "hidden": lambda: guard.db.admin.execute("UPDATE chat SET hidden = true"),
        "forgotten": lambda: forget_sending(guard.db.connect("worker"), ANA),
        "restored": lambda: void_previews(guard.db.connect("console")),
    }.get(ending, lambda: guard.gateway.outcomes.append(Outcome(result=ending)))()
    passes(guard, HOUR), passes(guard, 60)
    assert alerts(guard) == [scheduled.code] and len(guard.gateway.sent) == (ending == "unknown")


def test_a_refusal_that_comes_after_the_send_raises_an_alert_too(guard, scheduled):
    passes(guard, HOUR)
    guard.db.admin.execute("UPDATE audit SET event = 'failed' WHERE is_attempt")
    assert alerts(guard) == [scheduled.code]


def test_several_that_are_due_together_keep_the_gap_and_a_twin_goes_back(guard, scheduled):
    others = [guard.owner.approve(guard.prepare(chat, send_in=HOUR + 1).code) for chat in (BRUNO, ANA)]
    assert "Another message to this chat is scheduled" in others[1].warnings[-1]
    passes(guard, HOUR + 1)
    assert [sent.jid for sent in guard.gateway.sent] == [ANA, BRUNO] and alerts(guard) == [others[1].code]


def test_a_token_can_schedule_only_so_many(guard, refused, scheduled, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_SCHEDULED", 1)
    with refused("too_many_requests"):
        guard.confirm(guard.prepare("Bruno", send_in=HOUR))


def test_it_survives_the_clean_up_and_so_does_one_that_was_handed_back(guard):
    guard.clock.skip(-20 * 24 * HOUR)
    later, missed = (guard.confirm(guard.prepare(c, send_in=d * 24 * HOUR)) for c, d in ((ANA, 25), (BRUNO, 1)))
    guard.prepare("Ana", "nunca aprovada", send_in=25 * 24 * HOUR)
    passes(guard, 18 * 24 * HOUR)
    expire_sending(guard.db.connect("worker"), Preferences(message_retention_days=7))
    assert {row.code for row in guard.db.rows("SELECT code FROM preview")} == {later.code, missed.code}
    assert list(waiting_since(guard.db.connect("console"))) == [missed.code]
    passes(guard, 7 * 24 * HOUR)
    assert [sent.text for sent in guard.gateway.sent] == ["combinado"]


def test_it_survives_a_restart(db):
    db.store(ACCOUNT)
    with stopped_guard(db) as guard:
        with guard.running():
            guard.confirm(guard.prepare(ANA, send_in=HOUR))
        with guard.running():
            passes(guard, HOUR)
        assert len(guard.gateway.sent) == 1
