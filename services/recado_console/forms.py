"""Describes forms as data, and keeps what was typed into them.

Each form carries its id and, for each field, the value that it was drawn with. So a save can tell what the owner
changed from what another device has changed since, and a form that comes back shows only its own unsaved values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Literal

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.characters import storable
from recado_core.text.escaping import clipped

ORIGINAL = "original:"  # before a field's name: the hidden field with the value that it was drawn with


@dataclass(frozen=True)
class Field:
    name: str
    kind: Literal["text", "url", "number", "checkbox", "select", "radio", "textarea"]
    label: str
    hint: str = ""
    value: str | int | bool = ""
    options: Mapping[str, str] = field(default_factory=dict)  # a value's label; for a radio, its hint on a second line
    limits: tuple[int, int] | None = None
    fixed_by: str = ""  # the environment variable that pins it


@dataclass(frozen=True)
class Section:
    title: str
    fields: Sequence[Field]
    about: str = ""
    button: tuple[str, str] | None = None  # its label, and where it posts the form to instead of saving it


class EditConflict(Refusal):
    """Raised when a field was changed both on this form and, since the form was drawn, elsewhere."""

    def __init__(self, fields: Sequence[Field]) -> None:
        change = _("“{label}” was changed elsewhere after this page was opened. It is now: {value}")
        lines = [change.format(label=field.label, value=_in_words(field)) for field in fields]
        advice = _("Nothing was saved. What you typed is below: save again to use it instead.")
        super().__init__("\n".join([*lines, advice]), HTTPStatus.CONFLICT)
        self.originals = {ORIGINAL + field.name: as_posted(field.value) for field in fields}


def as_posted(value: str | int | bool) -> str:
    """Return a value as it is read back from a form."""
    if isinstance(value, bool):
        return "on" if value else ""
    return storable(str(value)).replace("\r\n", "\n").strip()


def changed_fields(posted: Mapping[str, str], fields: Iterable[Field]) -> dict[str, str | bool]:
    """Return what the owner changed on this form, given the fields with their values as stored now."""
    changes: dict[str, str | bool] = {}
    conflicts = []
    for each in fields:
        stored, typed = as_posted(each.value), posted.get(each.name, "")
        original = posted.get(ORIGINAL + each.name, stored)
        if not each.fixed_by and typed not in (original, stored):
            changes[each.name] = bool(typed) if each.kind == "checkbox" else typed
            if original != stored:
                conflicts.append(each)
    if conflicts:
        raise EditConflict(conflicts)
    return changes


def merge_lines(original: str, typed: str, stored: str) -> str:
    """Apply the lines added and removed elsewhere since `original` to a list as it was typed."""
    before, mine, now = (set(text.splitlines()) for text in (original, typed, stored))
    added = [line for line in stored.splitlines() if line not in before and line not in mine]
    return "\n".join(added + [line for line in typed.splitlines() if line in now or line not in before])


class FormState:
    """Gives a template each field's value: an unsaved one, if its form has come back, else the stored one."""

    def __init__(self, posted: Mapping[str, str]) -> None:
        self._posted, self._form_id = posted, ""
        self.hidden: dict[str, str] = {}
        self.has_unsaved = False

    def begin(self, form_id: str) -> str:
        """Start the next form of the page, and return its id."""
        self._form_id, self.hidden, self.has_unsaved = form_id, {}, False
        return form_id

    def get(self, name: str, stored: str | int | bool = "") -> str | int | bool:
        original = self.hidden[ORIGINAL + name] = as_posted(stored)
        # A browser posts nothing for a box that is not ticked.
        typed = self._posted.get(name, "" if isinstance(stored, bool) else original)
        drawn_with = self._posted.get(ORIGINAL + name, original)
        if self._posted.get("form_id") != self._form_id or typed in (drawn_with, original):
            return stored
        self.hidden[ORIGINAL + name], self.has_unsaved = drawn_with, True
        return typed


def _in_words(field: Field) -> str:
    value = as_posted(field.value)
    return clipped(field.options[value].partition("\n")[0] if value in field.options else value, 2000) or _("(empty)")
