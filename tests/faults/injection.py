"""The faults. They reach only the processes of one stack, and a disk that is made here."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import redis

from tests.support.probes import redis_of
from tests.support.stack import is_running
from tests.support.waiting import wait_for

SERVICES = ("gateway", "ingest", "worker", "transcriber", "flower", "guard", "mcp", "console", "postgres", "valkey")
# The WhatsApp session, Celery's child with the model, and the server's end of some connection.
CHILDREN = {"session": "gateway", "model": "transcriber", "backend": "postgres"}
_DISK_SIZE = "768m"


@contextmanager
def small_disk():
    """Yields None where this user may not mount one."""
    with tempfile.TemporaryDirectory(prefix="recado-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_SIZE}", "recado-test", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    """To the last byte, and far faster than a real one fills."""
    assert disk.is_mount()
    with tempfile.TemporaryFile(dir=disk, buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))
        yield


def kill(stack, name, rng):
    """Returns whether there was such a process just now."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(stack.pid(CHILDREN.get(name, name)))
        if victims := list(filter(is_running, process.children() if name in CHILDREN else [process])):
            victim = rng.choice(victims)
            victim.kill()
            wait_for(lambda: not is_running(victim), f"the end of {name}")
            return True
    return False


def wipe_redis(stack):
    with suppress(redis.ConnectionError), redis_of(stack) as client:
        return client.flushall()
    return False


@contextmanager
def postgres_frozen(stack):
    """Connections stay open and nothing answers, as when its disk hangs."""
    server = psutil.Process(stack.pid("postgres"))
    server.suspend()
    processes = [server, *server.children()]
    _signal_all(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal_all(processes, signal.SIGCONT)


@contextmanager
def postgres_stopped(stack):
    """Without this file it does not start, however often it is asked to."""
    server, needed = psutil.Process(stack.pid("postgres")), stack.home / "postgres/pg_hba.conf"
    aside = needed.rename(needed.with_suffix(".aside"))
    _signal_all([server], signal.SIGINT)
    try:
        yield
    finally:
        aside.rename(needed)


def restart(stack):
    processes = stack.processes()
    assert stack.stop() == 0
    _start_again(stack, processes)


def kill_launcher(stack):
    processes = stack.processes()
    os.kill(stack.process.pid, signal.SIGKILL)
    stack.process.wait()
    _start_again(stack, processes)


def last(since, seconds):
    """How long a fault lasts is part of the fault: there is no event to wait for."""
    time.sleep(max(0, since + seconds - time.monotonic()))


def _start_again(stack, former_processes):
    stack.start()
    stack.wait_for(lambda: not any(map(is_running, former_processes)), "the last start's processes to end")
    stack.wait_until_open()


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
