"""Who must approve a message."""

from datetime import timedelta
from http import HTTPStatus

from recado_core.api.guard import Decider
from recado_core.i18n import _
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.rows import StoredPreview
from recado_guard.violations import RuleViolation

SHORTEST_RELAY = timedelta(seconds=3)
_WAIVERS = ("relay", "automatic")  # under these, no person need have seen the message


def decider_for(ctx: RequestContext, preview: StoredPreview) -> Decider:
    """Return who may approve this besides the owner, who always may. Every rule on approval is in this function."""
    decider: Decider = ctx.preferences.approval
    if _may_reply_automatically(ctx, preview):
        decider = "automatic"
    elif people.is_scoped(ctx):
        decider = "owner"
    is_hosted = ctx.value("SELECT true FROM grant_token WHERE digest = %(digest)s", digest=preview.token_digest)
    needs_the_owner = preview.owner_only or is_hosted
    needs_a_person = preview.is_group or preview.attached_message is not None
    return "owner" if needs_the_owner or (needs_a_person and decider in _WAIVERS) else decider


def check_decider(ctx: RequestContext, preview: StoredPreview, decider: Decider) -> None:
    required = decider_for(ctx, preview)
    if decider not in ("owner", required) and not (decider == "client" and required in _WAIVERS):
        sentence = _("Nothing was sent: the owner has just changed how messages are approved. Try again.")
        raise RuleViolation("unconfirmed", sentence, HTTPStatus.CONFLICT)
    if decider == "relay" and ctx.clock.now() - preview.prepared_at < SHORTEST_RELAY:
        sentence = _(
            "Nothing was sent: the preview is under 3 s old, so nobody can have read it. Show it to the owner, wait "
            "for their yes, and then confirm."
        )
        raise RuleViolation("unconfirmed", sentence, HTTPStatus.TOO_EARLY)


def _may_reply_automatically(ctx: RequestContext, preview: StoredPreview) -> bool:
    return bool(
        ctx.value(
            """SELECT EXISTS (
                   SELECT FROM automatic_reply JOIN agent.token ON id = token_id
                   WHERE jid = ANY (%(jids)s)
                       OR jid IN (SELECT jid FROM known_address WHERE chat_id = ANY (%(chats)s))
               )""",
            jids=preview.aliases,
            chats=[chat.id for chat in people.chats_of(ctx, preview.aliases)],
        )
    )
