"""Scores the follow-up rules on the labelled endings: `python -m tests.follow_ups.scoring`.

A seeded third is held out. Its mistakes are never printed, so that the rules cannot be fitted to it.
"""

import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from recado_mcp.follow_ups.endings import Turn, ending_of

_LABELS = {"waiting_for_me": "waiting", "gone_quiet": "quiet", "i_promised": "promised"}
_MESSAGE = re.compile(r"(?:\+(\d+)h )?(>)?(?:\[([a-z ]+)\] ?)?(.*)")


def judge(chat):
    """The label that the rules give to a chat written as in endings.txt."""
    at, turns = datetime(2026, 9, 1, tzinfo=UTC), []
    for number, written in enumerate(chat.split(" | ")):
        hours, mine, kind, text = _MESSAGE.fullmatch(written).groups()
        at += timedelta(hours=int(hours or 0), minutes=1)
        turns.append(Turn(number, at, bool(mine), (kind or "text").split()[-1], text))
    ending = ending_of(turns, ["Marina Duarte"])
    return _LABELS[ending.state] if ending else "none"


def read(name):
    """A file's (label, chat) pairs."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split(" ", 2)[1:] for line in lines if not line.startswith("#")]


def split():
    """The endings to tune on, and those held out."""
    endings = read("endings.txt")
    random.Random(2027).shuffle(endings)
    return endings[len(endings) // 3 :], endings[: len(endings) // 3]


def score(endings):
    """How many chats are on the right list, how many belong on one, and how many were put on one."""
    pairs = [(label, judge(chat)) for label, chat in endings]
    right = sum(label == given != "none" for label, given in pairs)
    return right, sum(label != "none" for label, _ in pairs), sum(given != "none" for _, given in pairs)


def report(name, endings):
    right, wanted, listed = score(endings)
    print(f"{name}: recall {right}/{wanted} = {right / wanted:.1%}, precision {right}/{listed} = {right / listed:.1%}")


if __name__ == "__main__":
    tuning, held_out = split()
    later = read("later_endings.txt")
    for label, chat in tuning + later:
        if (given := judge(chat)) != label:
            print(f"{label}, but judged {given}: {chat}")
    report("Tuning", tuning)
    report("Held out", held_out)
    report("Written later", later)
