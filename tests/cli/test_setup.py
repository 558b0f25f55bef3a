from typing import get_args

import pytest
from psycopg.conninfo import conninfo_to_dict

from recado_console.main_tokens import replace_token
from recado_core.config.settings import Service, Settings, load_settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import connect, scalar
from recado_core.errors import Refusal
from recado_core.people.tokens import act_as, digest_of
from recado_launcher.secrets import HOLDERS, environment_of
from recado_launcher.setup import set_up
from tests.support.servers import PASSWORD, running_postgres
from tests.support.stack import new_stack


@pytest.fixture(scope="module")
def own_cluster():
    """Setup changes the roles' passwords, so it cannot share a server with other tests."""
    with running_postgres() as cluster:
        yield cluster


@pytest.fixture
def run_setup(own_cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("RECADO_HOME", str(tmp_path))
    admin_url = own_cluster.postgres.url("postgres", PASSWORD, "postgres")
    return lambda **settings: set_up(Settings(database_url=admin_url, redis_url="unix:///redis", **settings))


def admits(token):
    with connect(load_settings("mcp").database_url) as connection:
        act_as(connection, digest_of(token))
        return scalar(connection, "SELECT count(*) FROM agent.token") == 1


def test_each_service_is_left_its_own_secrets_and_no_others(run_setup, tmp_path):
    run_setup()
    held = {
        service: {name for name in HOLDERS if getattr(load_settings(service), name)} for service in get_args(Service)
    }
    assert held == {
        "gateway": {"redis_url", "webhook_secret"},
        "ingest": {"redis_url", "database_url"},
        "worker": {"redis_url", "database_url"},
        "flower": {"redis_url", "owner_token"},
        "guard": {"database_url"},
        "mcp": {"database_url", "oauth_key"},
        "console": {"database_url", "agent_token", "owner_token", "assistant_token"},
        "assistant": {"assistant_token"},
    }
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_file()} == {0o600}


def test_each_service_signs_in_under_its_own_role_and_password(run_setup):
    run_setup()
    urls = {service: load_settings(service).database_url for service in HOLDERS["database_url"]}
    assert len({conninfo_to_dict(url)["password"] for url in urls.values()}) == len(urls)
    for service, url in urls.items():
        with connect(url) as connection:
            assert scalar(connection, "SELECT current_user::text") == f"recado_{service}"


def test_a_generated_token_lasts_and_one_that_is_set_replaces_it(run_setup):
    run_setup()
    generated = load_settings("console").agent_token
    run_setup()
    assert load_settings("console").agent_token == generated
    assert admits(generated)

    run_setup(agent_token="chosen-by-the-owner")
    assert load_settings("console").agent_token == "chosen-by-the-owner"
    assert admits("chosen-by-the-owner")
    assert not admits(generated)


@pytest.mark.parametrize("tokens", [{"agent_token": "same", "owner_token": "same"}, {"owner_token": "senha própria"}])
def test_tokens_that_are_unsafe_or_cannot_be_sent_are_refused(run_setup, tokens):
    with pytest.raises(Refusal, match="RECADO_OWNER_TOKEN"):
        run_setup(**tokens)


def test_a_preference_is_pinned_only_while_it_is_set(run_setup):
    for settings, approval in (({"approval": "owner"}, "owner"), ({}, "client")):
        run_setup(**settings)
        with connect(load_settings("guard").database_url) as connection:
            assert load_preferences(connection).approval == approval


def test_commands_in_another_terminal_use_the_engine_that_was_last_started(run_setup, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    run_setup(model="mine", language="pt", short_window=False)
    found = load_settings("worker")
    assert (found.model, found.language, found.short_window) == (str(tmp_path / "mine"), "pt", False)

    monkeypatch.setenv("RECADO_LANGUAGE", "en")
    assert load_settings("worker").language == "en"
    run_setup()
    assert load_settings("worker").model == ""


def test_the_demo_has_a_database_of_its_own(run_setup):
    names = set()
    for backend in ("demo", "neonize"):
        run_setup(backend=backend)
        with connect(load_settings("ingest").database_url) as connection:
            names.add(connection.info.dbname)
    assert len(names) == 2


def test_data_of_a_newer_recado_is_refused(run_setup, own_cluster):
    run_setup()
    with connect(own_cluster.postgres.url("postgres", PASSWORD, "recado")) as admin:
        admin.execute("INSERT INTO migration (version) VALUES (9999)")
        try:
            with pytest.raises(Refusal, match="newer Recado"):
                run_setup()
        finally:
            admin.execute("DELETE FROM migration WHERE version = 9999")


def test_every_secret_setting_has_its_holders_named():
    assert {name for name, field in Settings.model_fields.items() if not field.repr} <= HOLDERS.keys()


def test_a_service_inherits_the_environment_less_the_secrets_of_others():
    environment = {"PATH": "/bin", "RECADO_MODEL": "small", "recado_owner_token": "a", "RECADO_EVOLUTION_KEY": "b"}
    assert environment_of("mcp", environment).keys() == {"PATH", "RECADO_MODEL"}
    assert environment_of("gateway", environment).keys() == {"PATH", "RECADO_MODEL", "RECADO_EVOLUTION_KEY"}


@pytest.mark.parametrize("state", ['{"account": {"phone": "5541990000000@s.whatsapp.net"}}', ""])
def test_a_paired_home_whose_archive_is_missing_starts_an_empty_one_only_when_told_to(
    run_setup, own_cluster, tmp_path, state
):
    with connect(own_cluster.postgres.url("postgres", PASSWORD, "postgres")) as admin:
        admin.execute("DROP DATABASE IF EXISTS recado")
    (tmp_path / "gateway").mkdir()
    (tmp_path / "gateway/state.json").write_text(state)
    for _start in range(2):
        with pytest.raises(Refusal, match=r"archive is missing.*RECADO_NEW_ARCHIVE"):
            run_setup()
    run_setup(new_archive=True)
    run_setup()
    assert admits(load_settings("console").agent_token)


def test_up_creates_no_cluster_where_a_paired_homes_is_missing():
    with new_stack(whatsapp=False, transcription="off") as stack:
        for folder in ("gateway", "postgres"):
            (stack.home / folder).mkdir(parents=True)
        (stack.home / "gateway/state.json").write_text('{"account": {"phone": "5541990000000@s.whatsapp.net"}}')
        refused = stack.run("up", check=False)
        assert refused.returncode == 1 and f"missing from {stack.home / 'postgres'}" in refused.stderr
        assert list((stack.home / "postgres").iterdir()) == []


@pytest.mark.parametrize("configured", [{}, {"agent_token": "an-agent", "owner_token": "an-owner"}])
def test_tokens_that_the_console_replaced_stay_replaced_at_the_next_start(run_setup, configured):
    run_setup(**configured)
    before, console = load_settings("console"), load_settings("console")
    with connect(console.database_url) as connection:
        for name in ("agent_token", "owner_token"):
            replace_token(name, connection, console)
    for _start in range(2):
        assert (admits(before.agent_token), admits(console.agent_token)) == (False, True)
        assert load_settings("console").agent_token == console.agent_token
        assert load_settings("console").owner_token == console.owner_token != before.owner_token
        run_setup(**configured)
    assert load_settings("flower").owner_token == console.owner_token
