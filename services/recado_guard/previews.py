"""Stores and finds previews, and works out their state."""

import secrets
from collections.abc import Collection
from datetime import timedelta
from http import HTTPStatus

from recado_core.api.guard import PrepareRequest, PreviewState
from recado_core.i18n import _
from recado_core.identifiers import is_group
from recado_core.text.characters import storable
from recado_guard import news, people, schedule
from recado_guard.attachments import resolve_attachment
from recado_guard.context import AuditSubject, RequestContext
from recado_guard.gateway import GatewayClient
from recado_guard.groups import group_size
from recado_guard.outgoing import check_text, find_quoted
from recado_guard.recipients import find_address, find_recipient
from recado_guard.rows import StoredPreview
from recado_guard.throttles import CLOCK_SLACK, count_this_hour
from recado_guard.violations import RuleViolation

LIFETIME = timedelta(minutes=10)
MAX_PREVIEWS_PER_HOUR = 600  # for each token
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that reads as another
_CODE_LENGTH = 4

SELECT = """
    SELECT preview.*, audit.event AS outcome, audit.at AS attempted_at, audit.error_code, audit.wa_id
    FROM preview LEFT JOIN audit ON audit.uid = attempt
"""


def prepare(ctx: RequestContext, gateway: GatewayClient, request: PrepareRequest) -> StoredPreview:
    # Taken first, so that whatever arrives while WhatsApp is being asked counts as news.
    now, (message, change) = ctx.clock.now(), ctx.value("SELECT ARRAY[message, change] FROM newest_numbers")
    jid = find_address(ctx, request.chat)
    last_edit = news.last_edit(ctx, [jid])
    kind, target, digest = _content_of(ctx, request)
    check_text(request.text, kind)
    ctx.subject.text, ctx.subject.kind, ctx.subject.target = request.text, kind, target
    send_at = None if request.send_at is None else schedule.checked_time(ctx, request.send_at)
    _check_rate(ctx)
    if is_group(jid):
        people.check_contactable(ctx, [jid])
        aliases, size = [jid], group_size(ctx, gateway, jid)
    else:
        aliases, size = find_recipient(ctx, gateway, gateway.head(), jid), None
    if quoted := request.reply_to or request.react_to:
        find_quoted(ctx, aliases, quoted, kind)
    values = {
        "token_name": ctx.token_name,
        "token_digest": ctx.digest,
        "asked": storable(request.chat),
        "jid": aliases[0],
        "aliases": aliases,
        "group_size": size,
        "text": request.text,
        "reply_to": request.reply_to or None,
        "kind": kind,
        "target": target,
        "digest": digest,
        "send_at": send_at,
        "prepared_at": now,
        "last_message": message,
        "last_change": change,
        "last_edit": last_edit,
    }
    columns, placeholders = ", ".join(values), ", ".join(f"%({name})s" for name in values)
    insert = f"""INSERT INTO preview (code, {columns}) VALUES (%(code)s, {placeholders})
                 ON CONFLICT DO NOTHING RETURNING code"""
    code = None
    while not code:
        code = ctx.value(insert, code="".join(secrets.choice(_CODE_LETTERS) for _at in range(_CODE_LENGTH)), **values)
    return find(ctx, code)


def find(ctx: RequestContext, code: str, *, for_owner: bool = False) -> StoredPreview:
    """Return the preview. An agent finds only its token's; for the owner, `ctx` acts as that token from here on."""
    code = storable(code[:64]).strip().upper()
    preview = ctx.row(StoredPreview, f"{SELECT} WHERE preview.code = %(code)s", code=code)
    if not preview or not (for_owner or preview.token_digest == ctx.digest):
        advice = _("Check the code, or prepare the message again.")
        raise RuleViolation(
            "no_such_code", _("There is no preview with that code."), HTTPStatus.NOT_FOUND, advice=advice
        )
    if for_owner:
        ctx.act_as(preview.token_digest)
    ctx.subject = AuditSubject(
        token_name=preview.token_name,
        code=preview.code,
        jid=preview.jid,
        aliases=preview.aliases,
        text=preview.text,
        kind=preview.kind,
        target=preview.target,
        digest=preview.digest,
        edited=preview.original_text is not None,
        send_at=preview.send_at,
    )
    return preview


