"""Running the parsers in a process of their own, with none of our secrets, under limits of time and memory."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from recado_worker.media.extraction import parser
from recado_worker.runtime.job import WorkerCrashError

NICENESS = 15  # behind the transcriber, unless someone is waiting
_SLOWDOWN = 20  # how many times its CPU time such a process may take on a busy machine
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "ORT_DISABLE_TELEMETRY": "1"}


def run_parser(path: Path, task: str, *pages: int, is_urgent: bool) -> list[dict[str, Any]]:
    """Return the records that a task of `parser` printed for this file, before it ended or broke a limit."""
    command = [sys.executable, "-I", "-m", parser.__name__, task, str(0 if is_urgent else NICENESS), *map(str, pages)]
    with path.open("rb") as file:
        try:
            process = subprocess.run(
                command,
                stdin=file,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # what a parser complains of may quote the file
                env=_ONE_THREAD,
                timeout=_SLOWDOWN * parser.LIMITS[task].cpu_seconds,
            )
        except subprocess.TimeoutExpired:
            raise WorkerCrashError("its parser took too long") from None
    if -process.returncode in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        raise WorkerCrashError("its parser was stopped from outside")
    return [json.loads(line) for line in process.stdout.split(b"\n")[:-1]]
