"""A row of another program's database as our events, and what the readers of such rows share."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from recado_core.events import Attachment, Event, Kind, Message
from recado_core.identifiers import is_group, is_person, parse_jid
from recado_worker.importers.batch import MEDIA_TYPES

# What converting a row may raise, since SQLite lets any column hold anything.
UNREADABLE_ROW = (ValueError, TypeError, AttributeError, OverflowError, LookupError)


class NotAChat(Exception):
    """A status update, a broadcast or a channel."""


class ImportedTranscript(NamedTuple):
    raw: str
    text: str
    language: str = ""
    engine: str = ""
    model: str = ""


@dataclass
class ConvertedRow:
    """One row, as events. If it is a message, that comes first."""

    events: list[Event]
    path: str = ""  # of its file, from the database's folder
    transcript: ImportedTranscript | None = None
    responses: list[Event] = field(default_factory=list)  # reactions and votes, which have authors of their own

    @property
    def all_events(self) -> list[Event]:
        return self.events + self.responses if self.responses else self.events

    @property
    def message(self) -> Message | None:
        return self.events[0] if self.events and isinstance(self.events[0], Message) else None


@lru_cache(maxsize=8192)
def chat_of(written: str) -> str:
    jid = parse_jid(written)
    if not jid:
        raise ValueError
    if not (is_person(jid) or is_group(jid)):
        raise NotAChat
    return jid


def person_of(written: str | None) -> str | None:
    jid = parse_jid(written or "")
    return jid if jid and is_person(jid) else None


def attachment_of(kind: Kind, **fields: Any) -> Attachment | None:
    """Build the attachment for a media message, without any key or hash of the wrong length."""
    if kind not in MEDIA_TYPES:
        return None
    for name in ("sha256", "enc_sha256", "media_key"):
        if not (isinstance(fields.get(name), bytes) and len(fields[name]) == 32):
            fields[name] = None
    return Attachment(media_type=MEDIA_TYPES[kind], **{name: value for name, value in fields.items() if value})
