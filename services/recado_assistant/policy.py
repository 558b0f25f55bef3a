"""Whether it is the assistant's turn to speak in a chat."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from recado_assistant.mcp_client import ChatMessage
from recado_assistant.state import ChatState, digest_of_text
from recado_core.api.assistant import Pause

BACKLOG_AFTER = timedelta(minutes=15)
TRANSCRIPT_WAIT = timedelta(minutes=5)
PAUSE = timedelta(hours=12)
# Signs of a bot on the other side: it answers faster than anyone reads, or it never lets the talk end.
INSTANT, MAX_INSTANT_ANSWERS = timedelta(seconds=3), 3
MAX_REPLIES = {timedelta(minutes=30): 10, timedelta(days=1): 40}

Decision = Literal["reply", "wait", "skip"]


def decide(lines: Sequence[ChatMessage], chat: ChatState, since: datetime, now: datetime) -> Decision:
    """It notes a pause in `chat`. `since` is when this sender was put on the list."""
    since = since.replace(microsecond=0)  # WhatsApp's times are whole seconds
    talk = [line for line in lines if line.kind not in ("notice", "call") and line.at >= since]
    own = _own_numbers(talk, chat)
    for line in talk:
        if line.from_me and line.number not in own and line.number > chat.handled:
            _pause(chat, "owner_wrote", line.at)
    unanswered = [
        line
        for line in talk
        if not (line.from_me or line.deleted)
        and line.origin == "live"
        and line.number > chat.handled
        and now - line.at < BACKLOG_AFTER
    ]
    if unanswered and not chat.pause_at(now) and _seems_a_bot(talk, own, chat, now):
        _pause(chat, "too_many_turns", now)
    if chat.pause_at(now) or not unanswered:
        return "skip"
    is_listening = any(line.awaiting_transcript and now - line.at < TRANSCRIPT_WAIT for line in unanswered)
    return "wait" if is_listening else "reply"


def _own_numbers(lines: Sequence[ChatMessage], chat: ChatState) -> set[int]:
    """Each reply accounts for one line, so the owner repeating its words is still the owner."""
    own: set[int] = set()
    sent = [(line.number, digest_of_text(line.text)) for line in lines if line.from_me]
    for reply in reversed(chat.replies):
        fitting = (number for number, digest in sent if number > reply.after and digest == reply.digest)
        own.add(next((number for number in fitting if number not in own), 0))
    return own


def _seems_a_bot(lines: Sequence[ChatMessage], own: set[int], chat: ChatState, now: datetime) -> bool:
    delays = [line.at - ours.at for ours, line in pairwise(lines) if ours.number in own and not line.from_me]
    is_instant = len(delays) >= MAX_INSTANT_ANSWERS and max(delays[-MAX_INSTANT_ANSWERS:]) <= INSTANT
    return is_instant or any(sum(now - r.at < span for r in chat.replies) >= most for span, most in MAX_REPLIES.items())


def _pause(chat: ChatState, reason: Pause, start: datetime) -> None:
    chat.pause, chat.paused_until = reason, max(start + PAUSE, chat.paused_until or start)
