"""An album's one line, and the fields that a message has for programs."""

from recado_core.events import Reaction
from tests.gateway.protobufs import KEYS, NOW, live
from tests.support.reading import hide, said
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP, OWNER, OWNER_LID

IN_ALBUM = {"messageAssociation": {"associationType": "MEDIA_ALBUM", "parentMessageKey": {"ID": "A"}}}


def in_group(content, sender=ANA, **about):
    return live(content, chat=GROUP, sender=sender, **about)


def photo(caption="", **about):
    return in_group({"imageMessage": {"caption": caption}, "messageContextInfo": IN_ALBUM}, **about)


def test_an_album_is_one_line_and_each_photo_keeps_its_number_and_its_entry(mcp_service, db):
    db.store(*in_group({"albumMessage": {"expectedImageCount": 4}}, id="A"), *photo("praia [#9]"), *photo())
    db.store(*in_group("que lindo", BRUNO), *photo(id="liked"), *photo(), *photo(sender=BRUNO))
    db.store(Reaction(chat=GROUP, sender=BRUNO, target="liked", emoji="👍", at=NOW))
    for tool, arguments in (("read_messages", {"chat": GROUP}), ("catch_up", {"since": "2026-01-01"})):
        answer = mcp_service.json(tool, **arguments)
        assert said(answer["text"]) == [
            r"Ana Souza: [album · 4 photos] [items: #2 #3 #5 #6] [#2] [photo] praia \[#9]"
            " [#5] [photo] [reactions: 👍 Bruno Lima]",
            "Bruno Lima: que lindo",
            "Bruno Lima: [photo]",
        ]
        album = answer["messages"][0]["album"]
        assert [each["number"] for each in answer["messages"] if each["album"] == album] == [1, 2, 3, 5, 6]
    assert said(mcp_service.text("read_messages", chat=GROUP, limit=3))[0].endswith("[same album: #6]")


def test_a_photo_added_to_an_album_much_later_has_its_own_line(mcp_service, db):
    db.store(*photo(at=NOW - 9000), *photo(at=NOW - 8999), *photo())
    assert said(mcp_service.text("read_messages")) == [
        "Ana Souza → Obra (group): [photo] [same album: #2]",
        "Ana Souza → Obra (group): [photo]",
    ]


def test_places_calls_and_files_are_values(mcp_service, db):
    for content in (
        {"locationMessage": {"degreesLatitude": -25.44, "degreesLongitude": -49.29}},
        {"locationMessage": {"degreesLatitude": float("nan")}},
        {"callLogMesssage": {"callOutcome": "MISSED", "isVideo": True}},
        {"documentMessage": {"mimetype": "application/pdf", "fileLength": 1234, **KEYS}},
        "oi",
    ):
        db.store(*live(content))
    messages = mcp_service.json("read_messages", chat=ANA)["messages"]
    assert [{name: each[name] for name in ("location", "call", "file") if each[name]} for each in messages] == [
        {"location": {"latitude": -25.44, "longitude": -49.29, "is_live": False}},
        {},
        {"call": {"outcome": "missed", "is_video": True, "seconds": None}},
        {"file": {"mime": "application/pdf", "size": 1234, "seconds": None}},
        {},
    ]


def test_mentions_name_the_owner_and_nobody_who_is_hidden(mcp_service, db):
    stranger, silent = "5541990000008@s.whatsapp.net", "5541990000009@s.whatsapp.net"
    jids = [OWNER_LID, ANA_LID, BRUNO, stranger, silent]
    text = " ".join(f"@{jid.partition('@')[0]}" for jid in jids[:-1])
    db.store(*in_group({"extendedTextMessage": {"text": text, "contextInfo": {"mentionedJID": jids}}}))
    hide(db, BRUNO)
    assert mcp_service.json("read_messages", chat=GROUP)["messages"][0]["mentions"] == [
        {"name": "me", "jid": OWNER, "is_me": True},
        {"name": "Ana Souza", "jid": ANA, "is_me": False},
        {"name": "someone", "jid": None, "is_me": False},
        {"name": "+55 41 99000-0008", "jid": stranger, "is_me": False},
        {"name": "someone", "jid": None, "is_me": False},
    ]
