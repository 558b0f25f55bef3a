"""Setup runs at each start, and alone holds Postgres's superuser: roles, migrations, and each service's secrets."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from recado_console.backup.create import save_before_upgrade
from recado_core.config.settings import MainToken, Service, Settings, load_settings
from recado_core.config.stored_preferences import pin_preferences
from recado_core.db import schema
from recado_core.db.connection import Connection, connect, scalar
from recado_core.errors import Refusal
from recado_core.logs import start_logging
from recado_core.people.tokens import set_main_token
from recado_launcher.exits import refusing_system_errors
from recado_launcher.missing_archive import check_new_archive_is_wanted
from recado_launcher.secrets import HOLDERS, generated_secret, write_secrets

_GENERATED_UNLESS_SET = ("agent_token", "owner_token", "assistant_token", "webhook_secret", "oauth_key")
# Commands read the console's and the worker's files, so that RECADO_HOME alone leads them to this instance.
_FOR_COMMANDS = ("backend", "mcp_port", "console_port", "flower_port")
# And so that `transcribe` and `doctor`, in any terminal, use the engine that the worker does.
_ENGINE = {
    *("transcription", "transcription_url", "transcription_model"),
    *("model", "language", "device", "threads", "short_window"),
}
_POSTGRES_WAIT_SECONDS = 120  # after a power cut it first replays its log
_POSTGRES_IN_COMPOSE = "postgres"  # setup comes in by a socket that only it mounts; the others, by this name

# None of these needs a restart. shared_buffers keeps its 128 MB: the system's cache holds the rest, and gives it back.
POSTGRES_SETTINGS: Mapping[str, str] = {
    # Errors quote rows and statements, and so does the report of a crash, which ranks between them and `fatal`.
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_line_prefix": "%t postgres ",
    "effective_cache_size": "1GB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    "random_page_cost": "1.1",
    "checkpoint_timeout": "15min",
    "jit": "off",
}


def main() -> None:
    start_logging("setup")
    with refusing_system_errors():
        set_up(load_settings())


def set_up(settings: Settings) -> None:
    secrets = {name: getattr(settings, name) or generated_secret(settings, name) for name in _GENERATED_UNLESS_SET}
    secrets |= {name: settings.token_in_force(name, secrets[name]) for name in get_args(MainToken)}
    _check_tokens(secrets["agent_token"], secrets["owner_token"])
    passwords = {service: generated_secret(settings, f"{service}_password") for service in schema.SEARCH_PATHS}
    try:
        _prepare_database(settings, passwords, secrets["agent_token"])
    except psycopg.OperationalError as error:
        reason = str(error).splitlines()[0]
        raise Refusal(f"Postgres did not answer ({reason}). Its own lines, above, say why.") from None

    for service in get_args(Service):
        values = secrets | {"redis_url": settings.redis_url}
        if service in passwords:
            values["database_url"] = _database_url(settings, service, passwords[service])
        values = {name: value for name, value in values.items() if service in HOLDERS[name]}
        if service in ("console", "worker"):
            values |= {name: str(getattr(settings, name)) for name in _FOR_COMMANDS}
        if service == "worker":
            values |= _engine_settings(settings)
            values |= {"oauth": "true", "mcp_url": settings.mcp_url} if settings.oauth else {}  # for `doctor`
        write_secrets(settings, service, values)


def _engine_settings(settings: Settings) -> dict[str, str]:
    values = {name: str(getattr(settings, name)) for name in _ENGINE & settings.model_fields_set}
    if settings.model and Path(settings.model).is_dir():
        values["model"] = str(Path(settings.model).absolute())
    return values


@retry(
    retry=retry_if_exception_type(psycopg.OperationalError),
    wait=wait_exponential(0.05, max=1),
    stop=stop_after_delay(_POSTGRES_WAIT_SECONDS),
    reraise=True,
)
def _prepare_database(settings: Settings, passwords: Mapping[str, str], agent_token: str) -> None:
    with connect(settings.database_url) as admin:
        tune(admin)
        schema.create_roles(admin, passwords)
        if not scalar(admin, "SELECT 1 FROM pg_database WHERE datname = %s", [settings.database_name]):
            check_new_archive_is_wanted(settings)
            admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(settings.database_name)))
    with connect(make_conninfo(settings.database_url, dbname=settings.database_name)) as admin:
        if copy := save_before_upgrade(admin, settings):
            logging.getLogger(__name__).info("Saved a copy of the database before upgrading it: %s", copy)
        schema.migrate(admin)
        set_main_token(admin, agent_token)
        pin_preferences(admin, settings)


def tune(admin: Connection) -> None:
    in_force = dict(admin.execute("SELECT name, current_setting(name) FROM pg_settings").fetchall())
    for name, value in POSTGRES_SETTINGS.items() - in_force.items():
        admin.execute(sql.SQL("ALTER SYSTEM SET {} = {}").format(sql.Identifier(name), value))
    admin.execute("SELECT pg_reload_conf()")


def _check_tokens(agent_token: str, owner_token: str) -> None:
    if agent_token == owner_token:
        raise Refusal(
            "RECADO_AGENT_TOKEN and RECADO_OWNER_TOKEN are the same, so the agent could approve its own messages. "
            "Change one of them."
        )
    for name, token in (("RECADO_AGENT_TOKEN", agent_token), ("RECADO_OWNER_TOKEN", owner_token)):
        if not all("!" <= character <= "~" for character in token):
            raise Refusal(f"{name} travels in an HTTP header, so it cannot hold spaces or accents. Change it.")


def _database_url(settings: Settings, service: Service, password: str) -> str:
    host = _POSTGRES_IN_COMPOSE if settings.in_container else None
    role = schema.role_of(service)
    return make_conninfo(settings.database_url, host=host, dbname=settings.database_name, user=role, password=password)
