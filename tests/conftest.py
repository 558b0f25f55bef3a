import os

import pytest
import redis
from hypothesis import HealthCheck, settings

from tests.support.servers import running_postgres, running_redis

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# As the speech engine sets them. A test may import its libraries first, and other rounding gives other transcripts.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
for name in [name for name in os.environ if name.startswith("RECADO_")]:
    del os.environ[name]  # a developer's own instance must stay out of reach


@pytest.fixture(scope="session")
def cluster():
    with running_postgres() as cluster:
        yield cluster


@pytest.fixture
def db(cluster):
    with cluster.database() as database:
        yield database


@pytest.fixture(scope="session")
def redis_server():
    with running_redis() as url:
        yield url


@pytest.fixture
def redis_url(redis_server):
    """Of an empty server."""
    with redis.Redis.from_url(redis_server) as client:
        client.flushall()
    return redis_server


@pytest.fixture
def archive_services(db):
    from tests.support.archive_fixture import running_archive_services  # it loads the console and the worker

    with running_archive_services(db) as services:
        yield services
