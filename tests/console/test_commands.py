"""`recado --help`, `status`, `pair`, `connect`, `hide` and `token`, and the client that they share."""

import json
import os
import pty
import re
import shlex
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from hypothesis import given
from hypothesis import strategies as st
from typer.main import get_command
from typer.testing import CliRunner

from recado_cli.console import Console, for_terminal
from recado_cli.main import app
from recado_console.api.connecting import client_setups
from recado_core.api.console import PairingState
from recado_core.config.preferences import Preferences
from recado_core.config.settings import Settings, load_settings
from recado_core.config.stored_preferences import pin_preferences
from recado_core.errors import Refusal
from recado_core.events import Alias, Contact
from recado_core.people.tokens import act_as, digest_of
from recado_launcher.invocation import program
from tests.support.console import serving
from tests.support.conversation import scan_whatsapp_code
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, message, voice_note
from tests.support.servers import AGENT_TOKEN

ANA_WITHOUT_NINTH_DIGIT = "554190000001@s.whatsapp.net"


def texts_seen_by(db, token=AGENT_TOKEN):
    agent = db.connect("mcp")
    act_as(agent, digest_of(token))
    return {row.text for row in agent.execute("SELECT text FROM message")}


def test_status_exits_with_0_only_when_connected_and_open_to_agents(db, console):
    db.store(ACCOUNT, message(ANA), message(BRUNO), voice_note(BRUNO))
    with socket.create_server(("127.0.0.1", 0)) as mcp_server:
        console.settings.mcp_port = mcp_server.getsockname()[1]
        assert console.run(app, "status").exit_code == 1
        db.admin.execute("UPDATE bridge SET state = 'connected', beat_at = now()")
        assert "3 messages in 2 chats" in console.run(app, "status").stdout
        result = console.run(app, "status", "--json")
        wanted = {"state": "connected", "messages": 3, "chats": 2, "voice_notes_waiting": 1}
        assert (result.exit_code, wanted.items() <= json.loads(result.stdout).items()) == (0, True)

        db.admin.execute("UPDATE bridge SET beat_at = now() - interval '1 minute'")
        result = console.run(app, "status", "--json")
        assert (result.exit_code, json.loads(result.stdout)["state"]) == (1, "process_dead")

    db.admin.execute("UPDATE bridge SET beat_at = now()")
    result = console.run(app, "status")
    assert (result.exit_code, "agents cannot reach Recado" in result.stdout) == (1, True)
    assert "3 messages in 2 chats" in result.stdout


def test_status_is_valid_json_when_nothing_runs_and_loads_no_heavy_library(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        environment = {"RECADO_HOME": str(tmp_path), "RECADO_CONSOLE_PORT": str(unused.getsockname()[1])}
        command = [sys.executable, "-X", "importtime", program(), "status", "--json"]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["state"], report["messages"]) == (1, "process_dead", None)
    assert "Recado is not running" in report["sentence"]
    assert not re.findall(r"\| +(psycopg|fastapi|phonenumbers|celery|numpy|mcp)$", done.stderr, re.MULTILINE)


def test_the_help_lists_every_command_starting_with_up_and_shows_flags_as_flags():
    shown = CliRunner().invoke(app, ["--help"]).stdout
    listed = re.findall(r"^  ([a-z]+)  ", shown, re.MULTILINE)
    assert listed[0] == "up"
    assert sorted(listed) == sorted(name for name, command in get_command(app).commands.items() if not command.hidden)
    assert "bool" not in shown + CliRunner().invoke(app, ["up", "-h"]).stdout


def test_pair_replaces_a_stale_qr_on_a_terminal_and_says_when_the_round_is_over(tmp_path):
    codes = [f"{name},noise,identity,secret" for name in ("first", "second")]
    answers, server = iter([codes[0], codes[0], codes[1], ""]), FastAPI()
    server.get("/api/pairing")(lambda: PairingState(state="unpaired", qr=next(answers)))
    screen, terminal = pty.openpty()
    with serving(server, ("127.0.0.1", 0)) as (_, port):
        environment = os.environ | {"RECADO_HOME": str(tmp_path), "RECADO_CONSOLE_PORT": str(port)}
        with subprocess.Popen([program(), "pair"], env=environment, stdout=terminal, stderr=terminal) as pairing:
            os.close(terminal)
            shown = b""
            with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):  # how Linux ends a terminal's output
                while block := file.read(4096):
                    shown += block
    assert [scan_whatsapp_code(page) for page in shown.decode().split("\x1b[2J\x1b[H")] == codes
    assert (pairing.returncode, b"The code ran out" in shown) == (1, True)


