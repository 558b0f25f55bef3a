"""What is known of a message apart from its content: who, where and when, as we store them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from recado_core.events import LAST_TIME, Alias, Event, Kind, Message
from recado_core.identifiers import is_lid, is_phone, join_jid, parse_jid
from recado_gateway.convert.encrypted import Secrets
from recado_gateway.protos import library

Detail = dict[str, str | int]

MOST_PEOPLE = 2048  # in one message or group change: twice the largest group
_LONGEST_ID = 128
_LONGEST_TIMER = 2**31 - 1
# How slow our clock may be. WhatsApp's servers date live events; history rows are dated by the phone, at times wrongly.
_LIVE_SLACK, _HISTORY_SLACK = 366 * 86_400, 7 * 86_400
_LAST_SECOND = 10**11  # a larger time is in milliseconds, or in a finer unit


@dataclass(frozen=True, slots=True)
class Arrival:
    """When a spool entry came, and for which account."""

    at: int
    own_jids: tuple[str, ...]
    secrets: Secrets

    def time_of(self, claimed: int) -> int:
        """Return a live event's time: WhatsApp's, whatever our clock says, unless it cannot be true."""
        seconds = unix_seconds(claimed)
        return seconds if 0 < seconds <= self.at + _LIVE_SLACK else self.at

    def past_time(self, claimed: int) -> int:
        """Return a time from history, or 0 if it cannot be true. The arrival says nothing of when it was."""
        seconds = unix_seconds(claimed)
        return seconds if 0 < seconds <= self.at + _HISTORY_SLACK else 0


@dataclass(slots=True)
class Envelope:
    chat: str
    sender: str | None  # in a group, and not for the owner
    from_me: bool
    at: int
    id: str
    origin: Literal["live", "history"] = "live"
    authors: tuple[str, ...] = ()  # every spelling of the author's address that we know
    view_once: bool = False
    expires_in: int = 0
    secret: bytes = b""

    def authored(self) -> dict[str, Any]:
        return {"chat": self.chat, "sender": self.sender, "from_me": self.from_me, "at": self.at}

    def message(self, kind: Kind, text: str = "", **fields: Any) -> Message:
        return Message(
            chat=self.chat,
            sender=self.sender,
            from_me=self.from_me,
            at=self.at,
            id=self.id,
            origin=self.origin,
            expires_in=self.expires_in,
            kind=kind,
            text=text,
            **fields,
        )

    def notice(self, notice: str, text: str = "", **detail: int) -> Message:
        return self.message("notice", text, detail={"notice": notice, **detail})

    def unknown(self, type_name: str) -> Message:
        return self.message("unknown", detail={"type": type_name})


jid_in = lru_cache(maxsize=4096)(parse_jid)


def jids_in(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(jid_in, texts))))[:MOST_PEOPLE]


def jid_of(jid: library.JID) -> str | None:
    return jid_in(join_jid(jid.User, jid.Server))


def unix_seconds(claimed: int) -> int:
    """Return a time in seconds, inferring its unit from its size."""
    while claimed > _LAST_SECOND:
        claimed //= 1000
    return claimed


def mute_end(claimed: int) -> int:
    """Return until when a chat is muted. "Always" is -1, which an unsigned field holds as its largest values."""
    return LAST_TIME if not 0 <= claimed < 2**62 else min(unix_seconds(claimed), LAST_TIME)


def id_of(claimed: str) -> str:
    """Make a message id storable, since its sender chooses it."""
    return claimed[:_LONGEST_ID].replace("\0", "\ufffd") or "\ufffd"


def seconds_of(claimed: int) -> int:
    return claimed if 0 <= claimed <= _LONGEST_TIMER else 0


def aliases(*jids: str | None) -> list[Event]:
    """Return the events which say that these addresses are all one person's."""
    phone = next((jid for jid in jids if jid and is_phone(jid)), None)
    return [Alias(phone=phone, lid=jid) for jid in dict.fromkeys(jids) if jid and is_lid(jid)] if phone else []
