"""Keep processes running, stop them in order, and leave none behind however this process ends."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

_FIRST_PAUSE, LONGEST_PAUSE = 0.25, 15.0  # seconds before a restart
_SETTLED_SECONDS = 5  # a process that lasted this long was not failing to start
_IDLE_POLL, _BUSY_POLL = 0.25, 0.02

# It leads a child's process group and waits on a pipe from us, which closes even if we are killed outright.
_WATCHDOG = 'trap "" HUP INT TERM; read -r _; kill -s "$0" 0; sleep 3; kill -s KILL 0'

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=dict)  # for Popen
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 5  # then it is killed
    stop_round: int = 1  # the lowest stop first


class ChildProcess:
    """One run of a program, with all that it starts. It writes straight to our terminal."""

    def __init__(self, program: Program, inherited_fd: int) -> None:
        self.program, self.started_at = program, time.monotonic()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, program.stop_signal.name.removeprefix("SIG")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )
        self.process = subprocess.Popen(
            program.command,
            stdin=subprocess.DEVNULL,
            env=program.environment,
            process_group=self._watchdog.pid,
            pass_fds=[inherited_fd],
            **program.options,
        )

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def kill(self) -> None:
        # The watchdog is reaped only here, so the group's number cannot have passed to a stranger.
        if self._watchdog.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()
        self.process.wait()


@dataclass
class _Supervised:
    program: Program
    child: ChildProcess | None = None
    pause: float = 0
    start_at: float = 0


class Supervisor:
    """Starts and restarts programs while `wait_until` runs. Every child inherits `inherited_fd`."""

    def __init__(self, inherited_fd: int) -> None:
        self._inherited_fd = inherited_fd
        self._supervised: list[_Supervised] = []
        self._single_runs: list[ChildProcess] = []

    def keep_running(self, *programs: Program) -> None:
        self._supervised += map(_Supervised, programs)
        self._restart_ended()

    def run_once(self, program: Program) -> ChildProcess:
        self._single_runs.append(ChildProcess(program, self._inherited_fd))
        return self._single_runs[-1]

    def wait_until(self, condition: Callable[[], bool], seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._restart_ended()
            time.sleep(_BUSY_POLL)

    def run_for_ever(self) -> None:
        while True:
            self._restart_ended()
            time.sleep(_IDLE_POLL)

    def stop(self) -> None:
        children = [*self._single_runs, *(supervised.child for supervised in self._supervised if supervised.child)]
        for stop_round in sorted({child.program.stop_round for child in children}):
            _stop_together([child for child in children if child.program.stop_round == stop_round])

    def _restart_ended(self) -> None:
        for single_run in self._single_runs:
            if single_run.has_ended():
                single_run.kill()
        for supervised in self._supervised:
            if (child := supervised.child) and child.has_ended():
                child.kill()
                reason = _describe(child.process.returncode)
                _restart_later(supervised, reason, settled=time.monotonic() - child.started_at > _SETTLED_SECONDS)
            if not supervised.child and time.monotonic() >= supervised.start_at:
                try:
                    supervised.child = ChildProcess(supervised.program, self._inherited_fd)
                except OSError as error:
                    _restart_later(supervised, f"could not be started ({error})", settled=False)


def _restart_later(supervised: _Supervised, reason: str, settled: bool) -> None:
    supervised.pause = _FIRST_PAUSE if settled else min(max(supervised.pause * 2, _FIRST_PAUSE), LONGEST_PAUSE)
    supervised.child, supervised.start_at = None, time.monotonic() + supervised.pause
    log.warning("%s %s. Starting it again in %g s.", supervised.program.name, reason, supervised.pause)


def _describe(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"


def _stop_together(children: Sequence[ChildProcess]) -> None:
    asked_at = time.monotonic()
    for child in children:
        child.process.send_signal(child.program.stop_signal)
    for child in children:
        try:
            child.process.wait(max(0, asked_at + child.program.stop_seconds - time.monotonic()))
        except subprocess.TimeoutExpired:
            log.warning("%s did not stop in %g s, and was killed.", child.program.name, child.program.stop_seconds)
        child.kill()
