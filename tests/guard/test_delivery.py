import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import pytest

from recado_core.api.gateway import Outcome
from recado_core.errors import Refusal
from recado_core.events import Alias
from recado_guard.delivery import typing_seconds
from tests.support.guard import stopped_guard
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, CARLA, GROUP
from tests.support.waiting import wait_for


def strangers(count):
    return [f"55419911100{number:02}@s.whatsapp.net" for number in range(count)]


def all_at_once(action, items):
    def attempt(item):
        with suppress(Refusal):
            return action(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(attempt, items))


def test_typing_takes_45_words_a_minute_within_bounds(guard):
    assert [typing_seconds("oi " * words) for words in (1, 3, 100)] == [1.5, 4, 8]
    guard.gateway.on_send = lambda: guard.gateway.typing.append("sent")
    guard.confirm(guard.prepare("Ana", "um dois três"))
    assert (guard.gateway.typing, guard.clock.slept) == ([ANA, "sent"], [4])


def test_the_attempt_is_recorded_before_anything_goes_out(guard):
    seen = []
    guard.gateway.on_send = lambda: seen.extend(guard.db.rows("SELECT event, text FROM audit"))
    guard.confirm(guard.prepare("Ana"))
    assert seen == [("sending", "combinado")]


def test_nothing_is_prepared_queued_or_sent_while_the_bridge_is_down(guard, refused):
    preview, waiting = guard.prepare("Ana"), guard.waiting("Bruno")
    guard.gateway.head.state = "network_down"
    for action in (
        lambda _: guard.prepare("Ana"),
        guard.confirm,
        guard.send,
        lambda _: guard.owner.approve(waiting.code),
    ):
        with refused("bridge_down", "down"):
            action(preview)
    guard.gateway.head.state = "connected"
    guard.gateway.on_typing = lambda: setattr(guard.gateway.head, "state", "logged_out")
    with refused("bridge_down"):
        guard.confirm(preview)


def test_it_waits_two_seconds_for_the_archive_to_reach_the_spools_head(guard, refused):
    preview = guard.prepare("Ana")
    guard.gateway.head.mark = 7
    with refused("behind", "behind"):
        guard.confirm(preview)
    assert sum(guard.clock.slept[1:]) <= 2.01 and guard.clock.ahead.total_seconds() > 1.5
    guard.db.admin.execute("INSERT INTO lane_position VALUES ('spool', 'live', 7)")
    assert guard.confirm(preview).state == "sent"


@pytest.mark.parametrize(("code", "words"), [(463, "463.*from the phone"), (479, "error 479"), (None, "link")])
def test_an_error_is_explained_and_never_retried(guard, code, words):
    guard.gateway.outcomes = [Outcome(result="failed", error_code=code)]
    preview = guard.prepare("Ana")
    for outcome in (guard.confirm(preview), guard.confirm(preview)):
        assert outcome.state == "failed" and re.search(words, outcome.sentence)
    assert guard.gateway.sent == [] and len(guard.gateway.typing) == 1


@pytest.mark.parametrize(
    ("backend", "result", "words"),
    [
        ("evolution", "sent", "Handed to Evolution API for Ana Souza.*If WhatsApp refuses it later"),
        ("evolution", "failed", "It was not sent: Evolution API did not take it"),
        ("neonize", "sent", "Sent to Ana Souza"),
    ],
)
def test_an_outcome_claims_no_more_than_its_backend_knows(guard, backend, result, words):
    guard.db.admin.execute("UPDATE bridge SET backend = %s", [backend])
    guard.gateway.outcomes = [Outcome(result="failed")] if result == "failed" else []
    outcome = guard.confirm(guard.prepare("Ana"))
    assert outcome.state == result and re.match(words, outcome.sentence)


def test_after_an_unknown_outcome_only_the_owner_can_send_that_text_again(guard, refused):
    guard.gateway.outcomes = [Outcome(result="unknown")]
    lost = guard.prepare("Ana")
    assert guard.confirm(lost).state == guard.confirm(lost).state == "unknown"
    guard.clock.skip(86_400)
    again = guard.prepare(ANA_LID)
    assert "unknown" in again.warnings[0]
    with refused("duplicate", "unknown"):
        guard.confirm(again)
    assert guard.owner.approve(again.code).state == "sent" and len(guard.gateway.sent) == 2


def test_a_gateway_that_fails_mid_send_leaves_an_unknown_outcome(guard):
    guard.gateway.on_send = lambda: 1 / 0
    assert guard.confirm(guard.prepare("Ana")).state == "unknown"


