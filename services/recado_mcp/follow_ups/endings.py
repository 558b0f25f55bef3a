"""Deciding, from a chat's last messages, whether anyone is owed something."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Literal

from recado_mcp.follow_ups import wording
from recado_mcp.follow_ups.wording import Meaning

State = Literal["waiting_for_me", "gone_quiet", "i_promised"]

_SAME_EXCHANGE = timedelta(minutes=10)
_NEW_CONVERSATION = timedelta(hours=12)
_SAME_BURST = timedelta(seconds=20)
_READABLE = frozenset({"text", "voice", "audio"})  # any other kind is more than its words


@dataclass(frozen=True, slots=True)
class Turn:
    """A message, as far as the rules need it."""

    number: int
    at: datetime
    from_me: bool
    kind: str
    text: str  # or its transcript
    forwarded: bool = False
    is_answered_call: bool = False
    has_reaction: bool = False  # the other side has reacted in this chat since


@dataclass(frozen=True, slots=True)
class Ending:
    state: State
    run: Sequence[Turn]  # the messages that are still open, oldest first


def ending_of(turns: Sequence[Turn], names: Collection[str] = ()) -> Ending | None:
    """Judge a chat by its last messages, oldest first. None if nobody is owed anything."""
    last_call = max((index for index, turn in enumerate(turns) if turn.is_answered_call), default=-1)
    runs = [list(run) for _side, run in groupby(turns[last_call + 1 :], key=lambda turn: turn.from_me)]
    if not runs:
        return None
    last, before = runs[-1], runs[-2] if len(runs) > 1 else []
    unanswered = [turn for turn in last if not turn.has_reaction]
    if last[0].from_me:
        if promise := _open_promise(last, names):
            return Ending("i_promised", promise)
        if _is_open(unanswered, before, names):
            return None if before and _is_automated(before[-1]) else Ending("gone_quiet", _trimmed(unanswered, names))
        # "I'll check", "thanks", "you're welcome": the promise stands.
        promise = _open_promise(runs[-3], names) if len(runs) > 2 and not _is_open(last, before, names) else []
        return Ending("i_promised", promise) if promise and not _is_open(before, runs[-3], names, True) else None
    promise = _open_promise(before, names)
    if _is_open(_by_people(unanswered), before, names, bool(promise)):
        return Ending("waiting_for_me", _trimmed(unanswered, names))
    return Ending("i_promised", promise) if promise else None


def _trimmed(run: list[Turn], names: Collection[str]) -> list[Turn]:
    """Leave out the closings of an earlier conversation."""
    start = 0
    for index, (turn, following) in enumerate(pairwise(run), 1):
        if _meaning(turn, names, is_reply=True) is not Meaning.CLOSING:
            break
        if following.at - turn.at > _NEW_CONVERSATION:
            start = index
    return run[start:]


def _by_people(run: list[Turn]) -> list[Turn]:
    """Leave out what a robot wrote, with the greeting, picture or menu that came with it."""
    robots = [turn.at for turn in run if _is_automated(turn)]
    if len(robots) > max(len(run) / 2, 2):  # then the rest is most likely its work too
        return list(filter(_asks, run))
    return [turn for turn in run if not any(abs(turn.at - at) < _SAME_BURST for at in robots) or _asks(turn)]


def _asks(turn: Turn) -> bool:
    return wording.is_question(turn.text) and not _is_automated(turn)


def _is_automated(turn: Turn) -> bool:
    return turn.kind in ("text", "photo", "video") and not turn.forwarded and wording.is_automated(turn.text)


def _is_open(run: list[Turn], before: list[Turn], names: Collection[str], after_promise: bool = False) -> bool:
    if run and before and before[-1].from_me and not after_promise and wording.is_proposal(before[-1].text):
        return True  # "Shall I book it?" "ok"
    if run and before and wording.is_question(before[-1].text) and wording.is_denial(run[0].text):
        return True
    if any(
        _starts_with_a_check(turn, previous)
        for previous, turn in pairwise([before[-1] if before else None, *run])
        if turn
    ):
        return True
    closings: list[Turn] = []
    greetings: list[Turn] = []
    for turn in run:
        meaning = _meaning(turn, names, bool(before), after_promise)
        if meaning is Meaning.OPEN:
            return True
        (closings if meaning is Meaning.CLOSING else greetings).append(turn)
    # A greeting opens a conversation, unless it goes with a closing or wishes good night at the end of one.
    return not all(
        any(abs(turn.at - closing.at) <= _SAME_EXCHANGE for closing in closings)
        or (before and turn.at - before[-1].at <= _SAME_EXCHANGE and wording.is_good_night(turn.text))
        for turn in greetings
    )


def _starts_with_a_check(turn: Turn, previous: Turn | None) -> bool:
    return (not previous or turn.at - previous.at > _NEW_CONVERSATION) and wording.is_checking_in(turn.text)


def _meaning(turn: Turn, names: Collection[str], is_reply: bool, after_promise: bool = False) -> Meaning:
    if turn.kind == "sticker":
        return Meaning.CLOSING if is_reply else Meaning.GREETING
    if turn.kind not in _READABLE or not turn.text:
        return Meaning.OPEN
    return wording.meaning_of(turn.text, names, from_me=turn.from_me, after_promise=after_promise)


def _open_promise(run: list[Turn], names: Collection[str]) -> list[Turn]:
    """Return the owner's run from its first promise that nothing later in it has kept."""
    start = None
    for index, turn in enumerate(run):
        if not turn.forwarded and wording.is_promise(turn.text):
            start = index if start is None else start
        elif start is not None and _keeps(turn, run[index - 1], names):
            start = None
    return [] if start is None else run[start:]


def _keeps(turn: Turn, previous: Turn, names: Collection[str]) -> bool:
    if turn.kind not in _READABLE:
        return turn.kind not in ("sticker", "call")
    if wording.is_delivery(turn.text):
        return True
    return turn.at - previous.at > _SAME_EXCHANGE and _meaning(turn, names, is_reply=True) is Meaning.OPEN
