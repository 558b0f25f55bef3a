"""What people and groups are called. Only a name from the owner's address book is shown unmarked."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from recado_core.i18n import _, current_locale
from recado_core.identifiers import format_phone, is_group, is_lid, is_phone
from recado_core.text.escaping import clipped, escape_text, plain_name
from recado_core.text.folding import fold

SELF_CHOSEN = "~"  # as WhatsApp marks them
CHAT_COLUMNS = "id, jid, name, saved_name, is_self"

_WORDS_FOR_THE_OWNER = frozenset({"me", "eu", "yo", "you", "voce", "owner", "someone", "alguem"})


@dataclass(frozen=True)
class ChatRow:
    """The `CHAT_COLUMNS` of a row of `chat` or `person`."""

    id: int
    jid: str
    name: str | None = None
    saved_name: str | None = None
    is_self: bool = False


@dataclass(frozen=True, slots=True)
class ChatRef:
    """A person or a group, as readers are shown it."""

    id: int
    jid: str
    name: str
    is_saved: bool
    is_self: bool
    is_group: bool
    number: str  # formatted; empty where it is not known
    label: str  # safe inside a line: `Ana Souza`, `~Ana`, `Obra (group)`, `me`

    @classmethod
    def of(cls, row: ChatRow) -> Self:
        return cls(row.id, row.jid, *_described(row.jid, row.name, bool(row.saved_name), row.is_self, current_locale()))

    @property
    def title(self) -> str:
        """The label and the address, which tell it from any other and name it again as `chat`."""
        address = self.number or self.jid
        return self.label if address in self.label else f"{self.label} · {address}"


def someone() -> str:
    """Return the word for an author who is hidden, or whom WhatsApp did not name."""
    return _("someone")


@lru_cache(maxsize=8192)
def _described(
    jid: str, name: str | None, is_saved: bool, is_self: bool, locale: str
) -> tuple[str, bool, bool, bool, str, str]:
    number = format_phone(jid) if is_phone(jid) else ""
    if is_self:
        label = _("me")
    elif is_group(jid):
        label = _("{subject} (group)").format(subject=plain_name(name or "") or _("no subject"))
    elif shown := clipped(escape_text(name or "").replace(":", " "), 80) if is_saved else plain_name(name or ""):
        label = shown if is_saved else SELF_CHOSEN + shown
        if fold(shown) in _WORDS_FOR_THE_OWNER:
            label = f"{label} ({number or jid})"
    else:
        label = number or (jid if is_lid(jid) else someone())
    return name or "", is_saved, is_self, is_group(jid), number, label
