"""Any order of events, checked against a plain model of what may be sent."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from recado_core.api.gateway import Outcome
from recado_core.api.guard import Preview
from recado_core.errors import Refusal
from recado_guard.delivery import typing_seconds
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA

ALIASES = {ANA: (ANA, ANA_LID), BRUNO: (BRUNO, BRUNO_LID), CARLA: (CARLA, "100000000000003@lid")}
MAX_CHATS, MAX_SENDS, GAP = 2, 4, timedelta(seconds=20)
people, sides, recent = st.sampled_from(list(ALIASES)), st.integers(0, 1), st.integers(1, 3)


@dataclass
class ModelledPreview:
    preview: Preview
    person: str
    at: datetime
    is_open: bool = True
    is_waiting: bool = False


class Rules(RuleBasedStateMachine):
    def __init__(self, guard, tally):
        super().__init__()
        self.guard, self.tally = guard, tally
        self.drafts, self.attempts, self.blocked = [], [], set()
        guard.hears(CARLA, lid=ALIASES[CARLA][1])
        guard.choose(max_chats_per_hour=MAX_CHATS, max_sends_per_hour=MAX_SENDS, min_seconds_between_sends=GAP.seconds)
        # The model needs a clock that stands still between steps.
        start = guard.clock.now()
        guard.clock.now = lambda: start + guard.clock.ahead

    def teardown(self):
        del self.guard.clock.now
        logged = self.guard.db.rows("SELECT jid, text, event FROM audit WHERE is_attempt ORDER BY id")
        assert logged == [(person, text, result) for _at, person, text, result in self.attempts]

    @initialize(approval=st.sampled_from(["client", "owner", "relay"]))
    def choose_approval(self, approval):
        self.approval = approval
        self.guard.choose(approval=approval)

    @rule(person=people, side=sides, text=st.sampled_from(["sim", "não"]))
    def prepare(self, person, side, text):
        try:
            preview = self.guard.prepare(ALIASES[person][side], text)
        except Refusal:
            assert person in self.blocked
        else:
            assert person not in self.blocked
            self.drafts.append(ModelledPreview(preview, person, self.guard.clock.now()))

    @rule(seconds=st.sampled_from([3, 20, 60, 600, 3600]))
    def time_passes(self, seconds):
        self.guard.clock.skip(seconds)

    @rule(person=people, side=sides, from_me=st.booleans())
    def chat_moves_on(self, person, side, from_me):
        self.guard.hears(ALIASES[person][side], from_me=from_me)
        for draft in self.drafts:
            draft.is_open &= draft.person != person

    @rule(person=people, side=sides)
    def block_or_unblock(self, person, side):
        (self.guard.owner.unblock if person in self.blocked else self.guard.owner.block)(ALIASES[person][side])
        self.blocked ^= {person}

    @precondition(lambda self: self.drafts)
    @rule(
        back=recent,
        way=st.sampled_from(["yes", "owner", "none"]),
        result=st.sampled_from(["sent", "unknown", "failed"]),
    )
    def try_to_send(self, back, way, result):
        guard, draft = self.guard, self.drafts[-back:][0]
        expected, typed = self.may_go(draft, way), len(guard.gateway.typing)
        guard.gateway.outcomes = [Outcome(result=result)]
        actions = {"yes": guard.confirm, "none": guard.send, "owner": lambda preview: guard.owner.approve(preview.code)}
        try:
            draft.is_waiting |= actions[way](draft.preview).state == "waiting"
        except Refusal:
            assert not expected
        assert (guard.gateway.outcomes == []) == expected
        self.tally[expected] += 1
        if expected:
            assert len(guard.gateway.typing) == typed + 1
            self.attempts.append((guard.clock.now(), draft.person, draft.preview.text, result))
            draft.is_open = False

    @rule(person=people, text=st.sampled_from(["sim", "não"]), pause=st.sampled_from([3, 20]), data=st.data())
    def prepare_and_try(self, person, text, pause, data):
        self.prepare(person, 0, text)
        self.time_passes(pause)
        if self.drafts:
            self.try_to_send(
                1, data.draw(st.sampled_from(["yes", "owner"])), data.draw(st.sampled_from(["sent", "unknown"]))
            )

    def may_go(self, draft, way):
        now, text = self.guard.clock.now(), draft.preview.text
        is_approved = (
            way == "owner"
            or (self.approval == "client" and way == "yes" and not draft.is_waiting)
            or (self.approval == "relay" and now - draft.at >= timedelta(seconds=3))
        )
        is_fresh = now + timedelta(seconds=typing_seconds(text)) - draft.at < timedelta(minutes=10)
        hour = [(at, person) for at, person, _text, _result in self.attempts if now - at < timedelta(hours=1)]
        chats = {person for _at, person in hour} | {draft.person}
        has_room = len(hour) < MAX_SENDS and len(chats) <= MAX_CHATS and all(now - at >= GAP for at, _person in hour)
        same = [
            (at, r) for at, person, said, r in self.attempts if (person, said) == (draft.person, text) and r != "failed"
        ]
        is_repeat = bool(same) and (same[-1][1] == "unknown" or now - same[-1][0] < timedelta(minutes=1))
        is_allowed = draft.is_open and draft.person not in self.blocked and (way == "owner" or not is_repeat)
        return is_approved and is_fresh and has_room and is_allowed


def test_a_message_goes_exactly_when_every_rule_allows_it(start_afresh):
    tally = {True: 0, False: 0}
    run_state_machine_as_test(
        lambda: Rules(start_afresh(), tally), settings=settings(max_examples=15, stateful_step_count=30)
    )
    assert min(tally.values()) >= 15
