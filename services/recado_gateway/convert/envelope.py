"""What is known of a message apart from its content: who, where and when, as we store them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from recado_core.events import Alias, Event, Kind, Message
from recado_core.identifiers import is_lid, is_phone, parse_jid
from recado_gateway.convert.encrypted import Secrets
from recado_gateway.protos import library

Detail = dict[str, str | int]

MOST_PEOPLE = 2048  # in one message or group change: twice the largest group
_LONGEST_ID = 128
_LONGEST_TIMER = 2**31 - 1
_CLOCK_SLACK = 86_400


@dataclass(frozen=True, slots=True)
class Arrival:
    """How a spool entry came."""

    at: int
    own_jids: tuple[str, ...]
    secrets: Secrets

    def time_of(self, claimed: int) -> int:
        """A time that cannot be true yields to that of the arrival."""
        return claimed if 0 < claimed <= self.at + _CLOCK_SLACK else self.at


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
    return jid_in("@".join((jid.User, jid.Server)))


def is_out_of_the_way(chat: str) -> bool:
    """Status updates and channels."""
    return chat == "status@broadcast" or chat.endswith("@newsletter")


def is_broadcast_list(chat: str) -> bool:
    return chat.endswith("@broadcast")


def id_of(claimed: str) -> str:
    """Its sender chooses it."""
    return claimed[:_LONGEST_ID].replace("\0", "\ufffd") or "\ufffd"


def seconds_of(claimed: int) -> int:
    return claimed if 0 <= claimed <= _LONGEST_TIMER else 0


def aliases(*jids: str | None) -> list[Event]:
    """These are all one person's."""
    phone = next((jid for jid in jids if jid and is_phone(jid)), None)
    return [Alias(phone=phone, lid=jid) for jid in dict.fromkeys(jids) if jid and is_lid(jid)] if phone else []
