"""Routes that hide chats from every agent. The agent's views do the enforcing."""

from fastapi import APIRouter

from recado_console.http.dependencies import Database, Prefs
from recado_core import archive
from recado_core.api.console import ActionResult, ChatRequest, HiddenChat
from recado_core.archive.people import find_or_add
from recado_core.db.connection import Connection
from recado_core.i18n import _
from recado_core.people.lookup import find_chat, resolve_jid
from recado_core.people.names import CHAT_COLUMNS, ChatRef

router = APIRouter()

# Variants of a number may be one person's, so they are hidden and shown together.
_SET_HIDDEN = """
    UPDATE chat SET hidden = %(hidden)s WHERE id IN (
        SELECT variant.chat_id FROM address JOIN address variant USING (key) WHERE address.chat_id = %(chat)s
    )
"""


@router.get("/hidden")
def hidden_chats(connection: Database) -> list[HiddenChat]:
    rows = connection.execute(
        f"""SELECT * FROM (
                SELECT DISTINCT ON (match_key(jid)) {CHAT_COLUMNS}, message_count, was_locked, name_key
                FROM chat WHERE hidden ORDER BY match_key(jid), message_count DESC
            ) hidden ORDER BY name_key, jid"""
    )
    return [
        HiddenChat(party=party, title=party.title, messages=row.message_count, was_locked=row.was_locked)
        for row in rows
        for party in [ChatRef.of(row)]
    ]


@router.post("/hide")
def hide(request: ChatRequest, connection: Database, preferences: Prefs) -> ActionResult:
    jid = resolve_jid(connection, request.chat, preferences.region)
    with archive.writing(connection):
        find_or_add(connection, [jid])
        party = _set_hidden(connection, jid, True)
    sentence = _("{chat} is hidden. No agent can see, search or write to it.")
    return ActionResult(sentence=sentence.format(chat=party.title))


@router.post("/unhide")
def unhide(request: ChatRequest, connection: Database, preferences: Prefs) -> ActionResult:
    jid = find_chat(connection, request.chat, preferences.region).jid
    with archive.writing(connection):
        party = _set_hidden(connection, jid, False)
    return ActionResult(sentence=_("{chat} is visible to agents.").format(chat=party.title))


def _set_hidden(connection: Connection, jid: str, hidden: bool) -> ChatRef:
    """Hide or show a chat. It is looked up under the archive's lock, since a merge may have replaced it."""
    party = find_chat(connection, jid, "")
    connection.execute(_SET_HIDDEN, {"hidden": hidden, "chat": party.id})
    return party
