"""Stores and finds previews, and works out their state."""

import secrets
from datetime import timedelta
from http import HTTPStatus

from recado_core.api.guard import PrepareRequest, PreviewState
from recado_core.i18n import _
from recado_guard import people
from recado_guard.context import AuditSubject, RequestContext
from recado_guard.gateway import GatewayClient
from recado_guard.outgoing import check_text, find_quoted
from recado_guard.recipients import find_address, find_recipient
from recado_guard.rows import StoredPreview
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


def prepare(ctx: RequestContext, gateway: GatewayClient, request: PrepareRequest) -> StoredPreview:
    # Taken first, so that whatever arrives while WhatsApp is being asked counts as news.
    now, (message, change) = ctx.clock.now(), ctx.value("SELECT ARRAY[message, change] FROM newest_numbers")
    jid = find_address(ctx, request.chat)
    check_text(request.text)
    ctx.subject.text = request.text
    _check_rate(ctx)
    aliases = find_recipient(ctx, gateway, gateway.head(), jid)
    if request.reply_to:
        find_quoted(ctx, aliases, request.reply_to)
    values = {
        "name": ctx.token_name,
        "message": message,
        "change": change,
        "digest": ctx.digest,
        "asked": _storable(request.chat),
        "aliases": aliases,
        "jid": aliases[0],
        "text": request.text,
        "reply_to": request.reply_to or None,
    }
    code = None
    while not code:
        code = ctx.value(
            """INSERT INTO preview (
                   code, token_name, token_digest, asked, jid, aliases, text, reply_to, prepared_at, last_message,
                   last_change
               ) VALUES (
                   %(code)s, %(name)s, %(digest)s, %(asked)s, %(jid)s, %(aliases)s, %(text)s, %(reply_to)s, %(now)s,
                   %(message)s, %(change)s
               ) ON CONFLICT DO NOTHING RETURNING code""",
            code="".join(secrets.choice(_CODE_LETTERS) for _place in range(_CODE_LENGTH)),
            now=now,
            **values,
        )
    return find(ctx, code)


def find(ctx: RequestContext, code: str, *, for_owner: bool = False) -> StoredPreview:
    """Return the preview. An agent finds only its token's; for the owner, `ctx` acts as that token from here on."""
    code = _storable(code[:64]).strip().upper()
    preview = ctx.row(StoredPreview, f"{SELECT} WHERE preview.code = %(code)s", code=code)
    if not preview or not (for_owner or preview.token_digest == ctx.digest):
        advice = _("Check the code, or prepare the message again.")
        raise RuleViolation(
            "no_such_code", _("There is no preview with that code."), HTTPStatus.NOT_FOUND, advice=advice
        )
    if for_owner:
        ctx.act_as(preview.token_digest)
    ctx.subject = AuditSubject(preview.token_name, preview.code, preview.jid, preview.aliases, preview.text)
    return preview


def check_repeated(preview: StoredPreview, chat: str, text: str) -> None:
    if (preview.asked, preview.text) != (_storable(chat), text):
        sentence = _(
            "Nothing was sent: the chat or the text differs from the preview's. Repeat both exactly as they were "
            "prepared, or prepare a new message."
        )
        raise RuleViolation("mismatch", sentence, HTTPStatus.CONFLICT)


def state_of(ctx: RequestContext, preview: StoredPreview) -> PreviewState:
    """Return where it stands. Only decisions are stored: the rest follows from the clock and the archive."""
    if preview.state == "used":
        return preview.outcome or "unknown"
    if preview.state == "declined" or preview.state == "void":
        return preview.state
    if not people.may_write(ctx, preview.aliases):
        return "void"
    if preview.state == "overtaken" or has_news(ctx, preview):
        return "overtaken"
    now = ctx.clock.now()
    if now >= preview.prepared_at + LIFETIME:
        return "expired"
    return "waiting" if preview.waiting_since and preview.waiting_since <= now else "prepared"


def has_news(ctx: RequestContext, preview: StoredPreview) -> bool:
    return bool(ctx.value(_HAS_NEWS, **vars(preview), jids=people.every_address(ctx, preview.aliases)))


def renew(ctx: RequestContext, preview: StoredPreview) -> None:
    """Reopen it against the chat as it is now. Only the owner can then send it: earlier consent is stale."""
    people.check_contactable(ctx, preview.aliases)
    ctx.run(
        """UPDATE preview SET
               state = 'open', prepared_at = %(now)s, waiting_since = %(now)s, owner_only = true, is_asking = false,
               last_message = message, last_change = change
           FROM newest_numbers WHERE code = %(code)s AND state IN ('open', 'overtaken')""",
        now=ctx.clock.now(),
        code=preview.code,
    )


def _check_rate(ctx: RequestContext) -> None:
    made = ctx.value(
        "SELECT count(*) FROM preview WHERE token_digest = %(digest)s AND prepared_at > %(since)s",
        digest=ctx.digest,
        since=ctx.clock.now() - HOUR,
    )
    if made >= MAX_PREVIEWS_PER_HOUR:
        sentence = _("This token has made {count} previews in an hour, which is the limit. Try again in an hour.")
        raise RuleViolation(
            "too_many_requests", sentence.format(count=MAX_PREVIEWS_PER_HOUR), HTTPStatus.TOO_MANY_REQUESTS
        )


def _storable(typed: str) -> str:
    return typed.replace("\0", "").encode(errors="replace").decode()
