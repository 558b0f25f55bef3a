"""Routes that create, list and revoke agents' tokens."""

import re
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter

from recado_console.http.dependencies import Database, Prefs
from recado_core.api.console import ActionResult, NewToken, TokenInfo, TokenRequest
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.lookup import resolve_jid, title_of
from recado_core.people.tokens import ASSISTANT_PREFIX, MAIN_TOKEN, digest_of, new_secret

MAX_CHATS = 200  # for one token
_NAME = re.compile(r"\w[\w .-]{0,39}")

router = APIRouter(prefix="/tokens")


@router.get("")
def list_tokens(connection: Database) -> list[TokenInfo]:
    rows = connection.execute("SELECT * FROM token WHERE revoked_at IS NULL ORDER BY id").fetchall()
    return [_token_info(connection, row) for row in rows]


@router.post("")
def create_token(request: TokenRequest, connection: Database, preferences: Prefs) -> NewToken:
    name = request.name.strip()
    if not _NAME.fullmatch(name):
        raise Refusal(_("A token's name has 1 to 40 letters, digits, spaces, dots or dashes."))
    if request.chats is not None and not 0 < len(request.chats) <= MAX_CHATS:
        raise Refusal(_("Name from 1 to {count} chats for this token.").format(count=MAX_CHATS))
    reads = request.chats and sorted({resolve_jid(connection, chat, preferences.region) for chat in request.chats})
    secret = new_secret()
    row = connection.execute(
        "INSERT INTO token (name, digest, reads, writes) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING *",
        [name, digest_of(secret), reads, [] if request.read_only else None],
    ).fetchone()
    if row is None:
        sentence = _("There is already a token named {name}. Choose another name, or revoke that one.")
        raise Refusal(sentence.format(name=name), HTTPStatus.CONFLICT)
    return NewToken(**vars(_token_info(connection, row)), secret=secret)


@router.delete("/{name:path}")
def revoke_token(name: str, connection: Database) -> ActionResult:
    if name == MAIN_TOKEN:
        raise Refusal(_("The main token cannot be revoked. Replace it in the console, under Tokens."))
    query = "UPDATE token SET revoked_at = now() WHERE name = %s AND revoked_at IS NULL"
    if not connection.execute(query, [name]).rowcount:
        raise Refusal(_("There is no token named {name}.").format(name=name), HTTPStatus.NOT_FOUND)
    return ActionResult(sentence=_("The token {name} is revoked. It stopped working at once.").format(name=name))


def _token_info(connection: Connection, row: Any) -> TokenInfo:
    read_only = row.writes == []
    rights = {
        (False, False): _("Reads every chat that is not hidden, and can prepare messages"),
        (False, True): _("Only reads every chat that is not hidden"),
        (True, False): _("Reads these chats alone, and can prepare messages to them"),
        (True, True): _("Only reads these chats"),
    }
    return TokenInfo(
        name=row.name,
        rights=_assistants_rights(connection, row.writes)
        if row.name.startswith(ASSISTANT_PREFIX)
        else rights[row.reads is not None, read_only],
        read_only=read_only,
        chats=row.reads and [title_of(connection, jid) for jid in row.reads],
        created_at=row.created_at,
        is_main=row.name == MAIN_TOKEN,
    )


def _assistants_rights(connection: Connection, writes: list[str]) -> str:
    if not writes:
        return _("The assistant's key for noticing new messages in the chats that it answers. It cannot write")
    sentence = _("The assistant's key for answering {chat}. Revoking it takes them off the assistant's list")
    return sentence.format(chat=title_of(connection, writes[0]))
