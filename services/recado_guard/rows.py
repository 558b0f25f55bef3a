"""The rows that the guard reads. A query that fills one must name exactly its columns."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from recado_core.api.guard import AttemptState

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def columns(row_type: "type[DataclassInstance]") -> str:
    return ", ".join(field.name for field in fields(row_type))


@dataclass(frozen=True)
class StoredPreview:
    """A row of `preview`, with what the audit log says of its attempt."""

    code: str
    state: Literal["open", "overtaken", "declined", "void", "used"]
    token_name: str
    token_digest: str
    asked: str
    jid: str
    aliases: list[str]
    text: str
    reply_to: int | None
    prepared_at: datetime
    last_message: int
    last_change: int
    is_asking: bool
    answers: int
    waiting_since: datetime | None
    owner_only: bool
    attempt: UUID | None
    outcome: AttemptState | None
    attempted_at: datetime | None
    error_code: int | None
    wa_id: str | None


@dataclass(frozen=True)
class TokenScope:
    name: str
    reads: list[str] | None
    writes: list[str] | None


@dataclass(frozen=True)
class RecipientChat:
    id: int
    jid: str
    is_self: bool
    message_count: int
    last_at: datetime | None
    last_in_at: datetime | None
    timer: int
    timer_set_at: datetime | None


@dataclass(frozen=True)
class KnownName:
    """What `known_address` says of an address. All is None where it has no such row."""

    main_jid: str | None
    name: str | None
    saved_name: str | None
    is_self: bool | None
