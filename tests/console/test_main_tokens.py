"""Replacing the owner's token and the agent's from the console, and the sign-in link in the log."""

import os
import subprocess
import sys
from contextlib import suppress

import httpx2

from recado_cli.main import app
from recado_console.main import _print_sign_in_link
from recado_core.people.tokens import digest_of
from tests.support.console import OWNER_TOKEN, Visitor, running_console, words_on
from tests.support.forms import open_page
from tests.support.servers import AGENT_TOKEN
from tests.support.stack import free_ports
from tests.support.waiting import wait_for


def api_status(console, token):
    return console.api.get("/status", headers={"Authorization": f"Bearer {token}"}).status_code


def replace(owner, which):
    return open_page(owner, "/devices").press(f"Replace the {which} token").press("Replace it").response


def test_replacing_the_owner_token_shuts_a_lost_device_out_and_commands_go_on(console, owner):
    with Visitor(console.url) as lost:
        lost.sign_in()
        page = words_on(replace(owner, "owner"))
        assert lost.get("/").url.path == "/sign-in"
        assert lost.post("/sign-in", data={"password": OWNER_TOKEN}).status_code == 401
    new = console.settings.owner_token
    assert "was replaced" in page
    assert new in page
    assert (api_status(console, OWNER_TOKEN), api_status(console, new)) == (401, 200)
    console.settings = console.settings.model_copy(update={"owner_token": OWNER_TOKEN})  # as a shell still has it
    assert console.run(app, "hide").exit_code == 0


def test_replacements_last_until_a_new_token_is_configured_and_no_old_one_comes_back(db, console, owner):
    tokens = [OWNER_TOKEN]
    for _time in range(2):
        replace(owner, "owner")
        tokens.append(console.settings.owner_token)
    for configured, in_force in [*((token, tokens[-1]) for token in tokens), ("set anew", "set anew")]:
        assert console.settings.token_in_force("owner_token", configured) == in_force
    with running_console(db, home=console.settings.home) as restarted:
        assert [api_status(restarted, token) for token in tokens] == [401, 401, 200]


def test_a_running_flower_follows_the_new_owner_token(console, owner, redis_server):
    (port,) = free_ports(1)
    wiring = {"RECADO_FLOWER_PORT": str(port), "RECADO_REDIS_URL": redis_server}

    def status(token):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/api/tasks", auth=("", token), trust_env=False).status_code

    command = [sys.executable, "-m", "recado_launcher.service", "flower"]
    with subprocess.Popen(command, env=os.environ | console.environment | wiring) as flower:
        try:
            wait_for(lambda: status(OWNER_TOKEN) == 200, "Flower", 60)
            replace(owner, "owner")
            assert (status(OWNER_TOKEN), status(console.settings.owner_token)) == (401, 200)
        finally:
            flower.kill()


def test_replacing_the_agents_token_shows_the_new_set_up(db, console, owner):
    page = words_on(replace(owner, "agent's"))
    new = console.settings.agent_token
    assert (new in page, AGENT_TOKEN in page) == (True, False)
    assert db.rows("SELECT digest FROM token WHERE revoked_at IS NULL") == [(digest_of(new),)]


def test_the_log_gets_a_sign_in_link_only_until_the_first_sign_in(console, capsys):
    _print_sign_in_link(console.settings)
    assert "/sign-in?key=" in capsys.readouterr().out
    with Visitor(console.url) as owner:
        owner.sign_in().submit("/sign-out")
    _print_sign_in_link(console.settings)
    assert "key=" not in capsys.readouterr().out
