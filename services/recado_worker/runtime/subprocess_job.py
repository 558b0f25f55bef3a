"""Running a job in a process of its own: it cannot slow or crash the downloads, and its memory comes back."""

import errno
import json
import logging
import os
import subprocess
import sys
import threading
from contextlib import redirect_stdout
from typing import Any

import psycopg

from recado_core.config.settings import load_settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import connect
from recado_core.errors import Refusal
from recado_core.i18n import _, use_locale
from recado_core.jobs.leases import Lease
from recado_core.logs import start_logging
from recado_worker.runtime.job import Job, LeaseLost, Requeue, TransientError, WorkerCrashError

log = logging.getLogger(__name__)


def run_in_subprocess(job: Job) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        print(json.dumps(vars(job.lease)), file=process.stdin, flush=True)
        answer = process.stdout.read()
    match json.loads(answer or "null"):
        case {"result": result}:
            return dict(result)
        case {"refusal": sentence}:
            raise Refusal(sentence)
        case {"transient": cause}:
            raise TransientError(cause)
        case {"requeue": priority}:
            raise Requeue(priority)
    raise WorkerCrashError(f"its process ended with status {process.returncode}")


def _main() -> None:
    start_logging("worker")
    lease = Lease(**json.loads(sys.stdin.readline()))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with redirect_stdout(sys.stderr):
            answer: dict[str, Any] = {"result": _run(lease)}
    except Refusal as refusal:
        answer = {"refusal": str(refusal)}
    except Requeue as requeue:
        answer = {"requeue": requeue.priority}
    except (TransientError, LeaseLost, psycopg.OperationalError) as error:
        answer = {"transient": type(error).__name__}
    except Exception:
        log.exception("Job %d (%s) met an error.", lease.id, lease.kind)
        sys.exit(1)
    print(json.dumps(answer, default=str), flush=True)


def _run(lease: Lease) -> dict[str, Any]:
    from recado_worker.subprocess_handlers import HANDLERS  # only this process pays for it

    settings = load_settings("worker")
    with connect(settings.database_url) as connection, use_locale(load_preferences(connection).locale):
        try:
            return dict(HANDLERS[lease.kind].run(Job(settings, connection, lease)) or {})
        except OSError as error:
            if lease.for_owner and error.errno in (errno.ENOSPC, errno.EDQUOT):  # the owner is waiting, and can fix it
                raise Refusal(_("The server's disk is full. Free some space and try again.")) from None
            raise


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the pipe closes however the parent ends
    os._exit(1)


if __name__ == "__main__":
    _main()
