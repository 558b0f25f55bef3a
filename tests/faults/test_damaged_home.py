"""What the owner and the agent are told, under `recado up`, when things are missing or damaged."""

import subprocess
from pathlib import Path

import psutil
import pytest

from recado_core.db.connection import connect, scalar
from tests.gateway.archive import ANA, BRUNO
from tests.gateway.protobufs import blob, row
from tests.gateway.test_damage import zero_page, zero_table
from tests.support.stack import running_stack

pytestmark = pytest.mark.faults

CARLA = "5541990000003"


@pytest.fixture(scope="module")
def stack():
    with running_stack(transcription="off") as stack:
        stack.wa.deliver(ANA, "primeira")
        stack.wait_to_read("primeira", chat=ANA)
        yield stack


def test_a_hidden_number_that_writes_by_lid_alone_stays_hidden(stack):
    stack.run("hide", f"+{CARLA}")
    stack.wa.deliver(CARLA, "sigiloso", lid=True, alias=False)
    stack.wa.deliver(BRUNO, "visível", lid=True, alias=False)
    assert "sigiloso" not in stack.wait_to_read("visível")


def test_a_missing_part_of_the_history_is_named_until_it_comes(stack):
    stack.wa.history(blob(row("antiga")).Data, fail=(500, 6))
    stack.wait_for(lambda: "Part of the history" in stack.run("status").stdout, "the status to say so")
    assert "Part of the history" in stack.call("bridge_status")
    assert "Part of the history" in stack.call("read_messages", chat=ANA)
    stack.wait_to_read("antiga", chat=ANA)
    stack.wait_for(lambda: "Part of the history" not in stack.call("bridge_status"), "the note to end")


def test_a_damaged_spool_is_replaced_and_a_killed_session_shows_in_reads(stack):
    zero_table(stack.home / "gateway/spool/live.db", "sqlite_sequence")
    for n in range(10):
        stack.wa.deliver(ANA, f"depois {n}", wait=False)
    text = stack.wait_to_read("depois 9", chat=ANA)
    assert "abruptly" not in text
    stack.wait_for(lambda: stack.call("read_messages", chat=ANA).count("depois ") == 10, "all ten")

    stack.wait_for_state("connected")
    psutil.Process(stack.pid("gateway")).children()[0].kill()
    stack.wait_to_read("stopped abruptly", chat=ANA)


def test_truncated_indexes_are_rebuilt(stack):
    with connect(stack.database_url()) as connection:
        query = "SELECT array_agg(pg_relation_filepath(indexrelid)) FROM pg_index WHERE indrelid = 'message'::regclass"
        files = [Path(psutil.Process(stack.pid("postgres")).cwd(), name) for name in scalar(connection, query)]
    stack.stop()
    for file in files:
        file.write_bytes(b"")
    stack.start()
    stack.wait_until_open()
    stack.wa.deliver(ANA, "com índice novo")
    assert "primeira" in stack.wait_to_read("com índice novo", chat=ANA)


def test_a_damaged_session_is_named_by_status_doctor_and_pair(stack):
    stack.stop()
    zero_page(stack.home / "gateway/session.db", 1)
    stack.start()
    stack.wait_for_state("damaged")
    for command in ("status", "doctor"):
        done = stack.run(command, check=False)
        assert done.returncode == 1 and "gateway/session.db" in done.stdout
    with subprocess.Popen([stack.recado, "pair"], env=stack.environment, stdout=subprocess.PIPE, text=True) as pair:
        assert "gateway/session.db" in pair.stdout.readline()
        with stack.owner() as owner:
            stack.wa.scan(stack.wait_for(lambda: owner.get("/pairing").json()["qr"], "a code"))
        assert "Paired and connected" in pair.stdout.read()