def test_pair_says_at_once_that_the_network_is_down(tmp_path):
    server, asked = FastAPI(), []
    server.api_route("/api/pairing", methods=["GET", "POST"])(
        lambda: asked.append(1) or PairingState(state="network_down")
    )
    server.get("/api/status")(lambda: {"sentence": "Network down."})
    with serving(server, ("127.0.0.1", 0)) as (_, port):
        result = CliRunner().invoke(app, ["pair"], env={"RECADO_HOME": str(tmp_path), "RECADO_CONSOLE_PORT": str(port)})
    assert (result.exit_code, result.stderr, len(asked)) == (1, "Pairing did not finish. Network down.\n", 2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["token", "create", "x"], "Só o dono"),
        (["unblock", "+55 41 99000-0001"], "Só o dono"),
        (["restore", "backup.zip"], "Não há um terminal"),
        (["vocabulary"], "Sua lista"),
    ],
)
def test_a_command_speaks_the_owners_language_from_its_first_word(db, console, arguments, words):
    pin_preferences(db.admin, Preferences(locale="pt_BR"))
    assert words in console.run(app, *arguments).output


def test_connect_prints_every_clients_set_up_and_a_fresh_link_but_not_the_owners_token(console):
    first, second = (console.run(app, "connect").stdout for _ in range(2))
    assert all(words in first for words in ("claude mcp add", "Claude Desktop", "Cursor", AGENT_TOKEN, "▀"))
    assert len({re.search(rf"{console.url}/sign-in\?key=\S+", printed)[0] for printed in (first, second)}) == 2
    assert console.settings.owner_token not in first


@pytest.mark.parametrize(
    ("where", "url", "relay"),
    [
        ({}, "http://127.0.0.1:8765/mcp", str(program())),
        ({"in_container": True}, "http://127.0.0.1:8765/mcp", "npx"),
        ({"host": "nas.lan", "mcp_port": 9000}, "http://nas.lan:9000/mcp", "npx"),
        ({"mcp_url": "https://mcp.example.net/"}, "https://mcp.example.net/mcp", "npx"),
        ({"mcp_url": "https://MCP.example.net:8443/mcp"}, "https://mcp.example.net:8443/mcp", "npx"),
    ],
)
def test_the_set_up_fits_where_recado_runs(where, url, relay):
    code, desktop, cursor, _other = (client.paste for client in client_setups(Settings(**where), "it's"))
    assert shlex.split(code)[-3:] == [url, "--header", "Authorization: Bearer it's"]
    assert json.loads(cursor)["mcpServers"]["recado"] == {"url": url, "headers": {"Authorization": "Bearer it's"}}
    server = json.loads(desktop)["mcpServers"]["recado"]
    assert server["command"] == relay
    assert url in server["args"] if relay == "npx" else server["env"]["RECADO_AGENT_TOKEN"] == "it's"


@pytest.mark.parametrize("url", ["https://example.net/recado", "https://[x", "recado.example.net", "https://"])
def test_a_public_address_whose_links_could_not_work_is_refused(monkeypatch, url):
    monkeypatch.setenv("RECADO_CONSOLE_URL", url)
    with pytest.raises(Refusal, match="RECADO_CONSOLE_URL is not valid: it should be a host with no path"):
        load_settings()


def test_a_hidden_chat_leaves_the_agents_sight_until_it_is_unhidden(db, console):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), message(ANA, "hers"), message(BRUNO, "his"))
    assert "is hidden" in console.run(app, "hide", "ana").stdout
    assert texts_seen_by(db) == {"his"}
    assert console.run(app, "hide").stdout == "Ana Souza · +55 41 99000-0001\n"
    console.run(app, "unhide", "+55 41 99000-0001")
    assert texts_seen_by(db) == {"hers", "his"}


