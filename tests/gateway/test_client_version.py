"""Outliving the client version that is compiled into neonize, and pairing that meets a passkey."""

import hashlib

import pytest

from recado_core.config.settings import Settings
from recado_gateway.backends.neonize import version_policy
from recado_gateway.backends.neonize.client_version import built_in_version, numbers_of
from recado_gateway.status import StatusStore
from tests.gateway.archive import ANA, reported, stored
from tests.support.waiting import wait_for

BUILT_IN = numbers_of(built_in_version())[2]
NEWER = BUILT_IN + 5_000_000


def announced(wa):
    return [login.userAgent.appVersion.tertiary for login in wa.logins]


def test_a_refused_version_is_replaced_by_the_live_one_which_is_remembered(gateway, db):
    wa = gateway.wa
    wa.require_version(NEWER, on_web=NEWER)
    stored(db, wa.deliver(ANA, "ainda aqui"))
    assert announced(wa) == [BUILT_IN, BUILT_IN, NEWER]
    assert not db.rows("SELECT FROM outage WHERE state <> 'connecting'")

    gateway.stop()
    gateway.start()
    assert announced(wa)[3:] == [NEWER] and len(wa.page_requests) == 1


def test_a_first_pairing_works_although_the_built_in_version_is_refused(unpaired):
    wa = unpaired.wa
    wa.require_version(NEWER, on_web=NEWER)
    unpaired.start(until="unpaired")
    wa.scan(wait_for(lambda: unpaired.api.get("/pairing").json()["qr"], seconds=30))
    assert wa.logins[1].devicePairingData.buildHash == hashlib.md5(f"2.3000.{NEWER}".encode()).digest()


def test_when_the_live_version_is_refused_too_it_stops_dialling_until_one_is_set_by_hand(gateway, db):
    wa = gateway.wa
    wa.require_version(NEWER + 1, on_web=NEWER)
    assert "current web client too" in reported(db, "outdated").detail
    assert announced(wa) == [BUILT_IN, BUILT_IN, NEWER] and not gateway.sessions()

    gateway.stop()
    gateway.start(RECADO_WHATSAPP_VERSION=f"2.3000.{NEWER + 1}")
    assert announced(wa)[3:] == [NEWER + 1]


def test_the_page_is_read_ever_more_rarely_and_only_a_newer_version_is_dialled_with(tmp_path, monkeypatch):
    pages = [None, f"2.3000.{BUILT_IN - 1}", f"2.3000.{BUILT_IN}", f"2.3000.{NEWER}", *[f"2.3000.{NEWER}"] * 4]
    monkeypatch.setattr(version_policy, "fetch_live_version", lambda _: pages.pop(0))
    policy = version_policy.VersionPolicy(Settings(), StatusStore(tmp_path / "state.json"))
    dials, pauses = [], []
    while pages:
        policy.on_refused()
        dials.append(policy.check())
        pauses.append(round(policy.seconds_until_check()))
    assert dials == [False, False, False, True, False, False, False, True]
    assert pauses == [15, 60, 240, 960, 3840, 15360, 21600, 21600]


@pytest.mark.parametrize("typed", ["latest", "1047769893", "2.3000", "2.3000.99999999999"])
def test_a_version_that_is_none_is_refused_with_an_example(typed):
    with pytest.raises(ValueError, match=r"2\.3000\.1047769893"):
        Settings(whatsapp_version=typed)


def test_a_demand_for_a_passkey_ends_the_round_and_is_named(unpaired, db):
    unpaired.start(until="unpaired")
    wait_for(lambda: unpaired.api.get("/pairing").json()["qr"], seconds=30)
    unpaired.wa.demand_passkey()
    wait_for(lambda: "passkey" in reported(db, "unpaired").detail)
    pairing = unpaired.api.get("/pairing").json()
    assert "passkey" in pairing["detail"] and not pairing["qr"]
    assert "Nobody scanned" not in unpaired.log.read_text()
