"""The rows that the guard reads. A query that fills one must name exactly its columns."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from recado_core.api.guard import AttemptState, Decider
from recado_core.identifiers import is_group
from recado_guard.violations import Rule

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


def columns(row_type: "type[DataclassInstance]") -> str:
    return ", ".join(field.name for field in fields(row_type))


@dataclass(frozen=True)
class StoredPreview:
    """A row of `preview`, with what the audit log says of its attempt."""

    code: str
    state: Literal["open", "overtaken", "expired", "scheduled", "declined", "void", "used"]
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
    kind: str
    target: int | None
    digest: str
    original_text: str | None
    group_size: int | None
    last_edit: datetime | None
    send_at: datetime | None
    scheduled_by: Decider | None
    saw_news: bool
    returned_for: Rule | None
    outcome: AttemptState | None
    attempted_at: datetime | None
    error_code: int | None
    wa_id: str | None

    @property
    def is_group(self) -> bool:
        return is_group(self.jid)

    @property
    def quoted_message(self) -> int | None:
        """The number of the message that it replies or reacts to."""
        return self.target if self.kind == "reaction" else self.reply_to

    @property
    def attached_message(self) -> int | None:
        return None if self.kind == "reaction" else self.target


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
