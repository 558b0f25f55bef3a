"""What the readers of other bridges' databases share."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recado_core.events import Attachment, ChatInfo, Contact, Event, Kind, Message
from recado_core.identifiers import is_group, is_person, parse_jid
from recado_worker.importers.batch import MEDIA_TYPES

Row = Mapping[str, Any]

KINDS: Mapping[str, Kind] = {
    "": "text",
    "audio": "voice",
    "image": "photo",
    "video": "video",
    "gif": "video",
    "document": "document",
    "sticker": "sticker",
    "location": "location",
    "live_location": "location",
    "contact": "contact",
    "poll": "poll",
}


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

    @property
    def message(self) -> Message | None:
        return self.events[0] if self.events and isinstance(self.events[0], Message) else None


@dataclass
class BridgeDatabases:
    """A bridge's main database, and what its others add."""

    database: sqlite3.Connection
    others: list[sqlite3.Connection]
    address_of: Callable[[str], str | None]  # bare digits
    owner_names: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class BridgeFormat:
    name: str
    table: str
    columns: set[str]  # that tell it from the others
    convert: Callable[[BridgeDatabases, Row], ConvertedRow]
    names: Callable[[BridgeDatabases], Iterable[Event]]


def columns_of(database: sqlite3.Connection, table: str) -> set[str]:
    """A table's column names. A view has none here, since one in a foreign file could compute for ever."""
    found = database.execute(
        "SELECT c.name FROM sqlite_master, pragma_table_info(?1) c WHERE sqlite_master.name = ?1 AND rootpage > 0",
        [table],
    )
    return {name for (name,) in found}


def select(database: sqlite3.Connection, table: str, rest: str = "", params: Iterable[Any] = ()) -> Iterator[Row]:
    """Yield a table's rows. Forks lack tables and columns: a missing table is empty, and a missing column None."""
    if columns_of(database, table):
        cursor = database.execute(f"SELECT * FROM {table} {rest}", list(params))
        names = [column[0] for column in cursor.description]
        for values in cursor:
            yield defaultdict(lambda: None, zip(names, values, strict=True))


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


def chat_name(written: Any, name: Any) -> Iterator[Event]:
    """Yield the event that names a chat. Its source is not recorded, so it counts as self-chosen and old."""
    jid, name = parse_jid(str(written)), str(name or "")
    if jid and not re.fullmatch(r"(Group )?[+\d\s-]*(@.*)?", name):
        if is_group(jid):
            yield ChatInfo(jid=jid, at=0, subject=name)
        elif is_person(jid):
            yield Contact(jid=jid, at=0, push_name=name)
