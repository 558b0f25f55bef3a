"""Archived, pinned and muted chats: from history, and as the phone changes them."""

import pytest

from recado_core.events import LAST_TIME, Alias, ChatFlags, PhoneSettings
from recado_gateway.protos import history, library
from tests.gateway.protobufs import NOW, convert, from_history, live, of_type, row
from tests.support.samples import ANA, ANA_LID
from tests.support.waiting import wait_for

STATE = """SELECT archived, pinned, coalesce(extract(epoch FROM muted_until)::bigint, 0) FROM chat
    WHERE id = (SELECT chat_id FROM address WHERE jid = %s)"""


def test_changes_on_the_phone_arrive_and_so_do_those_made_while_the_gateway_was_off(gateway, db):
    jid = gateway.wa.person("5541990000001").phone_jid

    def becomes(*state):
        wait_for(lambda: db.rows(STATE, [jid]) == [state], f"the state {state}")

    gateway.wa.file_chat(jid, archived=True, pinned=True, muted_until=-1)
    becomes(True, True, LAST_TIME)
    gateway.wa.file_chat(jid, muted_until=2_000_000_000)
    becomes(True, True, 2_000_000_000)
    gateway.stop()
    gateway.wa.file_chat(jid, archived=False, muted_until=0)
    gateway.start()
    becomes(False, True, 0)


@pytest.mark.parametrize(
    ("mute", "until"), [(2**64 - 1, LAST_TIME), (2_000_000_000_000, 2_000_000_000), (2**33, LAST_TIME), (0, 0)]
)
def test_history_tells_the_state_and_yields_to_what_came_live(db, mute, until):
    events = from_history(row("oi", at=NOW - 50), archived=True, pinned=1_700_000_000, muteEndTime=mute)
    db.store(ChatFlags(jid=ANA, at=NOW, pinned=False))
    db.store(*events)
    assert db.rows(STATE, [ANA]) == [(True, False, until)]


def test_a_later_part_of_the_history_that_is_silent_on_the_state_leaves_it():
    assert not of_type(from_history(row("oi")), "chat_flags")


@pytest.mark.parametrize("unarchives", [True, False])
def test_a_new_message_unarchives_only_if_the_phone_is_set_to(db, unarchives):
    sync = history.HistorySync(syncType="INITIAL_BOOTSTRAP", globalSettings={"autoUnarchiveChats": unarchives})
    db.store(*convert("HistorySync", library.HistorySync(Data=sync)))
    db.store(*from_history(row("oi", at=NOW - 50), archived=True))
    db.store(*from_history(row("antiga", at=NOW - 500)))
    assert db.rows(STATE, [ANA])[0].archived
    db.store(*live("nova"))
    db.store(ChatFlags(jid=ANA, at=0, archived=True))  # as the gateway repeats it at each start
    assert db.rows(STATE, [ANA])[0].archived != unarchives


@pytest.mark.parametrize(("older", "newer"), [(ANA, ANA_LID), (ANA_LID, ANA)])
def test_a_merged_chat_has_the_later_word_on_each(db, older, newer):
    db.store(PhoneSettings(unarchives_chats=False), ChatFlags(jid=older, at=1, archived=True, pinned=True))
    db.store(ChatFlags(jid=newer, at=2, archived=False, muted_until=LAST_TIME))
    db.store(Alias(phone=ANA, lid=ANA_LID))
    assert db.rows(STATE, [ANA]) == [(False, True, LAST_TIME)]
