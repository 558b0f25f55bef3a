"""Previews: making one, finding one, and where it stands."""

import secrets
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from recado_core.api.guard import Draft, PreviewState
from recado_core.i18n import _
from recado_guard import people
from recado_guard.context import RequestContext, Subject
from recado_guard.gateway import Gateway
from recado_guard.outgoing import check_text, find_quoted
from recado_guard.recipients import find_address, find_recipient
from recado_guard.throttles import HOUR
from recado_guard.violations import RuleViolation

LIFETIME = timedelta(minutes=10)
MAX_PREVIEWS_PER_HOUR = 600  # for each token
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that reads as another
_CODE_LENGTH = 4

SELECT = """
    SELECT preview.*, audit.event AS outcome, audit.at AS attempted_at, audit.error_code, audit.wa_id
    FROM preview LEFT JOIN audit ON audit.uid = attempt
"""
# Old history that arrives late is no news, and neither is what the guard itself sent.
_HAS_NEWS = """
    SELECT EXISTS (
        SELECT FROM agent.message
        WHERE change > %(last_change)s AND kind <> 'notice'
            AND chat_id = ANY (ARRAY(SELECT chat_id FROM known_address WHERE jid = ANY (%(jids)s)))
            AND (
                edited_at >= date_trunc('second', %(prepared_at)s)
                OR id > %(last_message)s AND (origin = 'live' OR at >= date_trunc('second', %(prepared_at)s))
            )
            AND NOT (from_me AND edited_at IS NULL AND EXISTS (
                SELECT FROM audit WHERE is_attempt AND audit.at > %(prepared_at)s - interval '1 hour'
                    AND (audit.wa_id = message.wa_id OR (event = 'sending' AND audit.text = message.text))
            ))
    )
"""


def prepare(visit: RequestContext, gateway: Gateway, draft: Draft) -> Any:
    # Taken first, so that whatever arrives while WhatsApp is being asked counts as news.
    now, (seen,) = visit.clock.now(), visit.rows("SELECT * FROM newest_numbers")
    jid = find_address(visit, draft.chat)
    check_text(draft.text)
    visit.subject.text = draft.text
    _check_rate(visit)
    aliases = find_recipient(visit, gateway, gateway.head(), jid)
    if draft.reply_to:
        find_quoted(visit, aliases, draft.reply_to)
    values = {
        "name": visit.token.name,
        "digest": visit.digest,
        "asked": _storable(draft.chat),
        "aliases": aliases,
        "jid": aliases[0],
        "text": draft.text,
        "reply_to": draft.reply_to or None,
    }
    code = None
    while not code:
        code = visit.value(
            """INSERT INTO preview (
                   code, token_name, token_digest, asked, jid, aliases, text, reply_to, prepared_at, last_message,
                   last_change
               ) VALUES (
                   %(code)s, %(name)s, %(digest)s, %(asked)s, %(jid)s, %(aliases)s, %(text)s, %(reply_to)s, %(now)s,
                   %(message)s, %(change)s
               ) ON CONFLICT DO NOTHING RETURNING code""",
            code="".join(secrets.choice(_CODE_LETTERS) for _place in range(_CODE_LENGTH)),
            now=now,
            **values | seen._asdict(),
        )
    return find(visit, code)


def find(visit: RequestContext, code: str, *, for_owner: bool = False) -> Any:
    """An agent finds only its own token's. For the owner, the visit acts as the preview's token from here on."""
    rows = visit.rows(f"{SELECT} WHERE preview.code = %(code)s", code=_storable(code[:64]).strip().upper())
    if not rows or not (for_owner or rows[0].token_digest == visit.digest):
        sentence = _("There is no preview with that code. Check the code, or prepare the message again.")
        raise RuleViolation("no_such_code", sentence, HTTPStatus.NOT_FOUND)
    preview = rows[0]
    if for_owner:
        visit.act_as(preview.token_digest)
    visit.subject = Subject(preview.token_name, preview.code, preview.jid, preview.aliases, preview.text)
    return preview


def check_repeated(preview: Any, chat: str, text: str) -> None:
    if (preview.asked, preview.text) != (_storable(chat), text):
        sentence = _(
            "Nothing was sent: the chat or the text differs from the preview's. Repeat both exactly as they were "
            "prepared, or prepare a new message."
        )
        raise RuleViolation("mismatch", sentence, HTTPStatus.CONFLICT)


def state_of(visit: RequestContext, preview: Any) -> PreviewState:
    """Only what has been decided is stored. The rest follows from the clock and the archive."""
    state: PreviewState = preview.state
    if preview.state == "used":
        return preview.outcome or "unknown"
    if preview.state in ("declined", "void"):
        return state
    if not people.may_write(visit, preview.aliases):
        return "void"
    if preview.state == "overtaken" or has_news(visit, preview):
        return "overtaken"
    now = visit.clock.now()
    if now >= preview.prepared_at + LIFETIME:
        return "expired"
    return "waiting" if preview.waiting_since and preview.waiting_since <= now else "prepared"


def has_news(visit: RequestContext, preview: Any) -> bool:
    return bool(visit.value(_HAS_NEWS, **preview._asdict(), jids=people.every_address(visit, preview.aliases)))


def renew(visit: RequestContext, preview: Any) -> None:
    """From then on only the owner can send it: what the agent or its client confirmed was of an older chat."""
    people.check_contactable(visit, preview.aliases)
    visit.run(
        """UPDATE preview SET
               state = 'open', prepared_at = %(now)s, waiting_since = %(now)s, owner_only = true, is_asking = false,
               last_message = message, last_change = change
           FROM newest_numbers WHERE code = %(code)s AND state IN ('open', 'overtaken')""",
        now=visit.clock.now(),
        code=preview.code,
    )


def _check_rate(visit: RequestContext) -> None:
    made = visit.value(
        "SELECT count(*) FROM preview WHERE token_digest = %(digest)s AND prepared_at > %(since)s",
        digest=visit.digest,
        since=visit.clock.now() - HOUR,
    )
    if made >= MAX_PREVIEWS_PER_HOUR:
        sentence = _("This token has made {count} previews in an hour, which is the limit. Try again in an hour.")
        raise RuleViolation(
            "too_many_requests", sentence.format(count=MAX_PREVIEWS_PER_HOUR), HTTPStatus.TOO_MANY_REQUESTS
        )


def _storable(typed: str) -> str:
    return typed.replace("\0", "").encode(errors="replace").decode()
