"""Renders a preview and its state in words."""

from contextlib import suppress
from http import HTTPStatus

from babel.dates import format_date

from recado_core.api.guard import Preview, PreviewState
from recado_core.i18n import N_, _, current_locale
from recado_core.render.lines import format_line, load_lines
from recado_core.status.bridge import load_health
from recado_core.text.escaping import clipped
from recado_core.text.formatting import format_time
from recado_guard import people
from recado_guard.attachments import resolve_attachment
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.previews import LIFETIME
from recado_guard.rows import StoredPreview
from recado_guard.violations import RULES_IN_WORDS, Rule, RuleViolation
from recado_guard.warnings import warnings_for

# A fact for anyone, then advice for an agent alone.
_PREPARE_AGAIN = N_("It must be prepared again.")
_DO_NOT_RETRY = N_("Do not retry.")
# Evolution passes on neither WhatsApp's acknowledgement, as a rule, nor the cause of a refusal.
_WITH_EVOLUTION: dict[PreviewState, tuple[str, str]] = {
    "sent": (
        N_("Handed to Evolution API for {recipient} at {time}. If WhatsApp refuses it later, the chat will say so."),
        N_("This code will send nothing more."),
    ),
    "failed": (N_("It was not sent: Evolution API did not take it, or WhatsApp refused it."), _DO_NOT_RETRY),
}
_SENTENCES: dict[PreviewState, tuple[str, str]] = {
    "prepared": (N_("Nothing has been sent yet. This preview lasts until {expiry}, and can be sent once."), ""),
    "waiting": (N_("Not sent yet: it is waiting for the owner's approval, until {expiry}."), ""),
    "scheduled": (
        N_("Approved, and scheduled for {send_at}. If the chat has a new message by then, it is not sent."),
        N_("The owner can cancel it in the console."),
    ),
    "sending": (N_("It is being sent, and the outcome is not known yet. Look again in a few seconds."), ""),
    "sent": (N_("Sent to {recipient} at {time}: WhatsApp's server took it."), N_("This code will send nothing more.")),
    "failed": (
        N_("It was not sent: the link to WhatsApp failed before it went out."),
        N_("Prepare it again to retry."),
    ),
    "unknown": (
        N_(
            "The outcome is unknown: WhatsApp never confirmed this message, so it may or may not have gone out. It is "
            "never retried. The chat on the phone shows whether it did."
        ),
        N_("Do not send it again before the owner has looked."),
    ),
    "declined": (N_("It was declined, and nothing was sent."), N_("Do not try again unless the owner asks.")),
    "expired": (N_("This preview has expired, and nothing was sent."), _PREPARE_AGAIN),
    "overtaken": (
        N_("Nothing was sent: there is a new message in this chat since the preview, so it has expired."),
        N_("Read the chat; if the text still fits, it must be prepared again."),
    ),
    "void": (
        N_(
            "This preview was withdrawn, and nothing was sent: its token or its chat was closed to the agent, a newer "
            "draft replaced it, or a backup was restored."
        ),
        _PREPARE_AGAIN,
    ),
}
_WHATSAPP_ERRORS = {
    463: N_(
        "It was not sent: WhatsApp answered error 463, which limits reaching out from this account. The first "
        "message in this chat must be written from the phone, or come from this person. If other chats get the same "
        "error, send nothing for a day."
    ),
    429: N_("It was not sent: WhatsApp answered error 429, too many messages. Send nothing for some hours."),
    403: N_(
        "It was not sent: WhatsApp answered error 403, not allowed. WhatsApp on the phone shows whether the account "
        "is restricted."
    ),
    404: N_("It was not sent: WhatsApp answered error 404, no such account. Check the number."),
}
_OTHER_ERROR = N_("It was not sent: WhatsApp refused it with error {code}. It can still be written from the phone.")
_RETURNED = (
    N_("This scheduled message was not sent ({reason}). It is back in the console, to be renewed or declined."),
    N_("Do not prepare it again unless the owner asks."),
)
_RULES: dict[PreviewState, Rule] = {"expired": "expired", "overtaken": "overtaken"}


