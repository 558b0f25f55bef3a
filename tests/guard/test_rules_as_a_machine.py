"""Any order of events, checked against a plain model of what may be sent."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from recado_core.api.gateway import Outcome
from recado_core.api.guard import Preview
from recado_core.errors import Refusal
from recado_guard.delivery import typing_seconds
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP

ALIASES = {ANA: (ANA, ANA_LID), BRUNO: (BRUNO, BRUNO_LID), CARLA: (CARLA, "100000000000003@lid"), GROUP: (GROUP, GROUP)}
FILE_SENDER = "5541991110000@s.whatsapp.net"
MAX_CHATS, MAX_SENDS, GAP = 2, 5, timedelta(seconds=20)
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
TEXTS = {"text": ["sim", "não"], "document": ["", "segue"], "reaction": ["👍", "🙏"]}
chats, sides, recent = st.sampled_from(list(ALIASES)), st.integers(0, 1), st.integers(1, 3)
kinds, delays = st.sampled_from(["text", "text", "document", "reaction"]), st.sampled_from([None, None, 50, 3000])
results = st.sampled_from(["sent", "sent", "unknown", "failed"])


@dataclass
class ModelPreview:
    preview: Preview
    chat: str
    text: str
    at: datetime
    is_open: bool = True  # neither used, declined nor handed back
    has_news: bool = False
    is_waiting: bool = False
    is_edited: bool = False
    scheduled_by: str = ""

    @property
    def content(self):
        return self.preview.kind, "" if self.preview.kind == "document" else self.text


@dataclass
class ModelAttempt:
    at: datetime
    preview: ModelPreview
    result: str
    is_reply: bool


class Rules(RuleBasedStateMachine):
    def __init__(self, guard, tally):
        super().__init__()
        self.guard, self.tally = guard, tally
        self.previews, self.attempts, self.closed, self.is_file_hidden = [], [], set(), False
        guard.choose(max_chats_per_hour=MAX_CHATS, max_sends_per_hour=MAX_SENDS, min_seconds_between_sends=GAP.seconds)
        self.first_messages = {chat: guard.hears(chat, lid=lid) for chat, lid in ALIASES.values() if chat != GROUP}
        self.first_messages[GROUP], self.file = guard.hears(GROUP, from_me=True), guard.hears_file(FILE_SENDER)
        guard.owner.allow_group(GROUP)
        # The model needs a clock that stands still between steps. It starts once those messages are old.
        start, self.wrote_at = guard.clock.now() + 25 * HOUR, {}
        guard.clock.now = lambda: start + guard.clock.ahead

    def teardown(self):
        del self.guard.clock.now
        logged = self.guard.db.rows("SELECT code, text, event, at FROM audit WHERE is_attempt ORDER BY id")
        assert logged == [(a.preview.preview.code, a.preview.text, a.result, a.at) for a in self.attempts]
        went = [(a.preview.chat, a.preview.text, a.preview.preview.kind) for a in self.attempts if a.result != "failed"]
        assert went == [
            (sent.jid, sent.text, "reaction" if sent.is_reaction else "document" if sent.attachment else "text")
            for sent in self.guard.gateway.sent
        ]

    @initialize(approval=st.sampled_from(["client", "owner", "relay"]), seed=st.integers(0, 2**32))
    def begin_with_some_traffic(self, approval, seed):
        """Hypothesis favours short, plain runs, in which little is ever sent."""
        self.approval, pick = approval, Random(seed).choice
        self.guard.choose(approval=approval)
        for _round in range(4):
            chat, way, result = pick(list(ALIASES)), pick(["yes", "owner", "owner"]), pick(["sent", "unknown"])
            self.prepare_and_try(chat, pick(list(TEXTS)), pick([0, 1]), pick([None, 50]), way, result)
            if pick([True, False, False]):
                self.chat_moves_on(chat, 0, False)
            self.time_passes_and_scheduler_runs(pick([3, 60, 60, 3000]))

    @rule(chat=chats, side=sides, kind=kinds, wording=sides, delay=delays)
    def prepare(self, chat, side, kind, wording, delay):
        self.guard.clock.skip(1)  # so that no two are due together
        more = {"document": {"attach": self.file}, "reaction": {"react_to": self.first_messages[chat]}}.get(kind, {})
        is_refused = chat in self.closed or (kind == "document" and self.is_file_hidden)
        try:
            preview = self.guard.prepare(ALIASES[chat][side], TEXTS[kind][wording], send_in=delay, **more)
        except Refusal:
            assert is_refused
        else:
            assert not is_refused
            self.previews.append(ModelPreview(preview, chat, preview.text, self.guard.clock.now()))

    @rule(seconds=st.sampled_from([3, 20, 60, 600, 3000, 86_400]))
    def time_passes(self, seconds):
        self.guard.clock.skip(seconds)

    @rule(chat=chats, side=sides, from_me=st.booleans())
    def chat_moves_on(self, chat, side, from_me):
        self.guard.hears(ALIASES[chat][side], from_me=from_me, **{"sender": ANA} if chat == GROUP else {})
        if not from_me and chat != GROUP:
            self.wrote_at[chat] = self.guard.clock.now().replace(microsecond=0)
        for preview in self.previews:
            preview.has_news |= preview.chat == chat and (from_me or chat != GROUP)

    @rule(chat=chats, side=sides)
    def close_or_reopen(self, chat, side):
        owner = self.guard.owner
        if chat == GROUP:
            owner.allow_group(GROUP, chat in self.closed)
        else:
            (owner.unblock if chat in self.closed else owner.block)(ALIASES[chat][side])
        self.closed ^= {chat}

    @rule()
    def hide_or_show_the_file(self):
        self.is_file_hidden ^= True
        self.guard.db.admin.execute("UPDATE chat SET hidden = %s WHERE jid = %s", [self.is_file_hidden, FILE_SENDER])

    @precondition(lambda self: self.previews)
    @rule(back=recent, wording=sides, declines=st.sampled_from([False, False, True]))
    def edit_or_decline(self, back, wording, declines):
        model = self.previews[-back:][0]
        if not model.is_open:
            return
        if declines:
            self.guard.owner.decline(model.preview.code)
            model.is_open = False
        elif not model.scheduled_by:
            text = self.guard.owner.edit(model.preview.code, TEXTS[model.preview.kind][wording]).text
            model.is_edited, model.text = model.is_edited or text != model.text, text

    @precondition(lambda self: self.previews)
    @rule(back=recent, way=st.sampled_from(["yes", "owner", "none"]), result=results)
    def try_to_send(self, back, way, result):
        guard, model, now = self.guard, self.previews[-back:][0], self.guard.clock.now()
        is_approved = self.is_approved(model, way, now) and self.is_live(model, now) and not model.scheduled_by
        is_scheduled = bool(is_approved and model.preview.send_at)
        at = self.time_of_send(model, now)
        goes = is_approved and not is_scheduled and all(self.may_go(model, way, moment) for moment in (now, at))
        guard.gateway.outcomes = [Outcome(result=result)]
        actions = {"yes": guard.confirm, "none": guard.send, "owner": lambda preview: guard.owner.approve(preview.code)}
        try:
            state = actions[way](model.preview).state
        except Refusal:
            assert not goes and not is_scheduled
        else:
            model.is_waiting |= state == "waiting"
            assert (state == "scheduled") == (is_scheduled or bool(model.scheduled_by and model.is_open))
        assert (guard.gateway.outcomes == []) == goes
        if is_scheduled:
            model.scheduled_by = way
        elif goes:
            self.note_attempt(model, at, result)
        else:
            self.tally["refused"] += 1

    @rule()
    def scheduler_runs(self):
        self.guard.gateway.outcomes, now = [], self.guard.clock.now()
        due = [
            model for model in self.previews if model.scheduled_by and model.is_open and model.preview.send_at <= now
        ]
        for model in sorted(due, key=lambda model: (model.preview.send_at, model.at)):
            if self.may_go(model, model.scheduled_by, now):
                now = self.time_of_send(model, now)
                if self.may_go(model, model.scheduled_by, now):
                    self.note_attempt(model, now, "sent")
            self.tally["handed back" if model.is_open else "sent later"] += 1
            model.is_open = False
        self.guard.clock.tick()
        assert len(self.guard.gateway.sent) == sum(attempt.result != "failed" for attempt in self.attempts)
        assert all(self.guard.owner.preview(model.preview.code).state != "scheduled" for model in due)

    @rule(chat=chats, kind=kinds, wording=sides, delay=delays, way=st.sampled_from(["yes", "owner"]), result=results)
    def prepare_and_try(self, chat, kind, wording, delay, way, result):
        self.prepare(chat, 0, kind, wording, delay)
        self.time_passes(3)
        if self.previews:
            self.try_to_send(1, way, result)

    @precondition(lambda self: any(model.scheduled_by and model.is_open for model in self.previews))
    @rule(seconds=st.sampled_from([60, 3000]))
    def time_passes_and_scheduler_runs(self, seconds):
        self.time_passes(seconds)
        self.scheduler_runs()

    def note_attempt(self, model, at, result):
        self.attempts.append(ModelAttempt(at, model, result, self.is_reply(model, at)))
        self.tally.update([model.preview.kind, "to a group" if model.chat == GROUP else "to a person"])
        model.is_open = False

    def is_approved(self, model, way, now):
        if way == "owner" or model.is_edited:
            return way == "owner"
        if self.approval == "relay":
            needs_a_person = model.chat == GROUP or model.preview.kind == "document"
            return not needs_a_person and now - model.at >= timedelta(seconds=3)
        return self.approval == "client" and way == "yes" and not model.is_waiting

    def is_live(self, model, now):
        is_fresh = now - model.preview.send_at <= 15 * MINUTE if model.scheduled_by else now - model.at < 10 * MINUTE
        is_closed = model.chat in self.closed or (model.preview.kind == "document" and self.is_file_hidden)
        return model.is_open and is_fresh and not model.has_news and not is_closed

    def is_reply(self, model, now):
        return model.chat in self.wrote_at and now - self.wrote_at[model.chat] < 24 * HOUR

    def time_of_send(self, model, now):
        typed = now + timedelta(seconds=0 if model.preview.kind == "reaction" else typing_seconds(model.text))
        gap_ends = self.attempts[-1].at + GAP if self.attempts else typed
        return gap_ends + timedelta(seconds=0.01) if gap_ends > typed else typed

    def may_go(self, model, way, now):
        hour = [attempt for attempt in self.attempts if now - attempt.at < HOUR]
        counted = {attempt.preview.chat for attempt in hour if not attempt.is_reply}
        has_room = len(hour) < MAX_SENDS and (len(counted | {model.chat}) <= MAX_CHATS or self.is_reply(model, now))
        same = [
            attempt
            for attempt in self.attempts
            if (attempt.preview.chat, attempt.preview.content) == (model.chat, model.content)
            and attempt.result != "failed"
        ]
        is_repeat = bool(same) and (same[-1].result == "unknown" or now - same[-1].at < MINUTE)
        is_overruled = way == "owner" and not (model.scheduled_by and same and same[-1].at >= model.at)
        return self.is_live(model, now) and has_room and (is_overruled or not is_repeat)


def test_a_message_goes_exactly_when_every_rule_allows_it(start_afresh):
    tally = Counter()
    run_state_machine_as_test(
        lambda: Rules(start_afresh(), tally), settings=settings(max_examples=10, stateful_step_count=30)
    )
    paths = ("text", "document", "reaction", "to a group", "sent later", "handed back", "refused")
    assert min(tally[path] for path in paths) >= 1 and tally["to a person"] >= 15, tally
