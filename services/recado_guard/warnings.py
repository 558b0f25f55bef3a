"""A preview's warnings. They are worked out whenever it is shown, so they are never stale and never stored."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from recado_core.i18n import _, ngettext
from recado_core.status.bridge import load_health
from recado_core.text.escaping import clipped, escape_quoted
from recado_core.text.formatting import format_time
from recado_guard import news, people
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.opt_outs import asks_for_no_contact
from recado_guard.outgoing import compose
from recado_guard.rows import RecipientChat, StoredPreview
from recado_guard.throttles import check_throttles, same_content, sent_before
from recado_guard.violations import RuleViolation

OPT_OUT_LASTS = timedelta(days=180)
_MESSAGES_LOOKED_AT = 200
_CHARACTERS_LOOKED_AT = 20_000  # of each
_LONGEST_QUOTATION = 200
_SENTENCE = re.compile(r"[^.!?\n]+")


@dataclass(frozen=True)
class _RecentMessage:
    id: int
    at: datetime
    from_me: bool
    text: str


def warnings_for(ctx: RequestContext, preview: StoredPreview) -> list[str]:
    chats = people.chats_of(ctx, preview.aliases)
    alike = people.chats_of(ctx, people.every_address(ctx, preview.aliases))
    recent = _recent_messages(ctx, alike)
    if preview.is_group:
        warnings = list(_group_warnings(ctx, preview))
    else:
        warnings = [*_opt_out_warnings(ctx, recent), *_conversation_warnings(ctx, chats, alike)]
    warnings += [*_repeat_warnings(ctx, preview, recent), *_schedule_warnings(ctx, preview)]
    if visible(preview.text) != preview.text:
        warnings.append(_("The text holds invisible or direction-changing characters, shown here as ⟨U+…⟩."))
    if load_health(ctx.connection).backend == "evolution":
        if any(chat.timer for chat in chats) and not preview.is_group and preview.kind != "reaction":
            warnings.append(_("This chat has disappearing messages, but Evolution API cannot make this one disappear."))
        if preview.kind == "photo":
            warnings.append(_("Evolution API compresses every photo again, so the same picture goes as other bytes."))
    try:
        people.check_contactable(ctx, preview.aliases)
        compose(ctx, preview)
        if not preview.send_at:
            check_throttles(ctx, preview.aliases)
    except RuleViolation as violation:
        warnings.append(_("As things stand it will be refused. {refusal}").format(refusal=violation.fact))
    return warnings


def _recent_messages(ctx: RequestContext, chats: Sequence[RecipientChat]) -> list[_RecentMessage]:
    """Return the chats' last messages, newest first."""
    return ctx.rows(
        _RecentMessage,
        """SELECT recent.* FROM unnest(%(chats)s::int[]) chat (id), LATERAL (
               SELECT id, at, from_me, left(coalesce(transcript, text), %(size)s) AS text FROM agent.full_message
               WHERE chat_id = chat.id AND at > %(since)s AND NOT forwarded ORDER BY at DESC, id DESC LIMIT %(count)s
           ) recent ORDER BY at DESC, recent.id DESC""",
        chats=[chat.id for chat in chats],
        since=ctx.clock.now() - OPT_OUT_LASTS,
        count=_MESSAGES_LOOKED_AT,
        size=_CHARACTERS_LOOKED_AT,
    )


def _opt_out_warnings(ctx: RequestContext, recent: Sequence[_RecentMessage]) -> Iterator[str]:
    if request := next((row for row in recent if not row.from_me and asks_for_no_contact(row.text)), None):
        text = request.text
        if len(text) > _LONGEST_QUOTATION:
            text = next(filter(asks_for_no_contact, _SENTENCE.findall(text)), text).strip()
        yield _("This person seems to have asked not to be contacted, on {time} (#{number}): {quotation}").format(
            time=format_time(request.at, ctx.preferences.zone),
            number=request.id,
            quotation=escape_quoted(clipped(text, _LONGEST_QUOTATION)),
        )


def _conversation_warnings(
    ctx: RequestContext, chats: Sequence[RecipientChat], alike: Sequence[RecipientChat]
) -> Iterator[str]:
    if not any(chat.last_at for chat in chats):
        yield _(
            "No conversation exists with this number. WhatsApp may refuse a first message with error 463; the chat "
            "must then be opened from the phone first."
        )
        for chat in alike:
            if chat.last_at:
                sentence = _("A conversation exists with a similar number, which is another account: {chat}.")
                yield sentence.format(chat=people.describe(ctx, chat.jid))
    elif not any(chat.last_in_at for chat in chats):
        yield _("This person has never replied. Messages to people who do not answer are what gets a number banned.")


def _group_warnings(ctx: RequestContext, preview: StoredPreview) -> Iterator[str]:
    if count := news.count_from_others(ctx, preview):
        yield ngettext(
            "The group has {count} new message since this preview.",
            "The group has {count} new messages since this preview.",
            count,
        ).format(count=count)


def _schedule_warnings(ctx: RequestContext, preview: StoredPreview) -> Iterator[str]:
    if preview.state == "scheduled" and (preview.saw_news or news.ends_preview(ctx, preview)):
        yield _("The chat has a new message since this was approved, so it will go back to the owner instead of out.")
    if preview.send_at and preview.send_at.astimezone(ctx.preferences.zone).time() == time():
        yield _("It would go at midnight, which is what a date with no time of day means.")
    other = ctx.value(
        "SELECT min(send_at) FROM preview WHERE state = 'scheduled' AND aliases && %(jids)s AND code <> %(code)s",
        jids=people.every_address(ctx, preview.aliases),
        code=preview.code,
    )
    if other:
        sentence = _("Another message to this chat is scheduled for {time}.")
        yield sentence.format(time=format_time(other, ctx.preferences.zone))


def _repeat_warnings(ctx: RequestContext, preview: StoredPreview, recent: Sequence[_RecentMessage]) -> Iterator[str]:
    if preview.kind == "reaction":
        return
    own = (row for row in recent if row.from_me and preview.kind == "text")
    earlier = sent_before(ctx, preview) or next(
        (row for row in own if row.text.strip().lower() == preview.text.strip().lower()), None
    )
    if earlier and preview.digest:
        sentence = _("The same attachment was already sent to this chat, on {time}.")
        yield sentence.format(time=format_time(earlier.at, ctx.preferences.zone))
    elif earlier:
        sentence = (
            _("The same text already went to this person, on {time}.")
            if getattr(earlier, "event", "sent") == "sent"
            else _("The same text may already have gone to this person, on {time}: its outcome is unknown.")
        )
        yield sentence.format(time=format_time(earlier.at, ctx.preferences.zone))
    others = ctx.value(
        f"""SELECT count(DISTINCT chat_id) FROM audit JOIN agent.address USING (jid)
            WHERE is_attempt AND event <> 'failed' AND {same_content(preview)} AND jid <> ALL (%(jids)s)""",
        text=preview.text,
        digest=preview.digest,
        jids=people.every_address(ctx, preview.aliases),
    )
    if others and preview.digest:
        yield ngettext(
            "The same attachment already went to {count} other chat.",
            "The same attachment already went to {count} other chats.",
            others,
        ).format(count=others)
    elif others:
        yield ngettext(
            "The same text already went to {count} other chat. WhatsApp takes one text sent to many for spam.",
            "The same text already went to {count} other chats. WhatsApp takes one text sent to many for spam.",
            others,
        ).format(count=others)