def render_preview(ctx: RequestContext, preview: StoredPreview, state: PreviewState) -> Preview:
    is_live, zone = state in ("prepared", "waiting", "scheduled", "expired", "overtaken"), ctx.preferences.zone
    attachment = None
    with suppress(RuleViolation):  # then a warning says why
        if preview.attached_message:
            attachment = resolve_attachment(ctx, preview.attached_message).preview
    sentence, advice = describe_state(ctx, preview, state)
    return Preview(
        code=preview.code,
        state=state,
        sentence=sentence,
        advice=advice,
        jid=preview.jid,
        recipient=people.describe(ctx, preview.jid, preview.aliases),
        text=preview.text,
        shown_text=visible(preview.text),
        quoted=_quoted_line(ctx, preview),
        kind=preview.kind,
        attachment=attachment,
        group_size=preview.group_size,
        send_at=preview.send_at and preview.send_at.astimezone(zone),
        send_at_text=_day_and_time(ctx, preview),
        edited=preview.original_text is not None,
        number=_sent_number(ctx, preview) if state == "sent" else None,
        warnings=warnings_for(ctx, preview) if is_live else [],
        token=preview.token_name,
        expires_at=(preview.prepared_at + LIFETIME).astimezone(ctx.preferences.zone),
    )


def _sent_number(ctx: RequestContext, preview: StoredPreview) -> int | None:
    number: int | None = ctx.value(
        """SELECT id FROM agent.message
           WHERE chat_id = ANY (ARRAY(SELECT chat_id FROM known_address WHERE jid = ANY (%(jids)s)))
               AND wa_id = %(wa_id)s AND from_me""",
        jids=preview.aliases,
        wa_id=preview.wa_id,
    )
    return number


def describe_state(ctx: RequestContext, preview: StoredPreview, state: PreviewState) -> tuple[str, str]:
    """Return the state in words, and what an agent should do about it."""
    fact, advice = _SENTENCES[state]
    if state in _WITH_EVOLUTION and load_health(ctx.connection).backend == "evolution":
        fact, advice = _WITH_EVOLUTION[state]
    if state == "failed" and preview.error_code:
        fact, advice = _WHATSAPP_ERRORS.get(preview.error_code, _OTHER_ERROR), _DO_NOT_RETRY
    if preview.returned_for and state in ("expired", "overtaken"):
        fact, advice = _RETURNED
    zone = ctx.preferences.zone
    return _(fact).format(
        reason=_(RULES_IN_WORDS[preview.returned_for]) if preview.returned_for else "",
        send_at=_day_and_time(ctx, preview),
        code=preview.error_code,
        expiry=format_time(preview.prepared_at + LIFETIME, zone),
        time=format_time(preview.attempted_at or preview.prepared_at, zone),
        recipient=people.describe(ctx, preview.jid, preview.aliases) if state == "sent" else "",
    ), _(advice)


def no_longer_open(ctx: RequestContext, preview: StoredPreview, state: PreviewState) -> RuleViolation:
    status = HTTPStatus.GONE if state in ("expired", "overtaken", "void") else HTTPStatus.CONFLICT
    fact, advice = describe_state(ctx, preview, state)
    return RuleViolation(_RULES.get(state, "closed"), fact, status, advice=advice)


def question_for(preview: Preview, answers: int) -> str:
    """Word the approval form. A repeated one is numbered, so that an earlier answer cannot pass for its own."""
    lines = [_("Send this WhatsApp message to {recipient}?").format(recipient=preview.recipient), *preview.details()]
    if answers:
        lines.append(_("You are asked again ({count}), because it could not be sent before.").format(count=answers + 1))
    return "\n".join(lines)


def _quoted_line(ctx: RequestContext, preview: StoredPreview) -> str:
    if not (lines := load_lines(ctx.connection, [preview.quoted_message]) if preview.quoted_message else []):
        return ""
    line, chat = clipped(format_line(lines[0], ctx.preferences.zone), 300), lines[0].chat
    return (
        _("in {group}: {line}").format(group=chat.label, line=line) if chat.is_group and not preview.is_group else line
    )


def _day_and_time(ctx: RequestContext, preview: StoredPreview) -> str:
    if not preview.send_at:
        return ""
    weekday = format_date(preview.send_at.astimezone(ctx.preferences.zone), "EEEE", locale=current_locale())
    return f"{weekday}, {format_time(preview.send_at, ctx.preferences.zone)}"
