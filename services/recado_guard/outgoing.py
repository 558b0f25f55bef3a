"""Checks and builds the outgoing message: its text, what it quotes or carries, and its disappearing timer."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from recado_core.api.outgoing import Outgoing, Quoted
from recado_core.i18n import _
from recado_core.identifiers import is_group, is_lid
from recado_core.status.bridge import load_health
from recado_guard import people
from recado_guard.attachments import KIND_NAMES, TAKES_A_CAPTION, resolve_attachment
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import is_blank, is_broken
from recado_guard.rows import StoredPreview
from recado_guard.violations import RuleViolation

MAX_CHARACTERS = 4096
# A quotation travels as text, so media with no caption is quoted as its symbol.
_SYMBOLS = {"voice": "🎤", "audio": "🎵", "photo": "📷", "video": "🎥", "document": "📄", "location": "📍"}
_PICTOGRAPH = r"\p{Extended_Pictographic}\ufe0f?\p{Emoji_Modifier}?"
_ONE_EMOJI = regex.compile(
    rf"{_PICTOGRAPH}(?:\u200d{_PICTOGRAPH}){{0,3}}|\p{{Regional_Indicator}}{{2}}|[0-9#*]\ufe0f?\u20e3"
    r"|\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f"  # the flags of England, Scotland and Wales
)


@dataclass(frozen=True)
class _TargetMessage:
    wa_id: str
    from_me: bool
    kind: str
    text: str
    chat: str
    authors: list[str]  # the addresses of whoever wrote it, in a group


def check_text(text: str, kind: str = "text") -> None:
    """Check the text that goes with a message of this kind: its words, its caption or its emoji."""
    if len(text) > MAX_CHARACTERS:
        sentence = _("The text is too long: {count} characters, where {most} is the limit. Shorten it.")
        raise RuleViolation("bad_text", sentence.format(count=len(text), most=MAX_CHARACTERS))
    if is_broken(text):
        raise RuleViolation(
            "bad_text", _("The text holds a NUL or half of a character, which cannot be sent. Remove it.")
        )
    if kind == "reaction" and not _ONE_EMOJI.fullmatch(text):
        raise RuleViolation(
            "bad_text", _("A reaction is exactly one emoji, such as 👍, with nothing else in the text.")
        )
    if text and kind in KIND_NAMES and kind not in TAKES_A_CAPTION:
        sentence = _("WhatsApp shows no text with this attachment ({kind}). Send the text as a message of its own.")
        raise RuleViolation("bad_text", sentence.format(kind=_(KIND_NAMES[kind])))
    if is_blank(text) and (text or kind == "text"):
        raise RuleViolation("bad_text", _("The text is empty. Give the exact words to send."))


def find_quoted(ctx: RequestContext, aliases: Sequence[str], number: int, kind: str) -> Quoted:
    """Return the message that a reply or a reaction names, if WhatsApp knows it and it belongs with this recipient.

    A reply to a person may also quote what they wrote in a group that the token sees.
    """
    target = ctx.row(
        _TargetMessage,
        """SELECT wa_id, from_me, kind, text, chat.jid AS chat,
               ARRAY(SELECT jid FROM known_address WHERE is_group AND chat_id = sender_id) AS authors
           FROM agent.message JOIN agent.chat ON chat.id = chat_id
           WHERE message.id = %(number)s AND deleted_at IS NULL
               AND kind NOT IN ('notice', 'call', 'disappeared') AND wa_id NOT LIKE 'export:%%'
               AND (chat_id = ANY (%(chats)s) OR %(is_reply)s AND is_group AND sender_id = ANY (%(chats)s))""",
        number=number if 0 < number < 2**63 else 0,
        chats=[chat.id for chat in people.chats_of(ctx, aliases)],
        is_reply=kind != "reaction",
    )
    to_group = is_group(aliases[0])
    # In a group, a reply or a reaction notifies the author, so it is a way of reaching them.
    if not target or (to_group and not target.from_me and not people.may_notify(ctx, target.authors)):
        fact = _(
            "Message #{number} cannot be replied or reacted to: it is not in this chat, or it was deleted, or it is a "
            "notice, a call or a line from an exported chat, or its author may not be contacted."
        )
        raise RuleViolation(
            "bad_quote", fact.format(number=number), advice=_("Choose another from this chat, or none.")
        )
    if kind == "contact" and load_health(ctx.connection).backend == "evolution":
        raise RuleViolation("bad_quote", _("Evolution API cannot send a contact card as a reply."))
    author = max(target.authors, key=is_lid) if target.authors else aliases[0]  # groups address people by LID
    return Quoted(
        id=target.wa_id,
        author=None if target.from_me else author,
        text=target.text or _SYMBOLS.get(target.kind, "…"),
        group=target.chat if is_group(target.chat) and not to_group else None,
    )


def compose(ctx: RequestContext, preview: StoredPreview) -> Outgoing:
    """Build the message from the preview and the archive as it is now. Refuse if a part is no longer as approved."""
    outgoing = Outgoing(jid=preview.jid, text=preview.text, is_reaction=preview.kind == "reaction")
    if preview.quoted_message:
        outgoing.quote = find_quoted(ctx, preview.aliases, preview.quoted_message, preview.kind)
    if preview.attached_message:
        attachment = resolve_attachment(ctx, preview.attached_message)
        if attachment.digest != preview.digest:
            fact = _("Nothing was sent: message #{number} is no longer what the preview showed.")
            raise RuleViolation("bad_attachment", fact.format(number=preview.attached_message))
        outgoing.attachment = attachment.payload
    chats = people.chats_of(ctx, preview.aliases)
    if timers := [(int(chat.timer_set_at.timestamp()), chat.timer) for chat in chats if chat.timer_set_at]:
        outgoing.timer_set_at, outgoing.timer = max(timers)
    return outgoing