def test_the_same_text_does_not_go_to_the_same_person_within_a_minute(guard, refused):
    guard.confirm(guard.prepare("Ana"))
    guard.clock.skip(30)
    again = guard.prepare(ANA_LID, "Combinado")
    with refused("duplicate", "less than a minute"):
        guard.confirm(again)
    guard.clock.skip(30)
    assert guard.confirm(again).state == "sent"


def test_a_slow_send_is_reported_as_going_on_and_bars_its_twin(guard, refused):
    guard.choose(min_seconds_between_sends=0)
    acknowledged = threading.Event()
    guard.gateway.on_send = acknowledged.wait
    preview, twin = guard.prepare("Ana"), guard.prepare("Ana")
    guard.question(preview)
    assert guard.send(preview, reply="yes", wait_seconds=0).state == guard.send(preview).state == "sending"
    with refused("duplicate", "in flight"):
        guard.confirm(twin)
    wait_for(lambda: guard.db.rows("SELECT FROM audit WHERE event = 'sending'"))
    guard.clock.skip(11)
    with refused("bridge_down", "not yet confirmed"):
        guard.confirm(guard.prepare("Bruno"))
    acknowledged.set()
    wait_for(lambda: guard.send(preview).state == "sent")


def test_a_message_behind_an_unconfirmed_one_is_checked_when_its_turn_comes(guard):
    guard.choose(min_seconds_between_sends=0)
    acknowledged = threading.Event()
    guard.gateway.on_send = lambda: acknowledged.wait(30)
    first, second = guard.prepare("Ana"), guard.prepare("Bruno")
    for preview in (first, second):
        guard.question(preview)
        guard.send(preview, reply="yes", wait_seconds=0)
        wait_for(lambda: guard.db.rows("SELECT FROM audit WHERE event = 'sending'"))
    wait_for(lambda: len(guard.clock.slept) == 2, "both to be typed")
    for _round_trip in range(10):
        assert guard.owner.preview(second.code).state == "sending"
    guard.hears(BRUNO, "deixa pra lá")
    acknowledged.set()
    wait_for(lambda: guard.owner.preview(second.code).state != "sending")
    assert guard.owner.preview(second.code).state == "overtaken"
    assert [sent.jid for sent in guard.gateway.sent] == [ANA]


def test_the_wait_for_a_lost_acknowledgement_counts_towards_the_gap(guard):
    guard.gateway.outcomes = [Outcome(result="unknown")]
    guard.gateway.on_send = lambda: guard.clock.skip(75)
    assert guard.confirm(guard.prepare("Ana")).state == "unknown"
    assert guard.confirm(guard.prepare("Bruno")).state == "sent"


def test_a_send_waits_out_the_short_gap_even_with_the_owners_approval(guard):
    previews = [guard.prepare(chat, "oi") for chat in ("Ana", "Bruno", CARLA)]
    guard.confirm(previews[0])
    assert guard.owner.approve(previews[1].code).state == guard.confirm(previews[2]).state == "sent"
    attempts = guard.db.rows("SELECT at, finished_at FROM audit WHERE is_attempt ORDER BY id")
    assert all(5 <= (later.at - earlier.finished_at).total_seconds() < 7 for earlier, later in pairwise(attempts))


def test_a_long_gap_is_refused_and_the_owner_is_not_told_the_settings_name(guard, refused):
    guard.choose(min_seconds_between_sends=90)
    second = guard.prepare("Bruno")
    guard.confirm(guard.prepare("Ana"))
    with refused("too_soon", r"90 s apart.* again at \d\d:\d\d:\d\d, in \d\d s\.$"):
        guard.owner.approve(second.code)
    with refused("too_soon", "RECADO_MIN_SECONDS_BETWEEN_SENDS"):
        guard.confirm(second)
    guard.clock.skip(65)
    assert guard.confirm(second).state == "sent"


def test_a_message_that_arrives_during_the_gap_still_stops_the_send(guard, refused, monkeypatch):
    guard.confirm(guard.prepare("Ana"))
    second, sleep = guard.prepare("Bruno", "oi"), guard.clock.sleep
    monkeypatch.setattr(guard.clock, "sleep", lambda seconds: (seconds > 2 and guard.hears(BRUNO), sleep(seconds)))
    with refused("overtaken"):
        guard.confirm(second)


def test_answering_someone_who_wrote_within_a_day_counts_as_a_send_but_not_as_a_chat(guard, refused):
    guard.choose(max_chats_per_hour=1, max_sends_per_hour=3)
    assert guard.confirm(guard.prepare("Ana")).state == guard.confirm(guard.prepare(CARLA)).state == "sent"
    assert guard.confirm(guard.prepare("Bruno")).state == "sent"
    with refused("sends_per_hour"):
        guard.confirm(guard.prepare("Bruno", "outra"))


