"""Decides whether the assistant replies in a chat now, later or not at all."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from recado_assistant.mcp_client import ChatMessage
from recado_assistant.state import PAUSE, ChatState
from recado_core.api.assistant import AllowedSender, Pause

BACKLOG_AFTER = timedelta(minutes=15)
TRANSCRIPT_WAIT = timedelta(minutes=5)
# Signs of a bot on the other side: it answers faster than anyone reads, or it never lets the talk end.
INSTANT, MAX_INSTANT_ANSWERS = timedelta(seconds=3), 3
MAX_REPLIES = {timedelta(minutes=30): 10, timedelta(days=1): 40}
_CLOCK_SLACK = timedelta(minutes=5)

Decision = Literal["reply", "wait", "skip", "too_late"]


def decide(messages: Sequence[ChatMessage], chat: ChatState, sender: AllowedSender, now: datetime) -> Decision:
    """Return what to do about the chat's newest messages, and note in `chat` any pause that they cause."""
    talk = _since(sender.since, [message for message in messages if message.kind not in ("notice", "call")])
    own = {reply.number for reply in sender.sent}
    for message in _since(sender.resumed_at, talk):
        if message.from_me and message.number not in own and message.number > chat.handled:
            _pause(chat, "owner_wrote", min(message.at, now), now)
    answered = max(chat.handled, sender.answered_through)
    new = [m for m in talk if not (m.from_me or m.deleted) and m.origin == "live" and m.number > answered]
    recent = [message for message in new if now - message.at < BACKLOG_AFTER]
    if recent and not chat.pause_at(now) and _seems_a_bot(_since(sender.resumed_at, talk), sender, now):
        _pause(chat, "too_many_turns", now, now)
    if chat.pause_at(now) or sender.is_closed or not new:
        return "skip"
    if not recent:
        return "too_late"
    is_transcribing = any(message.awaiting_transcript and now - message.at < TRANSCRIPT_WAIT for message in recent)
    return "wait" if is_transcribing else "reply"


def _since(start: datetime, messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [message for message in messages if message.at >= start.replace(microsecond=0)]  # WhatsApp has whole seconds


def _seems_a_bot(messages: Sequence[ChatMessage], sender: AllowedSender, now: datetime) -> bool:
    """Look for the signs of a bot. Only replies that went out count: a draft that nobody saw provokes nothing."""
    own = {reply.number for reply in sender.sent}
    delays = [theirs.at - ours.at for ours, theirs in pairwise(messages) if ours.number in own and not theirs.from_me]
    if len(delays) >= MAX_INSTANT_ANSWERS and max(delays[-MAX_INSTANT_ANSWERS:]) <= INSTANT:
        return True
    ages = [now - reply.at for reply in sender.sent if sender.resumed_at <= reply.at <= now + _CLOCK_SLACK]
    return any(sum(age < span for age in ages) >= most for span, most in MAX_REPLIES.items())


def _pause(chat: ChatState, reason: Pause, start: datetime, now: datetime) -> None:
    earlier = chat.paused_until if chat.pause_at(now) else None
    chat.pause, chat.paused_until = reason, max(start + PAUSE, earlier or start)
