"""How long `recado up` takes to answer MCP, and what it costs while idle with the model unloaded."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from recado_launcher.probe import answers
from tests.support.conversation import SPOKEN, play_conversation
from tests.support.project import CHECKOUT, uv
from tests.support.stack import running_stack
from tests.support.waiting import wait_for

STARTS = 5
SETTLE_SECONDS, IDLE_SECONDS = 15, 60


def main():
    with installed_alone() as recado, running_stack(recado=recado, model_idle_seconds=2, search_model=None) as stack:
        play_conversation(stack.wa)
        stack.wait_to_read(SPOKEN)
        measure_idling(stack)
        stops, starts = zip(*(restart(stack) for _ in range(STARTS)), strict=True)
    print(f"warm start to a read over /sse: median {statistics.median(starts):.2f} s, worst {max(starts):.2f} s")
    print(f"stop: median {statistics.median(stops):.2f} s, worst {max(stops):.2f} s")


@contextmanager
def installed_alone():
    """As `make run` installs it: libraries load some development tools if they find them."""
    with tempfile.TemporaryDirectory(prefix="recado-bench-") as folder:
        Path(folder).chmod(0o755)
        install = [uv(), "sync", "--quiet", "--frozen", "--no-default-groups", "--compile-bytecode"]
        environment = os.environ | {"UV_PROJECT_ENVIRONMENT": folder}
        subprocess.run([*install, "--python", sys.executable], env=environment, cwd=CHECKOUT, check=True)
        yield Path(folder, "bin/recado")


def restart(stack):
    asked = time.perf_counter()
    stack.stop()
    stopped = time.perf_counter()
    stack.start()
    wait_for(lambda: answers(stack.settings.inner_url("mcp")))
    assert SPOKEN in stack.call("read_messages")
    answered = time.perf_counter()
    stack.wait_for_state("connected")
    return stopped - asked, answered - stopped


def measure_idling(stack):
    time.sleep(SETTLE_SECONDS)
    before = by_part(stack, cpu_seconds)
    time.sleep(IDLE_SECONDS)
    cpu = by_part(stack, cpu_seconds)
    memory = by_part(stack, lambda process: process.memory_full_info().pss / 1e6)
    print(f"{'idle':<14}{'PSS, MB':>8}{'% of a core':>13}")
    for part in memory:
        print(f"{part:<14}{memory[part]:>8.0f}{(cpu[part] - before[part]) / IDLE_SECONDS * 100:>13.2f}")


def cpu_seconds(process):
    """With its children that have ended."""
    return sum(process.cpu_times()[:4])


def by_part(stack, measure):
    launcher = psutil.Process(stack.process.pid)
    totals = Counter(up=measure(launcher))
    for child in launcher.children():
        name = child.cmdline()[-1] if child.name().startswith("python") else child.name()
        for process in (child, *child.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                totals["up" if name == "sh" else name] += measure(process)
    totals["total"] = totals.total()
    return totals