@pytest.mark.parametrize("how", ["long ago", "in a group", "a call", "the owner"])
def test_only_their_own_recent_words_in_their_own_chat_make_a_reply(guard, refused, how):
    guard.choose(max_chats_per_hour=1)
    if how != "long ago":
        guard.clock.skip(86_400)
    fields = {"in a group": {"sender": ANA}, "a call": {"kind": "call"}, "the owner": {"from_me": True}}.get(how, {})
    guard.hears(GROUP if how == "in a group" else ANA, **fields)
    guard.clock.skip(86_400 if how == "long ago" else 0)
    guard.confirm(guard.prepare(CARLA))
    with refused("chats_per_hour"):
        guard.confirm(guard.prepare("Ana"))


def test_a_seventh_chat_in_an_hour_is_refused_until_the_first_has_aged(guard, refused):
    guard.clock.skip(86_400)  # since Ana and Bruno wrote
    for chat in (ANA, *strangers(5)):
        guard.confirm(guard.prepare(chat))
        guard.clock.skip(300)
    seventh = guard.prepare("Bruno")
    assert "will be refused" in seventh.warnings[-1]
    with refused("chats_per_hour", r"6 different chats an hour .* in 30 min.*RECADO_MAX_CHATS_PER_HOUR"):
        guard.confirm(seventh)
    assert guard.confirm(guard.prepare(strangers(1)[0], "mais uma")).state == "sent"
    guard.clock.skip(1800)
    assert guard.confirm(guard.prepare("Bruno")).state == "sent"


def test_aliases_learned_late_count_as_one_chat(guard):
    guard.choose(max_chats_per_hour=2, min_seconds_between_sends=0)
    guard.hears(lid := "100000000000003@lid")
    guard.clock.skip(86_400)
    guard.confirm(guard.prepare(CARLA, "um")), guard.confirm(guard.prepare(lid, "dois"))
    guard.db.store(Alias(phone=CARLA, lid=lid))
    assert guard.confirm(guard.prepare("Ana")).state == "sent"


def test_a_thirty_first_send_in_an_hour_is_refused(guard, refused):
    for number in range(30):
        guard.owner.approve(guard.prepare("Ana", str(number)).code)
        guard.clock.skip(5)
    with refused("sends_per_hour", r"30 messages an hour .*RECADO_MAX_SENDS_PER_HOUR"):
        guard.confirm(guard.prepare("Ana"))


def test_counts_and_lost_attempts_survive_a_restart(db):
    db.store(ACCOUNT)
    with stopped_guard(db) as guard:
        guard.choose(max_sends_per_hour=1, locale="en")
        with guard.running():
            first, second = guard.confirm(guard.prepare(ANA)), guard.prepare(CARLA)
        db.admin.execute("UPDATE audit SET event = 'sending'")  # as a crash before the acknowledgement leaves it
        with guard.running():
            assert guard.owner.audit()[0].event == guard.send(first).state == "unknown"
            with pytest.raises(Refusal, match="RECADO_MAX_SENDS_PER_HOUR"):
                guard.confirm(second)
        assert len(guard.gateway.sent) == 1
        with pytest.raises(Refusal, match=r"guard.* is not answering"):
            guard.send(first)


def test_fifty_confirmations_of_one_code_give_one_message(guard):
    guard.choose(min_seconds_between_sends=0)
    preview = guard.prepare("Ana")
    all_at_once(lambda turn: guard.confirm(preview) if turn % 2 else guard.owner.approve(preview.code), range(50))
    assert len(guard.gateway.sent) == len(guard.gateway.typing) == 1


@pytest.mark.parametrize(("limit", "most"), [("max_chats_per_hour", 3), ("max_sends_per_hour", 2)])
def test_concurrent_sends_never_pass_a_cap_nor_type_in_vain(guard, limit, most):
    guard.choose(min_seconds_between_sends=0, **{limit: most})
    all_at_once(guard.confirm, [guard.prepare(chat) for chat in strangers(10)])
    assert len(guard.gateway.sent) == len(guard.gateway.typing) == most


def test_a_limit_lowered_during_typing_holds(guard, refused):
    guard.clock.skip(86_400)
    guard.confirm(guard.prepare("Ana"))
    guard.clock.skip(5)
    guard.gateway.on_typing = lambda: guard.choose(max_chats_per_hour=1)
    with refused("chats_per_hour"):
        guard.confirm(guard.prepare("Bruno"))
