"""Delivering messages to the owner's webhooks: what each one's token may read, signed, in order and at least once."""

import base64
import hmac
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import httpx2
import psycopg
from psycopg.rows import class_row
from pydantic_core import to_json

from recado_core.db.connection import Connection, scalar
from recado_core.i18n import use_locale
from recado_core.render.lines import load_lines
from recado_mcp.request_state import Archive

POLL_SECONDS = 2  # for webhooks that were added or removed
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 60
_ANSWER_SECONDS = 15
_NO_ANSWER = 0
_COLUMNS = "id, url, secret, digest, created_at, last_change, last_number"
# Older history is no news, nor is what a restore brought, and years of either would hold up what is.
_NEXT_CHANGE = """
    SELECT id, change FROM message
    WHERE change > %(after)s::bigint AND change <= %(head)s::bigint
        AND (at >= %(since)s OR (origin = 'live' AND NOT %(restored)s::int8multirange @> change)) IS TRUE
    ORDER BY change LIMIT 1
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Webhook:
    id: int
    url: str
    secret: bytes
    digest: str  # of its token
    created_at: datetime
    last_change: int
    last_number: int


@contextmanager
def delivering_webhooks(archive: Archive) -> Iterator[None]:
    """Keep a thread for each webhook, so that one that is slow or down delays no other."""
    threads: dict[int, threading.Thread] = {}

    def supervise() -> None:
        while not archive.changes.closed.wait(POLL_SECONDS):
            with suppress(psycopg.OperationalError), archive.pool.connection() as connection:
                for (webhook_id,) in connection.execute("SELECT id FROM active_webhook"):
                    if not (webhook_id in threads and threads[webhook_id].is_alive()):
                        threads[webhook_id] = threading.Thread(target=_serve, args=[archive, webhook_id], daemon=True)
                        threads[webhook_id].start()

    threading.Thread(target=supervise, name="webhooks", daemon=True).start()
    try:
        yield
    finally:
        archive.changes.close()


def signed_headers(secret: bytes, message_id: str, body: bytes) -> dict[str, str]:
    """The headers of the Standard Webhooks specification."""
    timestamp = str(int(time.time()))
    signature = hmac.digest(secret, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def _serve(archive: Archive, webhook_id: int) -> None:
    """Deliver until the webhook or its token is gone. After an error, the supervisor starts it again."""
    pause: float = FIRST_RETRY_SECONDS
    try:
        # A proxy meant for the internet cannot reach a home network, and must not see the messages.
        with httpx2.Client(timeout=_ANSWER_SECONDS, mounts={"http://": None}) as http:
            while not archive.changes.closed.is_set() and (webhook := _load(archive, webhook_id)):
                if _deliver_next(archive, http, webhook):
                    pause = FIRST_RETRY_SECONDS
                else:
                    archive.changes.closed.wait(pause)
                    pause = min(pause * 2, LONGEST_RETRY_SECONDS)
    except Exception as error:
        log.warning(
            "Webhook %d is starting again", webhook_id, exc_info=not isinstance(error, psycopg.OperationalError)
        )


def _load(archive: Archive, webhook_id: int) -> Webhook | None:
    with archive.pool.connection() as connection, connection.cursor(row_factory=class_row(Webhook)) as cursor:
        return cursor.execute(f"SELECT {_COLUMNS} FROM active_webhook WHERE id = %s", [webhook_id]).fetchone()


def _deliver_next(archive: Archive, http: httpx2.Client, webhook: Webhook) -> bool:
    """Post the next change, or wait a while for one. Return false if the address did not take it.

    The message is read anew for each attempt, so what was hidden or deleted meanwhile does not go out.
    """
    seen = archive.changes.count
    if (state := archive.request_state(webhook.digest)) is None:
        return True
    with archive.seen_by(webhook.digest) as connection, use_locale(state.preferences.locale):
        head: Any = connection.execute("SELECT * FROM archive_head").fetchone()
        # Read after the head, so that it covers every restore that the head does.
        restored = scalar(connection, "SELECT restored_changes FROM public.active_webhook WHERE id = %s", [webhook.id])
        values = {"after": webhook.last_change, "head": head.change, "since": webhook.created_at}
        row = connection.execute(_NEXT_CHANGE, values | {"restored": restored}).fetchone()
        lines = load_lines(connection, [row.id]) if row else []
        # A token that was replaced just now sees nothing, which must not pass for nothing to deliver.
        if row is None and head.change > webhook.last_change and connection.execute("SELECT FROM token").rowcount:
            _update(connection, webhook, "last_change = %s, last_number = %s", head.change, head.number)
    if row is None:
        archive.changes.wait(seen, POLL_SECONDS)
    if row is None or not lines:
        return True
    kind = "message.new" if row.id > webhook.last_number else "message.updated"
    body = to_json({"type": kind, "timestamp": datetime.now(UTC), "data": lines[0]})
    status = _post(http, webhook.url, body, signed_headers(webhook.secret, f"msg_{webhook.id}_{row.change}", body))
    with archive.pool.connection() as connection:
        if not httpx2.codes.is_success(status):
            _update(connection, webhook, "failure = %s, failing_since = coalesce(failing_since, now())", status)
            return False
        # Only at the head is every message up to its number known to have gone out.
        number = head.number if row.change == head.change else webhook.last_number
        delivered = "last_change = %s, last_number = %s, delivered_at = now(), failing_since = NULL, failure = NULL"
        _update(connection, webhook, delivered, row.change, number)
    return True


def _post(http: httpx2.Client, url: str, body: bytes, headers: dict[str, str]) -> int:
    """Post and return the status. The answer's body is never read."""
    try:
        with http.stream("POST", url, content=body, headers=headers) as response:
            return response.status_code
    except httpx2.HTTPError:
        return _NO_ANSWER


def _update(connection: Connection, webhook: Webhook, assignments: str, *values: int) -> None:
    connection.execute(f"UPDATE webhook SET {assignments} WHERE id = %s", [*values, webhook.id])
