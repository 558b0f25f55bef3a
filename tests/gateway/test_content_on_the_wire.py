"""Content that acts on another message, through the real library and the loopback WhatsApp."""

from tests.gateway.archive import ANA, stored
from tests.gateway.protobufs import as_message


def test_a_keep_that_follows_an_expired_message_brings_it_back(gateway, db):
    timed = {"extendedTextMessage": {"text": "senha", "contextInfo": {"expiration": 60}}}
    target = gateway.wa.deliver(ANA, as_message(timed), at=1_790_000_000)
    stored(db, target, "kind = 'disappeared'")
    gateway.wa.deliver(ANA, as_message({"keepInChatMessage": {"key": {"ID": target}, "keepType": "KEEP_FOR_ALL"}}))
    assert stored(db, target, "kind = 'text'").text == "senha"


def test_a_menu_in_a_view_once_wrapper_is_read(gateway, db):
    menu = {"viewOnceMessage": {"message": {"interactiveMessage": {"body": {"text": "Escolha"}}}}}
    message = stored(db, gateway.wa.deliver(ANA, as_message(menu)))
    assert (message.kind, message.text) == ("business", "Escolha")
