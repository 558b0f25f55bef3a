"""The server's clock jumps: each limit and expiry still lasts as long as it says."""

import pytest

from recado_core.archive.sending_records import expire_sending
from recado_core.config.preferences import Preferences
from recado_core.events import Edit
from recado_guard import blocking, previews
from tests.support.samples import ANA, BRUNO, CARLA

MONTH = 30 * 86_400


@pytest.mark.parametrize(("before", "after"), [(MONTH, -MONTH), (0, -MONTH)], ids=["was fast", "is slow"])
class TestAClockThatGoesBack:
    def test_one_send_does_not_block_the_next(self, guard, before, after):
        guard.clock.skip(before)
        guard.confirm(guard.prepare("Ana"))
        guard.clock.skip(after)
        assert guard.confirm(guard.prepare("Bruno")).state == "sent" and sum(guard.clock.slept) < 10

    @pytest.mark.parametrize("limit", ["sends_per_hour", "chats_per_hour"])
    def test_the_hours_limits_hold_for_an_hour_and_no_longer(self, guard, refused, limit, before, after):
        guard.choose(**{f"max_{limit}": 1})
        guard.clock.skip(before)
        guard.confirm(guard.prepare(CARLA))
        guard.clock.skip(after)
        with refused(limit, "in 60 min"):
            guard.confirm(guard.prepare("41 99111-0000"))
        guard.clock.skip(3600)
        assert guard.confirm(guard.prepare("41 99111-0000")).state == "sent"

    def test_the_same_text_is_refused_for_a_minute_and_no_longer(self, guard, refused, before, after):
        guard.clock.skip(before)
        guard.confirm(guard.prepare("Ana"))
        guard.clock.skip(after)
        with refused("duplicate"):
            guard.confirm(guard.prepare("Ana"))
        guard.clock.skip(61)
        assert guard.confirm(guard.prepare("Ana")).state == "sent"

    def test_a_preview_expires_for_good_and_can_be_renewed(self, guard, refused, before, after):
        guard.clock.skip(before)
        preview = guard.waiting("Ana")
        guard.clock.skip(after)
        assert [waiting.state for waiting in guard.owner.waiting()] == ["expired"]
        guard.clock.skip(-after)
        with refused("expired"):
            guard.owner.approve(preview.code)
        assert guard.owner.approve(guard.owner.renew(preview.code).code).state == "sent"

    def test_previews_look_ups_and_blocks_are_not_counted_for_a_month(self, guard, monkeypatch, before, after):
        monkeypatch.setattr(previews, "MAX_PREVIEWS_PER_HOUR", 4)
        monkeypatch.setattr(blocking, "MAX_BLOCKS_PER_HOUR", 1)
        guard.choose(max_chats_per_hour=1)
        for jump, block in ((before, ANA), (after, BRUNO)):
            guard.clock.skip(jump)
            assert all(guard.prepare(f"41 99111-000{number}").code for number in range(4))
            assert guard.block(block).added == 1
        assert len(guard.gateway.looked_up) == 8


def test_sends_count_again_once_a_slow_clock_is_corrected(guard, refused):
    guard.choose(max_sends_per_hour=1)
    guard.confirm(guard.prepare("Ana"))
    for jump in (-MONTH, MONTH):
        guard.clock.skip(jump)
        with refused("sends_per_hour"):
            guard.confirm(guard.prepare("Bruno"))


def test_a_jump_in_the_middle_of_a_send_does_not_stretch_the_gap(guard):
    guard.gateway.on_send = lambda: guard.clock.skip(MONTH)
    guard.confirm(guard.prepare("Ana"))
    guard.gateway.on_send = lambda: None
    guard.clock.skip(10 - MONTH)
    assert guard.confirm(guard.prepare("Bruno")).state == "sent"


def test_the_log_loses_a_text_when_its_message_disappears_whatever_the_clock_said(guard):
    guard.clock.skip(MONTH)
    guard.confirm(guard.prepare("Ana", "segredo"))
    guard.db.admin.execute("UPDATE message SET kind = 'disappeared', text = '' WHERE from_me")
    assert expire_sending(guard.db.connect("worker"), Preferences()) == 1 and guard.owner.audit()[0].text == ""


def test_an_edit_ends_a_preview_under_a_fast_clock(guard, refused):
    now = int(guard.clock.now().timestamp())
    guard.hears(ANA, "às 16h", id="EDITED")
    guard.clock.skip(MONTH)
    preview = guard.prepare("Ana")
    guard.db.store(Edit(chat=ANA, at=now + 5, target="EDITED", text="às 17h"))
    with refused("overtaken"):
        guard.confirm(preview)


def test_a_scheduled_message_outlasts_a_slow_start_and_is_not_sent_early_by_a_fast_one(guard):
    first, second = (guard.confirm(guard.prepare(chat, send_in=wait)) for chat, wait in ((ANA, 60), (BRUNO, 86_400)))
    for jump in (-MONTH, MONTH + 60, MONTH):
        guard.clock.skip(jump)
        guard.clock.tick()
    assert [guard.owner.preview(preview.code).state for preview in (first, second)] == ["sent", "expired"]
