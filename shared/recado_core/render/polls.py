"""A poll's tally."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from recado_core.events import option_digest
from recado_core.i18n import _, ngettext
from recado_core.render.labels import Detail
from recado_core.text.escaping import clipped, escape_quoted

_MOST_OPTIONS = 100  # WhatsApp's apps allow 12
_OPTIONS_SHOWN = 12
_OPTION_LENGTH = 60
_VOTES_NAMED = 12  # with more, a line names only the owner


@dataclass(slots=True)
class PollOption:
    name: str
    votes: int
    voters: list[str]


@dataclass(slots=True)
class Poll:
    options: list[PollOption]
    voters: int  # one person may choose several options
    unreadable: int  # voters among them whose choice is not known


def tally(
    text: str, detail: Detail, added: Sequence[str], votes: Sequence[Any], name_of: Callable[[int | None, bool], str]
) -> Poll:
    """Count votes, each of which is its choices, whether it is the owner's, and its author's id."""
    lines, count = text.split("\n"), detail.get("options")
    names = lines[max(len(lines) - count, 0) :] if isinstance(count, int) else lines[1:]
    options = {option_digest(name): PollOption(name, 0, []) for name in [*names, *added][:_MOST_OPTIONS]}
    by_digest = dict(zip(str(detail.get("digests", "")).split(), options.values(), strict=False)) | options
    unreadable = 0
    for choices, from_me, voter in votes:
        chosen = {by_digest[choice].name: by_digest[choice] for choice in choices or () if choice in by_digest}
        unreadable += not chosen
        for option in chosen.values():
            option.votes += 1
            option.voters.append(name_of(voter, from_me))
    return Poll(list(options.values()), len(votes), unreadable)


def format_tally(poll: Poll) -> str:
    """Format the options, the most voted first. Their names are the sender's, so they stand in quotation marks."""
    names_all = sum(option.votes for option in poll.options) <= _VOTES_NAMED
    parts = []
    if poll.voters > poll.unreadable:
        for option in sorted(poll.options, key=lambda option: -option.votes)[:_OPTIONS_SHOWN]:
            named = option.voters if names_all else [_("me")] if _("me") in option.voters else []
            who = f" ({', '.join(named)}{'' if len(named) == option.votes else ', …'})" if named else ""
            parts.append(f"{escape_quoted(clipped(option.name, _OPTION_LENGTH))}: {option.votes}{who}")
    if count := poll.unreadable:
        sentence = ngettext("{count} vote could not be read", "{count} votes could not be read", count)
        parts.append(sentence.format(count=count))
    return _("votes: {list}").format(list="; ".join(parts))
