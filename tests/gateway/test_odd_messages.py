"""No message, however odd, blocks or loses another, and each still shows as something."""

import random

import pytest

from recado_core.api.stream import EventBatch
from recado_core.events import EVENT
from recado_gateway.convert.content import READERS
from recado_gateway.protos import e2e, library, web
from tests.gateway.protobufs import (
    KEYS,
    NOW,
    blob,
    convert,
    live,
    live_event,
    of_type,
    only,
    row,
    wrapped,
)
from tests.support.samples import ANA, GROUP

BAD = "\x01\x02\x03\x04"  # stands in a protobuf for the bytes below, which Python would not put there
NOT_UTF8 = b"\xff\xed\xa0\x80"
TEXTS = ["", "a\0b", BAD, "olá 👋", "x" * 2000, ANA, "\n\r\u2028", '{"title": "\\ud800"}', "²", "[" * 2000]
NUMBERS = [0, 1, 5, NOW, NOW * 1000, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1, -1]


def spoiled(proto):
    return proto.SerializePartialToString().replace(BAD.encode(), NOT_UTF8)


def test_text_that_is_not_utf8_is_kept_as_far_as_it_can_be():
    events = convert("Message", spoiled(live_event(f"calha {BAD}", name=f"Ana {BAD}", id=f"I{BAD}")))
    assert only(events).text.startswith("calha \ufffd") and only(events, "contact").push_name.startswith("Ana \ufffd")
    events = convert("HistorySync", spoiled(blob(row(f"calha {BAD}", pushName=BAD), chat=GROUP, name=f"Obra {BAD}")))
    assert only(events).text.startswith("calha \ufffd") and only(events, "chat").subject.startswith("Obra \ufffd")


def test_nuls_are_left_out():
    events = live({"documentMessage": {"caption": "a\0b", "fileName": "c\0d"}}, name="e\0f", id="g\0h")
    assert (only(events).text, only(events).attachment.file_name, only(events, "contact").push_name) == (
        "ab",
        "cd",
        "ef",
    )


def test_a_message_nested_past_protobufs_limit_is_a_placeholder_and_spares_its_neighbours():
    def nest(message):
        for _ in range(150):
            message = message.ephemeralMessage.message
        message.conversation = "fundo"

    event, sync = live_event(e2e.Message()), blob(row("depois", at=3), row(at=2), row("antes", at=1))
    nest(event.Message)
    nest(sync.Data.conversations[0].messages[1].message.message)
    assert only(convert("Message", event)).detail == {"type": "nested too deep"}
    assert [(each.kind, each.text) for each in convert("HistorySync", sync)] == [
        ("text", "antes"),
        ("unknown", ""),
        ("text", "depois"),
    ]
    assert only(live(wrapped("fundo", *["ephemeralMessage"] * 40))).text == "fundo"


@pytest.mark.parametrize("at", [0, 4_000_000_000])
def test_an_absurd_live_time_yields_to_the_time_of_arrival(at):
    assert only(live("oi", at=at)).at == NOW


def test_a_key_of_the_wrong_length_costs_only_the_file():
    audio = KEYS | {"PTT": True, "mediaKey": b"short", "fileLength": 2**64 - 1, "seconds": 2**32 - 1}
    message = only(live({"audioMessage": audio}))
    assert (message.kind, message.attachment.media_key, message.attachment.size) == ("voice", None, None)


def test_a_kind_newer_than_our_protobufs_is_named_by_its_number():
    assert only(live(e2e.Message.FromString(b"\xe2\x12\x00"))).detail == {"type": "field 300"}


@pytest.mark.parametrize("kind", ["Message", "HistorySync", "GroupInfoEvent", "events"])
def test_bytes_that_are_no_event_at_all_are_dead_letters(kind):
    assert only(convert(kind, b"\x0a\xff\xff"), "unreadable").payload == b"\x0a\xff\xff"


def fill(proto, chance, fields=None, depth=0):
    """With random fields, of odd values."""
    choices = fields or proto.DESCRIPTOR.fields
    for field in chance.sample(list(choices), min(len(choices), 1 if fields else 12 - 2 * depth)):
        if field.message_type:
            if depth < 4:
                part = getattr(proto, field.name)
                part = part.add() if field.is_repeated else part
                part.SetInParent()
                fill(part, chance, depth=depth + 1)
            continue
        if field.enum_type:
            value = chance.choice(field.enum_type.values).number
        else:
            values = {
                field.TYPE_STRING: TEXTS,
                field.TYPE_BYTES: [b"", b"k" * 31, b"k" * 32],
                field.TYPE_BOOL: [True, False],
            }
            value = chance.choice(values.get(field.type, NUMBERS))
        try:
            getattr(proto, field.name).append(value) if field.is_repeated else setattr(proto, field.name, value)
        except ValueError:  # out of this field's range
            continue
    return proto


def assert_storable(events):
    assert not of_type(events, "unreadable")
    assert [EVENT.validate_json(line).type for line in EventBatch.pack(events).splitlines()] == [e.type for e in events]


@pytest.mark.parametrize("seed", range(3))
def test_random_content_of_every_kind_is_shown_live_and_in_history(seed):
    chance = random.Random(seed)
    for field in list(e2e.Message.DESCRIPTOR.fields) * 3:
        message = fill(e2e.Message(), chance, [field])
        for kind, proto in ("Message", live_event(message)), ("HistorySync", blob(row(message))):
            events = convert(kind, spoiled(proto))
            assert_storable(events)
            if field.name in READERS:
                assert of_type(events, "message"), field.name


@pytest.mark.parametrize("seed", range(3))
def test_random_rows_and_events_never_cost_the_rest_of_a_blob(seed):
    chance = random.Random(seed)
    rows = [each for n in range(200) for each in (fill(web.WebMessageInfo(), chance, depth=1), row(f"good {n}"))]
    events = convert("HistorySync", spoiled(blob(*rows, chat=GROUP)))
    assert_storable(events)
    assert {f"good {n}" for n in range(200)} <= {message.text for message in of_type(events, "message")}
    for kind in ("Message", "UndecryptableMessage", "HistorySync", "GroupInfoEvent", "JoinedGroup", "CallOffer"):
        for _ in range(20):
            events = convert(kind, spoiled(fill(getattr(library, kind)(), chance)))
            assert_storable([event for event in events if event.type != "unreadable"])  # some have no chat
