"""The assistant's allow-list. Each sender is a token that writes to their chat alone, so the views and the guard
enforce the list, and revoking that token takes them off it.
"""

import hmac
import secrets
from typing import Any

from recado_core.db.connection import Connection
from recado_core.people.tokens import digest_of

_PREFIX = "assistant:"  # the owner's own tokens cannot have a colon in their name
_OURS = f"name LIKE '{_PREFIX}%%' AND revoked_at IS NULL"


def secret_of(name: str, assistant_token: str) -> str:
    """Derived, so that it can be handed out again without being stored."""
    return hmac.new(assistant_token.encode(), name.encode(), "sha256").hexdigest()


def senders(connection: Connection) -> list[Any]:
    """`jid` is the address that their chat goes by now."""
    query = f"""
        SELECT token.*, coalesce(main_jid, writes[1]) AS jid,
            EXISTS (SELECT FROM automatic_reply WHERE token_id = token.id) AS automatic,
            hidden OR EXISTS (SELECT FROM blocked_address WHERE chat_id = known_address.chat_id) AS is_closed
        FROM (SELECT * FROM token WHERE {_OURS} AND writes <> '{{}}') token
        LEFT JOIN known_address ON known_address.jid = writes[1] ORDER BY token.id"""
    return connection.execute(query, []).fetchall()


def allow(connection: Connection, jid: str, *, reads_all: bool, automatic: bool, assistant_token: str) -> None:
    """Allowing someone again gives them a new token, so their pause ends and their open drafts become void."""
    with connection.transaction():
        disallow(connection, jid)
        token = _create(connection, None if reads_all else [jid], [jid], assistant_token)
        if automatic:
            connection.execute("INSERT INTO automatic_reply (token_id, jid) VALUES (%s, %s)", [token.id, jid])


def disallow(connection: Connection, jid: str) -> bool:
    with connection.transaction():
        connection.execute("SELECT FROM assistant FOR UPDATE")
        theirs = [sender.id for sender in senders(connection) if jid in (sender.jid, *sender.writes)]
        connection.execute("UPDATE token SET revoked_at = now() WHERE id = ANY (%s)", [theirs])
        connection.execute("DELETE FROM automatic_reply WHERE token_id = ANY (%s)", [theirs])
    return bool(theirs)


def follow_registered_numbers(connection: Connection) -> None:
    """Someone listed before they ever wrote may turn out to be registered without Brazil's ninth digit, or with it."""
    statement = f"""
        WITH moved AS (
            UPDATE token SET writes = ARRAY[jid], reads = CASE WHEN reads IS NOT NULL THEN ARRAY[jid] END FROM address
            WHERE {_OURS} AND key = match_key(writes[1]) AND NOT EXISTS (SELECT FROM address WHERE jid = writes[1])
            RETURNING token.id, jid
        ) UPDATE automatic_reply SET jid = moved.jid FROM moved WHERE token_id = moved.id"""
    connection.execute(statement, [])


def refresh(connection: Connection, allowed: list[Any], assistant_token: str) -> str:
    """Bring the tokens in line with the list and the assistant's own token. Returns the watching token's secret."""
    jids = [sender.jid for sender in allowed]
    watcher = connection.execute(f"SELECT * FROM token WHERE {_OURS} AND writes = '{{}}'", []).fetchone()
    if not jids:
        if watcher:
            connection.execute("UPDATE token SET revoked_at = now() WHERE id = %s", [watcher.id])
        return ""
    watcher = watcher or _create(connection, jids, [], assistant_token)
    if watcher.reads != jids:
        connection.execute("UPDATE token SET reads = %s WHERE id = %s", [jids, watcher.id])
    for token in (watcher, *allowed):
        if token.digest != (digest := digest_of(secret_of(token.name, assistant_token))):
            connection.execute("UPDATE token SET digest = %s WHERE id = %s", [digest, token.id])
    return secret_of(watcher.name, assistant_token)


def _create(connection: Connection, reads: list[str] | None, writes: list[str], assistant_token: str) -> Any:
    name = _PREFIX + secrets.token_hex(4)  # the audit log keeps it, so it says nothing of the person
    return connection.execute(
        "INSERT INTO token (name, digest, reads, writes) VALUES (%s, %s, %s, %s) RETURNING *",
        [name, digest_of(secret_of(name, assistant_token)), reads, writes],
    ).fetchone()
