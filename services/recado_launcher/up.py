"""`recado up`: every service as a process, over embedded Postgres and Valkey."""

import logging
import os
import signal
import subprocess
import sys
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from recado_core.config.settings import PREFIX, Settings, load_settings
from recado_core.errors import Refusal
from recado_core.logs import start_logging
from recado_launcher.embedded_servers import Postgres, has_cluster, redis_command
from recado_launcher.exits import refusing_system_errors
from recado_launcher.invocation import pasteable
from recado_launcher.missing_archive import check_new_archive_is_wanted
from recado_launcher.preflight import check_ports, lock_home, run_folder_for
from recado_launcher.probe import answers
from recado_launcher.secrets import environment_of, generated_secret
from recado_launcher.service import service_command
from recado_launcher.supervisor import Program, Supervisor

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_HEAD_START_SECONDS = 10  # at most, for mcp and the console to open before the workers take their share of the cores
_SECRETS_OF = {"transcriber": "worker", "tour": "console"}  # the others hold their own

log = logging.getLogger(__name__)


def main() -> None:
    start_logging("up")
    settings = load_settings()
    _mention_unknown_settings()
    os.umask(0o077)
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _begin_stopping)
    # Children write from the background, which some terminals stop them for. Celery would undo merely ignoring it.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
    with (
        refusing_system_errors(),
        lock_home(settings.home) as childrens_lock,
        run_folder_for(settings.home) as run_folder,
    ):
        check_ports(settings)
        supervisor = Supervisor(childrens_lock)
        try:
            _start(supervisor, settings, run_folder)
            supervisor.run_for_ever()
        except SystemExit as end:
            if not end.code:
                log.info("Stopping.")
            raise
        finally:
            supervisor.stop()


def _mention_unknown_settings() -> None:
    """Warn of unknown RECADO_ variables: a misspelt RECADO_APPROVAL would leave the default in force."""
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        if variable.startswith(PREFIX) and (name := variable.removeprefix(PREFIX).upper()) not in known:
            hint = "".join(f" Did you mean {PREFIX}{near}?" for near in get_close_matches(name, known, n=1))
            log.warning("%s is not a setting, and has no effect.%s", variable, hint)


def _begin_stopping(*_: object) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit()


def _start(supervisor: Supervisor, settings: Settings, run_folder: Path) -> None:
    environment = {
        "MALLOC_ARENA_MAX": "2",  # glibc would give each thread a heap of its own
        "PYTHONNODEBUGRANGES": "1",  # our tracebacks show no columns
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:replace",  # a QR is drawn with block characters
        **{name: value for name, value in os.environ.items() if not _is_wiring(name)},
        "RECADO_HOME": str(settings.home),
        "RECADO_RUN_FOLDER": str(run_folder),
    }

    def service(name: str) -> Program:
        return Program(name, service_command(name), environment_of(_SECRETS_OF.get(name, name), environment))

    addresses = _start_databases(supervisor, settings, run_folder, environment_of("databases", environment))
    setup = supervisor.run_once(Program("setup", service_command("setup"), environment | addresses))
    supervisor.wait_until(setup.has_ended)
    if setup.process.returncode:
        sys.exit(1)  # it has said why
    _say_where_things_are(settings)

    supervisor.keep_running(service("mcp"), service("console"), service("guard"), service("ingest"))
    if settings.backend == "neonize" and not (settings.folder("gateway") / "session.db").exists():
        # The console shows a QR too. The one to pair by should be the last on the screen.
        supervisor.wait_until(lambda: answers(settings.inner_url("console")), _HEAD_START_SECONDS)
    supervisor.keep_running(replace(service("gateway"), stop_seconds=15, stop_round=0))
    supervisor.wait_until(lambda: answers(settings.inner_url("mcp")), _HEAD_START_SECONDS)
    supervisor.keep_running(service("worker"), service("transcriber"), service("flower"))
    if settings.assistant_url:
        supervisor.keep_running(service("assistant"))
    if settings.backend == "demo":
        supervisor.run_once(replace(service("tour"), stop_round=0))


def _is_wiring(name: str) -> bool:
    """Whether a variable would lead a service to another server than the one in setup's files."""
    return name.upper() in ("RECADO_DATABASE_URL", "RECADO_REDIS_URL") or name.startswith("PG")


def _start_databases(
    supervisor: Supervisor, settings: Settings, run_folder: Path, environment: dict[str, str]
) -> dict[str, str]:
    """Start Postgres and Valkey, and return their addresses as setup's variables."""
    if settings.redis_bin and not settings.redis_bin.is_file():
        raise Refusal(f"RECADO_REDIS_BIN should name a redis-server or valkey-server: {settings.redis_bin} is not one.")
    if settings.postgres_bin and not (settings.postgres_bin / "postgres").is_file():
        raise Refusal(f"RECADO_POSTGRES_BIN should name the folder of `postgres`: {settings.postgres_bin} is not it.")
    if not has_cluster(settings.home / "postgres"):
        check_new_archive_is_wanted(settings)
    password = generated_secret(settings, "postgres_password")
    postgres = Postgres.prepare(settings.home / "postgres", run_folder, password, settings.postgres_bin)
    # No earlier server is left. After a power cut, the number in this file may well be another process's.
    (postgres.data / "postmaster.pid").unlink(missing_ok=True)
    redis_socket = run_folder / "redis"
    supervisor.keep_running(
        Program(
            "postgres",
            postgres.command,
            environment,
            postgres.process_options(),
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
            stop_seconds=30,
            stop_round=2,
        ),
        Program(
            "valkey",
            redis_command(redis_socket, settings.redis_bin),
            environment | {"LC_ALL": "C"},  # it will not start under a locale that is not installed
            {"cwd": run_folder, "stdout": subprocess.DEVNULL},  # its warnings are about saving, which it never does
            stop_round=2,
        ),
    )
    return {
        "RECADO_DATABASE_URL": postgres.url("postgres", password, "postgres"),
        "RECADO_REDIS_URL": f"unix://{redis_socket}",
    }


def _say_where_things_are(settings: Settings) -> None:
    print(
        f"""
Recado is starting{", with an invented account" if settings.backend == "demo" else ""}. Ctrl-C stops it.
  Console  {settings.public_console_url}
  MCP      {settings.public_mcp_url}/mcp  and  {settings.public_mcp_url}/sse
  Flower   http://127.0.0.1:{settings.flower_port}
  Data     {settings.home}
To set up your agent, run this in another terminal:
  {pasteable(settings, "connect")}
""",
        flush=True,
    )
