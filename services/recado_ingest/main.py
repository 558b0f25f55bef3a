"""The ingest service."""

import logging
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import psycopg
import redis
from pydantic import ValidationError
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_fixed

from recado_core.api.heartbeat import HEARTBEAT_SECONDS, HEARTBEATS, Heartbeat
from recado_core.api.stream import LANES, account_key, batches_key
from recado_core.config.settings import Settings, load_settings
from recado_core.db.connection import Connection, DatabaseDamaged, connect
from recado_core.logs import start_logging
from recado_ingest.batches import prune_positions, take_batches
from recado_ingest.dispatch import start_dispatcher
from recado_ingest.heartbeats import note_alive, take_heartbeat
from recado_ingest.repair import IndexRepair

_ENTRIES_PER_READ = 8
_REDIS_SILENCE_SECONDS = 30

log = logging.getLogger(__name__)


def main() -> None:
    start_logging("ingest")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # an open batch rolls back, and is sent again
    settings = load_settings("ingest")
    start_dispatcher(settings)
    ingest(settings)


def _log_waiting(state: RetryCallState) -> None:
    if state.attempt_number % 60 == 1:
        log.warning("Waiting for Postgres and Redis.")


@retry(
    retry=retry_if_exception_type((psycopg.OperationalError, redis.RedisError)),
    wait=wait_fixed(1),
    before_sleep=_log_waiting,
)
def ingest(settings: Settings) -> None:
    with (
        connect(settings.database_url) as connection,
        redis.Redis.from_url(settings.redis_url, socket_timeout=_REDIS_SILENCE_SECONDS, protocol=2) as streams,
    ):
        repair, next_heartbeat = IndexRepair(connection), 0.0
        with suppress(DatabaseDamaged):
            prune_positions(connection)
        while True:
            repair.run_if_needed()
            try:
                take_what_is_waiting(connection, streams)
                if time.monotonic() > next_heartbeat:
                    if account := note_alive(connection):
                        streams.set(account_key(settings.database_name), account, ex=_REDIS_SILENCE_SECONDS)
                    connection.execute("SELECT flush_gin_pending_list(), refresh_early_statistics()")
                    next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS / 2
            except DatabaseDamaged:  # it has reported itself, and the batch stays in Redis
                time.sleep(1)


def take_what_is_waiting(connection: Connection, streams: redis.Redis, wait_ms: int = 2500) -> bool:
    """Store one batch of each lane, so that a live message waits for one batch of history at most."""
    keys: dict[Any, Any] = dict.fromkeys([*map(batches_key, LANES), HEARTBEATS], 0)
    answer: Any = streams.xread(keys, count=_ENTRIES_PER_READ, block=wait_ms)
    waiting = {key.decode(): entries for key, entries in answer}
    for lane in LANES:
        if entries := waiting.get(batches_key(lane)):
            take_batches(connection, streams, lane, entries)
    for entry_id, fields in waiting.get(HEARTBEATS, ()):
        try:
            take_heartbeat(connection, Heartbeat.model_validate_json(fields.get(b"json", b"")))
        except ValidationError:
            log.warning("Dropped a heartbeat that could not be read.")
        streams.xdel(HEARTBEATS, entry_id)
    return bool(waiting)
