"""Real Postgres and Valkey, started as `recado up` starts them."""

import itertools
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from recado_core import archive
from recado_core.db import schema
from recado_core.db.connection import connect, scalar
from recado_core.people import tokens
from recado_launcher.embedded_servers import Postgres, redis_command
from tests.support.waiting import wait_for

PASSWORD = "for-tests"
AGENT_TOKEN = "agent-token-for-tests"


class Database:
    """One migrated database. `admin` is a superuser's connection."""

    def __init__(self, postgres, name):
        self._postgres, self.name = postgres, name
        self._connections = []
        self.admin = self.connect()

    def url(self, service=None):
        return self._postgres.url(schema.role_of(service) if service else "postgres", PASSWORD, self.name)

    def connect(self, service=None):
        self._connections.append(connect(self.url(service)))
        return self._connections[-1]

    def store(self, *events):
        """As ingest would, under its role."""
        if not hasattr(self, "_ingest"):
            self._ingest = self.connect("ingest")
        with archive.writing(self._ingest):
            return archive.store(self._ingest, events)

    def rows(self, query, params=None):
        return self.admin.execute(query, params).fetchall()

    def value(self, query, params=None):
        return scalar(self.admin, query, params)

    def close(self):
        for connection in self._connections:
            connection.close()


class Cluster:
    def __init__(self, postgres):
        self.postgres = postgres
        self._numbers = itertools.count()
        self._admin = wait_for(self._try_connecting, "Postgres")
        schema.create_roles(self._admin, dict.fromkeys(schema.SEARCH_PATHS, PASSWORD))
        self._admin.execute("CREATE DATABASE migrated")
        with connect(postgres.url("postgres", PASSWORD, "migrated")) as template:
            schema.migrate(template)
            tokens.set_main_token(template, AGENT_TOKEN)

    def _try_connecting(self):
        with suppress(psycopg.OperationalError):
            return connect(self.postgres.url("postgres", PASSWORD, "postgres"))

    @contextmanager
    def database(self):
        name = f"test{next(self._numbers)}"
        self._admin.execute(f"CREATE DATABASE {name} TEMPLATE migrated STRATEGY FILE_COPY")
        self._admin.execute(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")  # a clone does not inherit this
        database = Database(self.postgres, name)
        try:
            yield database
        finally:
            database.close()
            self._admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="recado-test-") as name:
        folder = Path(name)
        folder.chmod(0o711)
        postgres = Postgres.prepare(folder / "data", folder, PASSWORD)
        command = postgres.command + ([] if durable else ["--fsync=off"])
        with subprocess.Popen(command, **postgres.process_options()) as process:
            try:
                yield Cluster(postgres)
            finally:
                process.send_signal(signal.SIGQUIT)


@contextmanager
def running_redis():
    """Yields its URL."""
    with tempfile.TemporaryDirectory(prefix="recado-test-") as folder:
        socket = Path(folder, "redis")
        with subprocess.Popen(redis_command(socket), stdout=subprocess.DEVNULL) as process:
            try:
                wait_for(socket.exists, "Valkey")
                redis.Redis.from_url(f"unix://{socket}").ping()
                yield f"unix://{socket}"
            finally:
                process.kill()
