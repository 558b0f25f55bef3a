"""A poll's tally, from WhatsApp's protobufs to its line."""

import hashlib
import random

import pytest

from recado_core import archive
from recado_core.events import Alias, Revoke, Vote, option_digest
from recado_gateway.message_secrets import StoredSecrets
from tests.gateway.protobufs import NOW, from_history, live, row, sealed_vote
from tests.support.reading import hide, said
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP, OWNER, OWNER_LID, message

SECRET = b"p" * 32
QUESTION = "Ana Souza: [poll] Dia? ⏎ Sábado ⏎ Domingo"


def poll(*options):
    options = [{"optionName": name} for name in options or ("Sábado", "Domingo")]
    return {
        "pollCreationMessageV3": {"name": "Dia?", "options": options},
        "messageContextInfo": {"messageSecret": SECRET},
    }


@pytest.fixture
def secrets(tmp_path):
    return StoredSecrets(tmp_path)


def asked(secrets, content=None):
    return live(content or poll(), secrets, chat=GROUP, sender=ANA_LID, id="P", at=NOW - 100)


def voted(secrets, voter, *choices, at=NOW - 50, key_names=None, author=ANA_LID, **source):
    content = sealed_vote("P", choices, SECRET, author, key_names or voter)
    return live(content, secrets, chat=GROUP, sender=voter, at=at, **source)


def lines(mcp_service, chat=GROUP):
    return said(mcp_service.text("read_messages", chat=chat))


@pytest.mark.parametrize("seed", range(6))
def test_the_tally_is_each_voters_latest_vote_in_whatever_order_they_come(mcp_service, db, secrets, seed):
    arrivals = [
        lambda: asked(secrets),
        lambda: voted(secrets, BRUNO, "Domingo", at=NOW - 60),
        lambda: voted(secrets, BRUNO_LID, "Sábado", at=NOW - 40),
        lambda: [Alias(phone=BRUNO, lid=BRUNO_LID)],
        lambda: voted(secrets, CARLA, "Domingo", at=NOW - 60),
        lambda: voted(secrets, CARLA, at=NOW - 30),
        lambda: voted(secrets, OWNER, "Sábado", "Domingo", at=NOW - 20, key_names=OWNER_LID, IsFromMe=True),
    ]
    shuffle = random.Random(seed).shuffle
    shuffle(arrivals)
    batches = [arrive() for arrive in arrivals]
    shuffle(batches)  # the two lanes are stored in no fixed order
    for batch in batches:
        db.store(*batch)
    assert lines(mcp_service) == [f'{QUESTION} [votes: "Sábado": 2 (Bruno Lima, me); "Domingo": 1 (me)]']


def test_votes_in_history_count_and_a_live_one_changes_them_however_old_the_poll(mcp_service, db, secrets):
    def update(option, **key):
        vote = {"selectedOptions": [hashlib.sha256(option.encode()).digest()]}
        return {"pollUpdateMessageKey": key, "vote": vote, "senderTimestampMS": (NOW - 9000) * 1000}

    updates = [update("Sábado", participant=BRUNO), update("Sábado", fromMe=True)]
    old = row(poll(), id="P", at=NOW - 400 * 86_400, participant=ANA, pollUpdates=updates)
    db.store(*from_history(old, secrets=secrets, chat=GROUP))
    assert lines(mcp_service) == [f'{QUESTION} [votes: "Sábado": 2 (Bruno Lima, me); "Domingo": 0]']
    cursor = mcp_service.json("catch_up", since="now")["cursor"]
    db.store(*voted(secrets, BRUNO_LID, "Domingo", SenderAlt=BRUNO))
    (updated,) = mcp_service.json("catch_up", cursor=cursor)["messages"]
    assert updated["poll"] == {
        "options": [
            {"name": "Sábado", "votes": 1, "voters": ["me"]},
            {"name": "Domingo", "votes": 1, "voters": ["Bruno Lima"]},
        ],
        "voters": 2,
        "unreadable": 0,
    }


def test_a_vote_in_a_direct_chat_on_the_owners_poll(mcp_service, db, secrets):
    db.store(*live(poll(), secrets, chat=ANA, sender=OWNER, IsFromMe=True, id="P"))
    content = sealed_vote("P", ["Domingo"], SECRET, OWNER_LID, ANA_LID)
    content.pollUpdateMessage.pollCreationMessageKey.ClearField("participant")
    db.store(*live(content, secrets, chat=ANA, SenderAlt=ANA_LID))
    assert lines(mcp_service, ANA)[0].endswith('[votes: "Domingo": 1 (Ana Souza); "Sábado": 0]')


def test_an_unreadable_vote_is_counted_apart_and_a_hidden_voter_is_not_named(mcp_service, db, secrets):
    db.store(*asked(secrets), *voted(secrets, BRUNO, "Sábado"), *voted(secrets, CARLA, "Sábado", key_names="9@lid"))
    hide(db, BRUNO)
    assert lines(mcp_service) == [f'{QUESTION} [votes: "Sábado": 1 (someone); "Domingo": 0; 1 vote could not be read]']
    assert "Bruno" not in str(mcp_service.json("read_messages", chat=GROUP))


def test_odd_and_added_options_are_counted_and_cannot_close_the_tally(mcp_service, db, secrets):
    added = {"pollAddOptionMessage": {"pollCreationMessageKey": {"ID": "P"}, "addOption": {"optionName": "Sexta"}}}
    db.store(*asked(secrets, poll("a\nb", '"]: 9')), *live(added, chat=GROUP, sender=BRUNO))
    db.store(*voted(secrets, BRUNO, "a\nb", "a\nb", "Sexta"))
    assert lines(mcp_service)[0].endswith(r"""[votes: "a b": 1 (Bruno Lima); "Sexta": 1 (Bruno Lima); "'\]: 9": 0]""")


def test_many_voters_are_a_count(mcp_service, db, secrets):
    choice = {"chat": GROUP, "target": "P", "at": NOW, "choices": [option_digest("Domingo")]}
    db.store(*asked(secrets), Vote(from_me=True, **choice), *(Vote(sender=f"{n}@lid", **choice) for n in range(40)))
    assert lines(mcp_service) == [f'{QUESTION} [votes: "Domingo": 41 (me, …); "Sábado": 0]']


def test_votes_go_with_their_voter_and_with_their_poll_but_not_with_a_namesake(mcp_service, db, secrets):
    db.store(*asked(secrets), *voted(secrets, BRUNO, "Sábado"), *voted(secrets, CARLA, "Domingo"))
    with archive.writing(db.admin):
        archive.forget(db.admin, db.value("SELECT chat_id FROM address WHERE jid = %s", [CARLA]))
    namesake = message(GROUP, "x", kind="poll", id="P", sender=BRUNO)
    db.store(namesake, Revoke(chat=GROUP, sender=BRUNO, target="P", at=NOW))
    assert lines(mcp_service)[0] == f'{QUESTION} [votes: "Sábado": 1 (Bruno Lima); "Domingo": 0]'
    db.store(Revoke(chat=GROUP, sender=ANA, target="P", at=NOW))
    db.store(*voted(secrets, BRUNO, "Domingo", at=NOW))
    assert db.value("SELECT count(*) FROM vote") == 0