def check_repeated(preview: StoredPreview, chat: str, text: str) -> None:
    if preview.asked != storable(chat) or text not in (preview.text, preview.original_text):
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
    if preview.state == "scheduled":
        return "scheduled"
    if preview.state == "overtaken" or news.ends_preview(ctx, preview):
        return "overtaken"
    now = ctx.clock.now()
    if preview.state == "expired" or not -CLOCK_SLACK <= now - preview.prepared_at < LIFETIME:
        return "expired"
    return "waiting" if preview.waiting_since and preview.waiting_since <= now else "prepared"


def expire_those_from_the_future(ctx: RequestContext) -> None:
    """End the previews made before the clock was set back: their age is unknown. Those that waited stay renewable."""
    ctx.run(
        """UPDATE preview SET
               state = CASE WHEN state = 'open' THEN 'expired' ELSE state END,
               waiting_since = CASE WHEN waiting_since IS NOT NULL THEN least(waiting_since, %(now)s) END
           WHERE prepared_at > %(limit)s AND (state = 'open' OR waiting_since > %(limit)s)""",
        now=(now := ctx.clock.now()),
        limit=now + CLOCK_SLACK,
    )


def renew(ctx: RequestContext, preview: StoredPreview) -> None:
    """Reopen it against the chat as it is now. Only the owner can then send it: earlier consent is stale."""
    people.check_contactable(ctx, preview.aliases)
    ctx.run(
        """UPDATE preview SET
               state = 'open', prepared_at = %(now)s, waiting_since = %(now)s, owner_only = true, is_asking = false,
               last_message = message, last_change = change, last_edit = %(last_edit)s, saw_news = false,
               send_at = CASE WHEN send_at > %(now)s THEN send_at END, scheduled_by = NULL, returned_for = NULL
           FROM newest_numbers WHERE code = %(code)s AND state IN ('open', 'overtaken', 'expired')""",
        now=ctx.clock.now(),
        last_edit=news.last_edit(ctx, preview.aliases),
        code=preview.code,
    )


def edit(ctx: RequestContext, preview: StoredPreview, text: str) -> None:
    """Put the owner's text in place of the agent's. Only the owner can then send it."""
    check_text(text, preview.kind)
    ctx.run(
        """UPDATE preview SET
               text = %(text)s, original_text = nullif(coalesce(original_text, text), %(text)s), owner_only = true,
               is_asking = false, waiting_since = least(waiting_since, %(now)s)
           WHERE code = %(code)s AND state IN ('open', 'overtaken', 'expired')""",
        text=text,
        now=ctx.clock.now(),
        code=preview.code,
    )


def withdraw_older_drafts(ctx: RequestContext, preview: StoredPreview, in_flight: Collection[str]) -> None:
    """Leave this as its token's only draft, but for one that the owner has edited."""
    ctx.run(
        """UPDATE preview SET state = 'void'
           WHERE token_name = %(name)s AND state IN ('open', 'overtaken', 'expired') AND original_text IS NULL
               AND code <> ALL (%(kept)s) AND last_message <= %(last)s""",
        name=preview.token_name,
        kept=[preview.code, *in_flight],
        last=preview.last_message,
    )


def _content_of(ctx: RequestContext, request: PrepareRequest) -> tuple[str, int | None, str]:
    """Return the preview's kind, target and digest."""
    if request.react_to and (request.attach or request.reply_to):
        raise RuleViolation("bad_combination", _("A reaction goes alone: it cannot have an attachment or be a reply."))
    if request.react_to:
        return "reaction", request.react_to if abs(request.react_to) < 2**63 else 0, f"#{request.react_to}"
    if request.attach:
        attachment = resolve_attachment(ctx, request.attach)
        return attachment.preview.kind, request.attach, attachment.digest
    return "text", None, ""


def _check_rate(ctx: RequestContext) -> None:
    made = count_this_hour(ctx, "preview WHERE token_digest = %(digest)s", "prepared_at", digest=ctx.digest)
    if made >= MAX_PREVIEWS_PER_HOUR:
        sentence = _("This token has made {count} previews in an hour, which is the limit. Try again in an hour.")
        raise RuleViolation(
            "too_many_requests", sentence.format(count=MAX_PREVIEWS_PER_HOUR), HTTPStatus.TOO_MANY_REQUESTS
        )
