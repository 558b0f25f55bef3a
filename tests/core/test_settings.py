import pytest

from recado_core.config.settings import Settings, load_settings
from recado_core.config.stored_preferences import choose_preferences, load_preferences, pin_preferences
from recado_core.db import schema
from recado_core.errors import Refusal
from tests.support.samples import ACCOUNT


def test_a_wrong_setting_is_named_with_what_it_should_be(monkeypatch):
    monkeypatch.setenv("RECADO_TIMEZONE", "Curitiba")
    with pytest.raises(Refusal, match=r"RECADO_TIMEZONE .* such as America/Sao_Paulo"):
        load_settings()


def test_a_service_reads_only_its_own_secrets(monkeypatch, tmp_path):
    monkeypatch.setenv("RECADO_HOME", str(tmp_path))
    folder = load_settings().secrets_folder("console")
    folder.mkdir(parents=True)
    (folder / "recado_owner_token").write_text("mine")
    assert (load_settings("console").owner_token, load_settings("mcp").owner_token) == ("mine", "")


def test_the_environment_beats_the_owners_choice_which_beats_what_the_number_implies(db):
    def in_force():
        preferences = load_preferences(db.admin)
        return preferences.timezone, preferences.locale, preferences.region

    assert in_force() == ("UTC", "en", "")
    db.store(ACCOUNT)
    assert in_force() == ("America/Sao_Paulo", "pt_BR", "BR")
    choose_preferences(db.admin, {"timezone": "america/manaus", "locale": "en"})
    pin_preferences(db.admin, Settings(locale="pt-br"))
    assert in_force() == ("America/Manaus", "pt_BR", "BR")


def test_only_the_console_sees_the_alert_address(db):
    choose_preferences(db.admin, {"alert_url": "https://ntfy.example/secret"})
    assert load_preferences(db.connect("console")).alert_url
    assert not load_preferences(db.connect("mcp")).alert_url


def test_data_from_a_newer_release_is_refused(db):
    schema.migrate(db.admin)
    db.admin.execute("INSERT INTO migration (version) VALUES (999)")
    with pytest.raises(Refusal, match="newer Recado"):
        schema.migrate(db.admin)
