import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from recado_launcher.supervisor import Program, Supervisor
from tests.support.stack import is_running
from tests.support.waiting import wait_for


@pytest.fixture
def supervisor(tmp_path):
    with (tmp_path / "inherited").open("w") as inherited:
        supervisor = Supervisor(inherited.fileno())
        yield supervisor
        supervisor.stop()


@pytest.fixture
def script(tmp_path):
    def program(text, name="script", **options):
        return Program(name, ["/bin/sh", "-c", text], os.environ, {"cwd": tmp_path}, **options)

    return program


@pytest.fixture
def written(tmp_path):
    """The words that scripts have added to the file `out`."""
    (tmp_path / "out").touch()
    return lambda: (tmp_path / "out").read_text().split()


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return is_running(psutil.Process(int(pid)))
    return False


@pytest.mark.parametrize("ending", ["exit 0", "exit 3", "kill -9 $$"])
def test_a_program_is_started_again_however_it_ends_with_growing_pauses(supervisor, script, written, caplog, ending):
    supervisor.keep_running(script(f"echo run >> out; {ending}"))
    supervisor.wait_until(lambda: len(caplog.records) == 3, seconds=60)
    assert written() == ["run"] * 3
    assert [record.args[-1] for record in caplog.records] == [0.25, 0.5, 1]


def test_a_program_that_cannot_be_started_is_tried_again(supervisor, tmp_path, written):
    late = tmp_path / "late"
    supervisor.keep_running(Program("late", [str(late)], {}, {"cwd": tmp_path}))
    late.write_text("#!/bin/sh\necho started >> out")
    late.chmod(0o700)
    supervisor.wait_until(written, seconds=60)
    assert written()[0] == "started"


def test_what_a_dead_program_started_goes_with_it(supervisor, script, written):
    child = supervisor.run_once(script("sleep 600 & echo $! >> out"))
    supervisor.wait_until(lambda: child.has_ended() and not is_alive(written()[0]), seconds=60)
    assert not is_alive(written()[0])


def test_each_round_ends_before_the_next_is_asked_to_stop(supervisor, script, written):
    for name, stop_round, delay in (("last", 2, 0), ("first", 0, 0.2), ("second", 1, 0.1)):
        text = f"trap 'sleep {delay}; echo {name} >> out; exit' TERM; echo ready >> out; sleep 600 & wait"
        supervisor.keep_running(script(text, stop_round=stop_round, stop_seconds=60))
    wait_for(lambda: len(written()) == 3)
    supervisor.stop()
    assert written()[3:] == ["first", "second", "last"]


def test_a_program_that_will_not_stop_is_killed(supervisor, script, written, caplog):
    supervisor.keep_running(script("trap '' TERM; echo $$ >> out; sleep 600", stop_seconds=0.1))
    (pid,) = wait_for(written)
    supervisor.stop()
    assert not is_alive(pid)
    assert "was killed" in caplog.text


SUPERVISING = """
import os, sys
from recado_launcher.supervisor import Program, Supervisor
supervisor = Supervisor(os.dup(1))
supervisor.keep_running(*(Program("script", ["/bin/sh", "-c", text], os.environ) for text in sys.argv[1:]))
supervisor.run_for_ever()
"""


def test_when_the_supervisor_is_killed_its_children_are_asked_to_stop_and_then_killed(tmp_path, written):
    polite = "trap 'echo drained >> out; exit' TERM; echo ready >> out; sleep 600 & wait"
    stubborn = "trap '' TERM; echo ready >> out; sleep 600"
    with subprocess.Popen([sys.executable, "-c", SUPERVISING, polite, stubborn], cwd=tmp_path) as process:
        try:
            wait_for(lambda: len(written()) == 2)
            family = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, family)), "the children to end")
    assert "drained" in written()
