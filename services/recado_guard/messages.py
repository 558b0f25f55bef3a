"""A preview, and what became of it, in words."""

from http import HTTPStatus
from typing import Any

from recado_core.api.guard import Preview, PreviewState
from recado_core.i18n import N_, _
from recado_core.render.lines import format_line, load_lines
from recado_core.text.escaping import clipped
from recado_core.text.formatting import format_time
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.previews import LIFETIME
from recado_guard.violations import Rule, RuleViolation
from recado_guard.warnings import warnings_for

_SENTENCES: dict[PreviewState, str] = {
    "prepared": N_("Nothing has been sent yet. This preview lasts until {expiry}, and serves once."),
    "waiting": N_("Not sent yet: it is waiting for the owner's approval, until {expiry}."),
    "sending": N_("It is being sent, and the outcome is not known yet. Look again in a few seconds."),
    "sent": N_("Sent to {recipient} at {time}: WhatsApp's server took it. This code will send nothing more."),
    "failed": N_("It was not sent: the link to WhatsApp failed before it went out. Prepare it again to retry."),
    "unknown": N_(
        "The outcome is unknown: WhatsApp never confirmed this message, so it may or may not have gone out. It is "
        "never retried. Do not send it again before the owner has looked at the chat on the phone."
    ),
    "declined": N_("It was declined, and nothing was sent. Do not try again unless the owner asks."),
    "expired": N_("This preview expired after 10 minutes, and nothing was sent. It must be prepared again."),
    "overtaken": N_(
        "Nothing was sent: there is a new message in this chat since the preview, so it has expired. Read the chat; "
        "if the text still fits, it must be prepared again."
    ),
    "void": N_(
        "This preview is void, and nothing was sent: its token or its chat has been closed to the agent, or a backup "
        "was restored. It must be prepared again."
    ),
}
_WHATSAPP_ERRORS = {
    463: N_(
        "It was not sent: WhatsApp answered error 463, which limits reaching out from this account. Do not retry. "
        "The owner must open this chat from the phone and write the first message there, or wait for this person to "
        "write. If other chats get it too, send nothing for a day."
    ),
    429: N_("It was not sent: WhatsApp answered error 429, too many messages. Send nothing for some hours."),
    403: N_(
        "It was not sent: WhatsApp answered error 403, not allowed. Do not retry; the owner should open WhatsApp on "
        "the phone to see whether the account is restricted."
    ),
    404: N_("It was not sent: WhatsApp answered error 404, no such account. Check the number."),
}
_OTHER_ERROR = N_(
    "It was not sent: WhatsApp refused it with error {code}. Do not retry now; the owner can write from the phone."
)
_RULES: dict[PreviewState, Rule] = {"expired": "expired", "overtaken": "overtaken"}


def shown(visit: RequestContext, preview: Any, state: PreviewState) -> Preview:
    is_live = state in ("prepared", "waiting", "expired", "overtaken")
    quoted = load_lines(visit.connection, [preview.reply_to]) if preview.reply_to else []
    return Preview(
        code=preview.code,
        state=state,
        sentence=sentence_for(visit, preview, state),
        jid=preview.jid,
        recipient=people.describe(visit, preview.jid, preview.aliases),
        text=preview.text,
        shown_text=visible(preview.text),
        quoted=clipped(format_line(quoted[0], visit.preferences.zone), 300) if quoted else "",
        warnings=warnings_for(visit, preview) if is_live else [],
        token=preview.token_name,
        expires_at=(preview.prepared_at + LIFETIME).astimezone(visit.preferences.zone),
    )


def sentence_for(visit: RequestContext, preview: Any, state: PreviewState) -> str:
    if state == "failed" and preview.error_code:
        return _(_WHATSAPP_ERRORS.get(preview.error_code, _OTHER_ERROR)).format(code=preview.error_code)
    zone = visit.preferences.zone
    return _(_SENTENCES[state]).format(
        expiry=format_time(preview.prepared_at + LIFETIME, zone),
        time=format_time(preview.attempted_at or preview.prepared_at, zone),
        recipient=people.describe(visit, preview.jid, preview.aliases) if state == "sent" else "",
    )


def no_longer_open(visit: RequestContext, preview: Any, state: PreviewState) -> RuleViolation:
    status = HTTPStatus.GONE if state in ("expired", "overtaken", "void") else HTTPStatus.CONFLICT
    return RuleViolation(_RULES.get(state, "closed"), sentence_for(visit, preview, state), status)


def question_for(preview: Preview, answers: int) -> str:
    """A repeated question is numbered, so that an earlier answer cannot be passed off as its own."""
    lines = [_("Send this WhatsApp message to {recipient}?").format(recipient=preview.recipient), *preview.details()]
    if answers:
        lines.append(_("You are asked again ({count}), because it could not be sent before.").format(count=answers + 1))
    return "\n".join(lines)
