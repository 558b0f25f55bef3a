"""Checks and builds the outgoing message: its text, what it quotes, and its disappearing timer."""

from collections.abc import Sequence
from dataclasses import dataclass

from recado_core.api.gateway import Outgoing, Quoted
from recado_core.i18n import _
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import is_blank, is_broken
from recado_guard.rows import StoredPreview
from recado_guard.violations import RuleViolation

MAX_CHARACTERS = 4096
# A quotation travels as text, so media with no caption is quoted as its symbol.
_SYMBOLS = {"voice": "🎤", "audio": "🎵", "photo": "📷", "video": "🎥", "document": "📄", "location": "📍"}


@dataclass(frozen=True)
class TargetMessage:
    wa_id: str
    from_me: bool
    kind: str
    text: str


def check_text(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        sentence = _("The text is too long: {count} characters, where {most} is the limit. Shorten it.")
        raise RuleViolation("bad_text", sentence.format(count=len(text), most=MAX_CHARACTERS))
    if is_broken(text):
        raise RuleViolation(
            "bad_text", _("The text holds a NUL or half of a character, which cannot be sent. Remove it.")
        )
    if is_blank(text):
        raise RuleViolation("bad_text", _("The text is empty. Give the exact words to send."))


def find_quoted(ctx: RequestContext, aliases: Sequence[str], number: int) -> TargetMessage:
    """Return the message that `reply_to` names, if it is in this person's chat and WhatsApp knows it."""
    rows = ctx.rows(
        TargetMessage,
        """SELECT wa_id, from_me, kind, text FROM agent.message
           WHERE id = %(number)s AND chat_id = ANY (%(chats)s) AND deleted_at IS NULL AND kind <> 'disappeared'
               AND kind NOT IN ('notice', 'call') AND wa_id NOT LIKE 'export:%%'""",
        number=number if 0 < number < 2**63 else 0,
        chats=[chat.id for chat in people.chats_of(ctx, aliases)],
    )
    if not rows:
        sentence = _(
            "Message #{number} cannot be replied to: it is not in this chat, or it was deleted, or it is a notice, a "
            "call or a line from an exported chat. Choose another from this chat, or reply to none."
        )
        raise RuleViolation("bad_quote", sentence.format(number=number))
    return rows[0]


def compose(ctx: RequestContext, preview: StoredPreview) -> Outgoing:
    outgoing = Outgoing(jid=preview.jid, text=preview.text)
    if preview.reply_to:
        quoted = find_quoted(ctx, preview.aliases, preview.reply_to)
        text = quoted.text or _SYMBOLS.get(quoted.kind, "…")
        outgoing.quote = Quoted(id=quoted.wa_id, author=None if quoted.from_me else preview.jid, text=text)
    chats = people.chats_of(ctx, preview.aliases)
    if timers := [(int(chat.timer_set_at.timestamp()), chat.timer) for chat in chats if chat.timer_set_at]:
        outgoing.timer_set_at, outgoing.timer = max(timers)
    return outgoing