@pytest.mark.parametrize(
    "arrivals",
    [
        [message(ANA, "hers")],
        [message(ANA_WITHOUT_NINTH_DIGIT, "hers")],
        [message(ANA_LID, "hers"), Alias(phone=ANA_WITHOUT_NINTH_DIGIT, lid=ANA_LID)],
        [Alias(phone=ANA_WITHOUT_NINTH_DIGIT, lid=ANA_LID), message(ANA_LID, "hers")],
    ],
)
def test_a_number_hidden_before_it_has_a_chat_stays_hidden_however_whatsapp_spells_it(db, console, arrivals):
    assert console.run(app, "hide", "+55 (41) 99000-0001").exit_code == 0
    for event in (*arrivals, message(BRUNO, "his")):
        db.store(event)
    assert texts_seen_by(db) == {"his"}
    assert len(console.api.get("/hidden").json()) == 1
    console.run(app, "unhide", "+55 (41) 99000-0001")
    assert texts_seen_by(db) == {"hers", "his"}


def test_an_ambiguous_or_unknown_name_hides_nothing(db, console):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=BRUNO, at=0, saved_name="Ana Lima"))
    assert "Ana Lima · +55" in console.run(app, "hide", "Ana").stderr
    assert "No chat or contact matches" in console.run(app, "hide", "Zeca").stderr
    assert console.run(app, "hide").stdout == "No chat is hidden.\n"


def test_a_limited_token_sees_its_chats_until_it_is_revoked(db, console):
    db.store(message(ANA, "hers"), message(BRUNO, "his"))
    secret = console.run(app, "token", "create", "my helper", "--chat", ANA, "--read-only", "--yes").stdout.strip()
    assert texts_seen_by(db, secret) == {"hers"}
    assert db.value("SELECT writes FROM token WHERE name = 'my helper'") == []
    assert "my helper | Only reads these chats | +55 41 99000-0001" in console.run(app, "token", "list").stdout
    assert "already a token" in console.run(app, "token", "create", "my helper", "--yes").stderr

    assert console.run(app, "token", "revoke", "my helper", "--yes").exit_code == 0
    assert texts_seen_by(db, secret) == set()
    assert "main token" in console.run(app, "token", "revoke", "agent", "--yes").stderr
    assert console.api.post("/tokens", json={"name": "none", "chats": []}).status_code == 400


def test_a_token_needs_a_terminal_or_the_owners_token_in_the_environment(db, console):
    secrets = console.settings.secrets_folder("console")
    secrets.mkdir(parents=True)
    (secrets / "recado_owner_token").write_text(console.settings.owner_token)
    environment = {name: value for name, value in console.environment.items() if name != "RECADO_OWNER_TOKEN"}
    for arguments in ([], ["--yes"]):
        result = CliRunner().invoke(app, ["token", "create", "x", *arguments], env=environment, input="y\n")
        assert "Only the owner may do this" in result.stderr
    wrong = CliRunner().invoke(
        app, ["token", "create", "x", "--yes"], env=environment | {"RECADO_OWNER_TOKEN": "wrong"}
    )
    assert "needs the owner's token" in wrong.stderr

    for answer, tokens in ((b"n\n", 1), (b"y\n", 2)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        subprocess.run([program(), "token", "create", "x"], env=os.environ | environment, stdin=terminal)
        os.close(keyboard), os.close(terminal)
        assert db.value("SELECT count(*) FROM token") == tokens


def test_files_travel_whole_and_a_broken_download_leaves_the_old_file(tmp_path, monkeypatch):
    content, server = os.urandom(3 << 20), FastAPI()

    @server.post("/api/in")
    async def take(request: Request) -> bool:
        return await request.body() == content

    @server.get("/api/out")
    def give(breaks: bool) -> StreamingResponse:
        def blocks():
            yield content
            assert not breaks

        return StreamingResponse(blocks())

    with serving(server, ("127.0.0.1", 0)) as (_, port):
        monkeypatch.setenv("RECADO_HOME", str(tmp_path))
        monkeypatch.setenv("RECADO_CONSOLE_PORT", str(port))
        client, file = Console(), tmp_path / "file"
        client.download("/out", file, breaks=False)
        assert file.stat().st_mode & 0o777 == 0o600
        assert client.upload("/in", file) is True

        file.write_text("old")
        with pytest.raises(Refusal, match="stopped answering"):
            client.download("/out", file, breaks=True)
        assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
        with pytest.raises(Refusal, match="cannot be read: No such file"):
            client.upload("/in", Path(tmp_path, "absent"))


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_other_peoples_text_cannot_steer_a_terminal(text):
    line = for_terminal(text, one_line=True)
    assert len(f"{line}.".splitlines()) == 1
    assert not set(line) & set("\x07\x08\x1b\x9b\u202e\u2067")
