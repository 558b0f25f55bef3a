"""What the readers of other bridges' databases share."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from recado_core.events import ChatInfo, Contact, Event, Kind
from recado_core.identifiers import is_group, is_person, parse_jid
from recado_core.storage.foreign_sqlite import columns_of
from recado_worker.importers.rows import ConvertedRow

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


def select(database: sqlite3.Connection, table: str, rest: str = "", params: Iterable[Any] = ()) -> Iterator[Row]:
    """Yield a table's rows. Forks lack tables and columns: a missing table is empty, and a missing column None."""
    if columns_of(database, table):
        cursor = database.execute(f"SELECT * FROM {table} {rest}", list(params))
        names = [column[0] for column in cursor.description]
        for values in cursor:
            yield defaultdict(lambda: None, zip(names, values, strict=True))


def chat_name(written: Any, name: Any) -> Iterator[Event]:
    """Yield the event that names a chat. Its source is not recorded, so it counts as self-chosen and old."""
    jid, name = parse_jid(str(written)), str(name or "")
    if jid and not re.fullmatch(r"(Group )?[+\d\s-]*(@.*)?", name):
        if is_group(jid):
            yield ChatInfo(jid=jid, at=0, subject=name)
        elif is_person(jid):
            yield Contact(jid=jid, at=0, push_name=name)
