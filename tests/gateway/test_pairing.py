"""Pairing the real library with the loopback phone."""

import re

import numpy
import pytest
import redis
import zxingcpp

from recado_core.api.stream import account_key
from recado_core.render.qr import terminal_qr
from recado_gateway.protos import companion
from tests.gateway.archive import ANA, bytes_in, reported, stored, texts
from tests.gateway.protobufs import blob, row
from tests.support.samples import CARLA, OWNER
from tests.support.waiting import wait_for

_HALVES = {"█": (1, 1), "▀": (1, 0), "▄": (0, 1), " ": (0, 0)}  # where a character has ink
_COLOURS = {"38;5;231;48;5;16": (255, 0)}  # ink and paper


def photograph(output, ink=200, paper=30, prefix=""):
    """The text of the last QR code, as a camera would read it off a terminal with these colours."""
    lines = [prefix + line for line in re.findall(r"(?:.*█.*\n)+", output)[-1].splitlines()]
    screen = numpy.full((2 * len(lines) + 8, 200), paper, numpy.uint8)
    for y, line in enumerate(lines):
        x, colours = 0, (ink, paper)
        for code, character in re.findall(r"\x1b\[([\d;]+)m|(.)", line):
            if code:
                colours = _COLOURS.get(code, (ink, paper))
            else:
                screen[2 * y + 4 : 2 * y + 6, x] = [colours[not half] for half in _HALVES.get(character, (1, 0))]
                x += 1
    picture = numpy.kron(screen, numpy.ones((4, 4), numpy.uint8))
    (code,) = zxingcpp.read_barcodes(picture, formats=zxingcpp.BarcodeFormat.QRCode, try_invert=False)
    return code.text


def pairing(gateway):
    return gateway.api.get("/pairing").json()


@pytest.mark.parametrize("prefix", ["", "gateway-1  | "])
@pytest.mark.parametrize(("ink", "paper"), [(200, 30), (20, 250)])
def test_a_code_scans_from_a_dark_or_light_terminal_and_from_the_compose_log(prefix, ink, paper):
    text = "https://wa.me/settings/linked_devices#2@" + "aB3+/" * 50
    assert photograph(terminal_qr(text), ink, paper, prefix) == text


def test_the_printed_code_pairs_asking_for_a_year_and_a_logout_waits_for_a_new_pairing(unpaired, db):
    gateway, wa = unpaired, unpaired.wa
    gateway.start(until="unpaired")
    text = wait_for(lambda: pairing(gateway)["qr"])
    wait_for(lambda: gateway.log.read_text().endswith("\x1b[0m\n"))
    assert photograph(gateway.log.read_text()) == text
    asked = companion.DeviceProps.FromString(wa.logins[0].devicePairingData.deviceProps)
    assert asked.requireFullSync and asked.historySyncConfig.fullSyncDaysLimit == 365

    wa.scan(text)
    wa.history(blob(row("faz tempo", id="OLD")).Data)
    stored(db, "OLD")
    wait_for(lambda: db.value("SELECT account_name FROM bridge") == "Owner")
    assert pairing(gateway) == {
        "state": "connected",
        "qr": "",
        "code": "",
        "detail": "",
        "account": OWNER,
        "previous_account": None,
    }

    assert "Ctrl+C" not in gateway.log.read_text()

    wa.log_out()
    since, logins = reported(db, "logged_out").since, len(wa.logins)
    gateway.stop()
    reported(db, "process_dead")
    gateway.start(until="logged_out")
    assert reported(db, "logged_out").since == since and len(wa.logins) == logins and not gateway.sessions()
    wa.scan(gateway.api.post("/pairing", json={}).json()["qr"])
    stored(db, wa.deliver(ANA, "de novo"))


def test_after_an_unscanned_round_it_waits_to_be_asked_and_then_pairs_by_code(unpaired, db):
    gateway, wa = unpaired, unpaired.wa
    gateway.start(until="unpaired")
    wait_for(lambda: pairing(gateway)["qr"])
    wa.drop()  # as WhatsApp does when its codes run out
    wait_for(lambda: "Nobody scanned" in gateway.log.read_text() and not gateway.sessions(), "the round's end")
    assert pairing(gateway)["qr"] == "" and len(wa.logins) == 1

    assert gateway.api.post("/pairing", json={"phone": "0123"}).status_code == 400
    code = gateway.api.post("/pairing", json={"phone": wa.owner.phone}).json()["code"]
    assert pairing(gateway)["code"] == code
    wa.type_code(code)
    stored(db, wa.deliver(ANA, "pareado"))


def test_a_number_other_than_the_archives_is_held_until_the_owner_refuses_or_accepts_it(unpaired, db, redis_url):
    gateway, wa = unpaired, unpaired.wa
    with redis.Redis.from_url(redis_url) as streams:
        streams.set(account_key(gateway.settings.database_name), CARLA)
    gateway.start(until="unpaired")
    wait_for(lambda: pairing(gateway)["account"] == CARLA)
    wa.scan(wait_for(lambda: pairing(gateway)["qr"]))
    wa.deliver(ANA, "recusada")
    reported(db, "other_account")
    assert (pairing(gateway)["account"], pairing(gateway)["previous_account"]) == (OWNER, CARLA)
    assert gateway.api.post("/send", json={"jid": wa.person(ANA).phone_jid, "text": "oi"}).status_code == 503

    again = gateway.api.post("/pairing", json={}).json()
    assert [stanza for stanza in wa.heard("iq") if stanza.find("remove-companion-device")]
    assert b"recusada" not in bytes_in(gateway.settings.folder("gateway"))
    wa.scan(again["qr"])
    held = wa.deliver(ANA, "aceita")
    gateway.wait_for_state("other_account")
    assert texts(db) == []

    gateway.api.post("/pairing", json={"accept_other_account": True})
    stored(db, held)
    assert texts(db) == ["aceita"] and reported(db, "connected").account_phone == OWNER
