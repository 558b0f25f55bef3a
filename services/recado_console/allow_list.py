"""The assistant's allow-list. Each sender is a token that writes to their chat alone, so the views and the guard
enforce the list, and revoking that token takes them off it.
"""

import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import class_row

from recado_core.api.assistant import SentReply
from recado_core.db.connection import Connection
from recado_core.people.tokens import ASSISTANT_PREFIX, digest_of

_OURS = f"name LIKE '{ASSISTANT_PREFIX}%%' AND revoked_at IS NULL"
_COLUMNS = "token.id, token.name, digest, reads, writes"


@dataclass(frozen=True)
class AssistantToken:
    id: int
    name: str
    digest: str
    reads: list[str] | None
    writes: list[str]


@dataclass(frozen=True)
class SenderToken(AssistantToken):
    jid: str  # the address that their chat goes by now
    created_at: datetime
    resumed_at: datetime
    automatic: bool
    is_closed: bool
    answered_through: int


def secret_of(name: str, assistant_token: str) -> str:
    """Derive a token's secret, so that it can be handed out again without being stored."""
    return hmac.new(assistant_token.encode(), name.encode(), "sha256").hexdigest()


def senders(connection: Connection) -> list[SenderToken]:
    query = f"""
        SELECT {_COLUMNS}, coalesce(main_jid, writes[1]) AS jid, created_at,
            coalesce(resumed_at, created_at) AS resumed_at,
            EXISTS (SELECT FROM automatic_reply WHERE token_id = token.id) AS automatic,
            coalesce(hidden, false) OR EXISTS (SELECT FROM blocked_address WHERE chat_id = known.chat_id) AS is_closed,
            coalesce(submitted.last_message, 0) AS answered_through
        FROM (SELECT * FROM token WHERE {_OURS} AND writes <> '{{}}') token
        LEFT JOIN known_address known ON known.jid = writes[1]
        LEFT JOIN (
            SELECT token_name, max(last_message) AS last_message FROM preview
            WHERE (waiting_since IS NOT NULL OR state = 'used') AND state <> 'void' GROUP BY token_name
        ) submitted ON token_name = token.name
        ORDER BY token.id"""
    return connection.cursor(row_factory=class_row(SenderToken)).execute(query, []).fetchall()


def sent_replies(connection: Connection) -> dict[str, list[SentReply]]:
    """Return what went out, or may have, in the last day, by token name. With no id yet, its text finds its message."""
    query = f"""
        SELECT token_name, audit.at, (
            SELECT min(id) FROM message
            WHERE chat_id = ANY (ARRAY(SELECT chat_id FROM address WHERE jid = ANY (aliases))) AND from_me
                AND CASE WHEN audit.wa_id IS NULL
                    THEN message.text = audit.text AND message.at > audit.at - interval '1 minute'
                    ELSE message.wa_id = audit.wa_id END
                AND message.at > audit.at - interval '1 day'
        ) FROM audit
        WHERE is_attempt AND event <> 'failed' AND token_name LIKE '{ASSISTANT_PREFIX}%%'
            AND audit.at > now() - interval '1 day'"""
    sent: dict[str, list[SentReply]] = {}
    for name, at, number in connection.execute(query, []):
        sent.setdefault(name, []).append(SentReply(at=at, number=number))
    return sent


def allow(connection: Connection, jid: str, *, reads_all: bool, automatic: bool, assistant_token: str) -> None:
    """Add a person. One who is already listed keeps their token and their draft, and their pause ends."""
    with connection.transaction():
        tokens = _tokens_of(connection, jid)
        _revoke(connection, tokens[1:])  # two entries that turned out to be one person
        token_id = tokens[0] if tokens else _create(connection, [jid], [jid], assistant_token).id
        connection.execute(
            "UPDATE token SET reads = %s, writes = %s, resumed_at = now() WHERE id = %s",
            [None if reads_all else [jid], [jid], token_id],
        )
        connection.execute("DELETE FROM automatic_reply WHERE token_id = %s", [token_id])
        if automatic:
            connection.execute("INSERT INTO automatic_reply (token_id, jid) VALUES (%s, %s)", [token_id, jid])


def disallow(connection: Connection, jid: str) -> bool:
    with connection.transaction():
        tokens = _tokens_of(connection, jid)
        _revoke(connection, tokens)
    return bool(tokens)


def follow_registered_numbers(connection: Connection) -> None:
    """Move the token of someone listed before they ever wrote to the variant of their number that WhatsApp uses."""
    statement = f"""
        WITH moved AS (
            UPDATE token SET writes = ARRAY[jid], reads = CASE WHEN reads IS NOT NULL THEN ARRAY[jid] END FROM address
            WHERE {_OURS} AND key = match_key(writes[1]) AND NOT EXISTS (SELECT FROM address WHERE jid = writes[1])
            RETURNING token.id, jid
        ) UPDATE automatic_reply SET jid = moved.jid FROM moved WHERE token_id = moved.id"""
    connection.execute(statement, [])


def refresh(connection: Connection, allowed: list[SenderToken], assistant_token: str) -> str:
    """Bring the tokens in line with the list and the assistant's own token. Returns the watching token's secret."""
    jids = [sender.jid for sender in allowed]
    # Someone added under a fast clock would otherwise not be answered until that time came.
    connection.execute(
        f"""UPDATE token SET created_at = least(created_at, now()), resumed_at = now()
            WHERE {_OURS} AND greatest(created_at, resumed_at) > now() + interval '1 minute'""",
        [],
    )
    query = f"SELECT {_COLUMNS} FROM token WHERE {_OURS} AND writes = '{{}}'"
    watcher = connection.cursor(row_factory=class_row(AssistantToken)).execute(query, []).fetchone()
    if not jids:
        if watcher:
            _revoke(connection, [watcher.id])
        return ""
    watcher = watcher or _create(connection, jids, [], assistant_token)
    if watcher.reads != jids:
        connection.execute("UPDATE token SET reads = %s WHERE id = %s", [jids, watcher.id])
    for token in (watcher, *allowed):
        if token.digest != (digest := digest_of(secret_of(token.name, assistant_token))):
            connection.execute("UPDATE token SET digest = %s WHERE id = %s", [digest, token.id])
    return secret_of(watcher.name, assistant_token)


def _tokens_of(connection: Connection, jid: str) -> list[int]:
    """Lock the list, and return the ids of this person's tokens."""
    connection.execute("SELECT FROM assistant FOR UPDATE")
    return [sender.id for sender in senders(connection) if jid in (sender.jid, *sender.writes)]


def _revoke(connection: Connection, ids: list[int]) -> None:
    connection.execute("UPDATE token SET revoked_at = now() WHERE id = ANY (%s)", [ids])
    connection.execute("DELETE FROM automatic_reply WHERE token_id = ANY (%s)", [ids])


def _create(connection: Connection, reads: list[str], writes: list[str], assistant_token: str) -> AssistantToken:
    name = ASSISTANT_PREFIX + secrets.token_hex(4)  # the audit log keeps it, so it says nothing of the person
    (token,) = connection.cursor(row_factory=class_row(AssistantToken)).execute(
        f"INSERT INTO token (name, digest, reads, writes) VALUES (%s, %s, %s, %s) RETURNING {_COLUMNS}",
        [name, digest_of(secret_of(name, assistant_token)), reads, writes],
    )
    return token
