"""`recado up --demo`: what a newcomer sees, and how it stops, dies and starts again."""

import os
import re
import shutil
import signal
import socket
import subprocess

import httpx2
import psycopg
import pytest

from recado_core.db.connection import connect
from recado_launcher.secrets import file_of
from tests.support.stack import TOUR_ENDS, is_running, new_stack
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """With generated tokens, in a home that is private, spaced, and far too long for a socket."""
    home = tmp_path_factory.mktemp("private") / "a folder's name, with spaces" / ("ã" * 100)
    with new_stack(whatsapp=False, home=home, agent_token=None, owner_token=None, locale=None) as stack:
        stack.start("--demo")
        stack.wait_for(lambda: TOUR_ENDS in stack.log(), "the tour")
        yield stack


def test_the_demo_prints_a_real_read_with_a_transcript_in_it(demo):
    token = file_of(demo.settings, "console", "agent_token").read_text()
    with demo.agent(token) as agent:
        (voice_note,) = (line for line in agent.call("read_messages", chat="Carla").splitlines() if "0:05" in line)
    assert "fazer uma proposta" in voice_note
    assert voice_note in demo.log()
    assert "## Esperando resposta" in demo.log() and "a casa ainda tá à venda?" in demo.log()
    assert "Prazo: 12 dias úteis" in demo.log() and "search_by_meaning(question=" in demo.log()
    assert token not in demo.log()


@pytest.mark.skipif(not shutil.which("curl", path=os.defpath), reason="one of the commands is curl")
def test_the_commands_that_the_demo_prints_work_as_pasted_in_a_bare_shell(demo):
    commands = set(re.findall(r"^  (RECADO_HOME=.*|curl .*)$", demo.log(), re.MULTILINE))
    assert len(commands) >= 3
    for command in commands:
        done = subprocess.run(command, shell=True, env={"PATH": os.defpath}, capture_output=True, text=True)
        assert (done.returncode, bool(done.stdout)) == (0, True), f"{command}: {done.stderr}"


def test_the_last_link_printed_opens_the_console(demo):
    link = re.findall(rf"{demo.console_url}/\S+", demo.log())[-1]
    assert httpx2.get(link, follow_redirects=True).status_code == 200


def test_the_demo_keeps_nothing_where_a_real_account_would(demo):
    assert {path.name for path in (demo.home / "gateway").iterdir()} == {"demo", "secrets"}
    assert {path.name for path in (demo.home / "media").iterdir()} == {"demo"}


def test_an_error_in_postgres_puts_no_text_in_the_log(demo):
    with connect(demo.database_url()) as connection, pytest.raises(psycopg.DataError):
        connection.execute("SELECT 'planted words'::int")
    assert "planted words" not in demo.log()


def test_a_busy_port_gets_a_sentence_that_names_its_setting():
    with new_stack(whatsapp=False) as stack, socket.create_server(("127.0.0.1", stack.settings.console_port)):
        refused = stack.run("up", "--demo", check=False)
    assert refused.returncode == 1
    (sentence,) = refused.stderr.splitlines()
    assert "RECADO_CONSOLE_PORT" in sentence


def test_a_misspelt_setting_is_pointed_out(demo):
    refused = demo.run("up", check=False, env=demo.environment | {"RECADO_APROVAL": "owner"})
    assert "Did you mean RECADO_APPROVAL?" in refused.stderr


def test_killed_databases_come_back_by_themselves(demo):
    for name in ("postgres", "valkey"):
        os.kill(demo.pid(name), signal.SIGKILL)
    demo.wait_for(lambda: demo.log().count("Starting it again") >= 2, "the restarts")
    demo.wait_for_state("connected")
    assert demo.pid("valkey")


def test_killing_it_leaves_no_orphans_and_the_next_start_works_at_once(demo):
    messages, family, run_folder = demo.status()["messages"], demo.processes(), demo.run_folder()
    demo.process.kill()
    demo.process.wait()
    demo.start("--demo")
    wait_for(lambda: not any(map(is_running, family)), "the old processes to end")
    demo.wait_for(lambda: demo.log().count(TOUR_ENDS) == 2, "the second tour")
    assert demo.status()["messages"] == messages
    assert not run_folder.exists()


def test_ctrl_c_stops_everything_cleanly(demo):
    family, run_folder, said = demo.processes(), demo.run_folder(), len(demo.log())
    demo.process.send_signal(signal.SIGINT)
    assert demo.process.wait(90) == 0
    wait_for(lambda: not any(map(is_running, family)), "every process to end")
    assert not run_folder.exists()
    assert not (demo.home / "postgres/postmaster.pid").exists()
    assert not re.search("Traceback|was killed|ERROR", demo.log()[said:])
