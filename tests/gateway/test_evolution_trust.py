"""Evolution passes on edits and deletions from anyone, and names their author in only some of its events."""

import time

import pytest

from recado_core.events import Account
from recado_gateway.backends.evolution.intake import Intake
from recado_gateway.backends.evolution.ledger import Ledger
from recado_gateway.convert import Converter
from recado_gateway.inbox import Inbox
from tests.gateway.fake_evolution import record
from tests.gateway.protobufs import SecretsInMemory
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP, OWNER

MINE = record(ANA, "R$ 900", "T", from_me=True)
ANAS_IN_THE_GROUP = record(GROUP, "R$ 900", "T", participant=ANA)
KEPT, MARKED, EDITED, DELETED = ("R$ 900", False), ("R$ 900", True), ("R$ 9", False), ("", False)


def unnamed(kind, **key):
    return "messages.edited", {"key": {"id": "T", **key}, "type": kind, "editedMessage": {"conversation": "R$ 9"}}


def edit_by(**key):
    content = {"editedMessage": {"message": {"conversation": "R$ 9"}}}
    return "messages.update", {"keyId": "T", "status": "SERVER_ACK", "message": content, **key}


def deletion_by(**key):
    return "messages.delete", {"id": "T", "status": "DELETED", **key}


@pytest.fixture
def intake(tmp_path):
    inbox = Inbox(tmp_path)
    inbox.set_account(Account(phone=OWNER))
    return inbox, Intake(inbox, Ledger(tmp_path))


def archived(db, inbox):
    """The message's text, and whether it is marked as out of date."""
    converter, lane, number = Converter(SecretsInMemory(), lambda: None), inbox.lanes["live"], 0
    while entry := lane.first_after(number):
        number = entry.number
        db.store(*converter.events_of(entry))
    ((text, is_marked),) = db.rows("SELECT text, edit_unreadable AND deleted_at IS NULL AS is_marked FROM message")
    return text, is_marked


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize(
    ("message", "events", "result"),
    [
        (MINE, [unnamed(14, remoteJid=ANA, fromMe=True), edit_by(remoteJid=ANA, fromMe=False)], MARKED),
        (MINE, [unnamed(0, remoteJid=ANA, fromMe=True), deletion_by(remoteJid=ANA, fromMe=False)], MARKED),
        (MINE, [edit_by(remoteJid=ANA_LID, fromMe=True), unnamed(14, remoteJid=ANA_LID, fromMe=True)], EDITED),
        (MINE, [("send.message.update", unnamed(14, remoteJid=ANA, fromMe=True)[1])], EDITED),
        (ANAS_IN_THE_GROUP, [unnamed(14, remoteJid=GROUP, participant=ANA)], MARKED),
        (ANAS_IN_THE_GROUP, [edit_by(remoteJid=GROUP, participant=BRUNO)], KEPT),
        (ANAS_IN_THE_GROUP, [deletion_by(remoteJid=GROUP, participant=BRUNO)], KEPT),
        (ANAS_IN_THE_GROUP, [unnamed(14, remoteJid=GROUP), edit_by(remoteJid=GROUP, participant=ANA)], EDITED),
        (ANAS_IN_THE_GROUP, [unnamed(0, remoteJid=GROUP), deletion_by(remoteJid=GROUP, participant=ANA)], DELETED),
    ],
)
def test_only_its_author_changes_a_message(db, intake, message, events, result, is_early):
    inbox, intake = intake
    steps = [("messages.upsert", message), *events]
    for step in reversed(steps) if is_early else steps:
        intake.take(*step)
    assert archived(db, inbox) == result


def test_an_edit_found_in_evolutions_store_does_not_replace_the_owners_words(db, intake):
    inbox, intake = intake
    intake.take("messages.upsert", MINE)
    changed = record(ANA, "R$ 9", "T", int(time.time()), from_me=True) | {"MessageUpdate": [{"status": "EDITED"}]}
    intake.take_stored([changed], as_history=False)
    assert archived(db, inbox) == MARKED
