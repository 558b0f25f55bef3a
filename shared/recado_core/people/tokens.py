"""Agents' bearer tokens. Only their digests are stored, and the agent's views show nothing without a valid one."""

import hashlib
import secrets

from recado_core.db.connection import Connection

MAIN_TOKEN = "agent"  # the name of the token that `RECADO_AGENT_TOKEN` sets
ASSISTANT_PREFIX = "assistant:"  # of the assistant's tokens; the owner's own cannot have a colon in their name
ACCESS_TOKEN_PREFIX = "oauth_"


def new_secret() -> str:
    return secrets.token_hex(24)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def set_main_token(connection: Connection, secret: str) -> None:
    connection.execute(
        """INSERT INTO token (name, digest) VALUES (%s, %s)
           ON CONFLICT (name) WHERE revoked_at IS NULL DO UPDATE SET digest = excluded.digest""",
        [MAIN_TOKEN, digest_of(secret)],
    )


def act_as(connection: Connection, digest: str) -> None:
    """From now on the agent's views show this connection what that token may see."""
    connection.execute("SELECT set_config('recado.token', %s, false)", [digest])
