"""Reads Baileys' JSON into protobufs. It spells bytes and long numbers in several ways, and names in another case."""

import base64
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from google.protobuf.message import Message as Proto

from recado_core.identifiers import parse_jid
from recado_core.text.characters import storable
from recado_gateway.convert.recovery import FAULTS_OF_CONTENT

Json = dict[str, Any]
P = TypeVar("P", bound=Proto)

_DEEPEST = 40  # what lies deeper is left out, and its message shows as unknown


def fill(proto: P, source: object, depth: int = 0) -> P:
    """Fill a protobuf from JSON, leaving out any value that does not fit its field."""
    fields = _fields_of(proto.DESCRIPTOR)
    for name, value in object_in(source).items():
        if value is None or (field := fields.get(name.lower())) is None:
            continue
        for item in items_in(value) if field.is_repeated else [value]:
            with suppress(*FAULTS_OF_CONTENT):
                _put(proto, field, item, depth)
    return proto


def _put(proto: Proto, field: Any, value: Any, depth: int) -> None:
    place = getattr(proto, field.name)
    if field.message_type:
        if isinstance(value, dict) and depth < _DEEPEST:
            part = place.add() if field.is_repeated else place
            part.SetInParent()
            fill(part, value, depth + 1)
    elif field.is_repeated:
        place.append(_scalar(field, value))
    else:
        setattr(proto, field.name, _scalar(field, value))


@cache
def _fields_of(descriptor: Any) -> dict[str, Any]:
    return {field.name.lower(): field for field in descriptor.fields}


def _scalar(field: Any, value: Any) -> Any:
    if field.type == field.TYPE_STRING:
        return text_in(value)
    if field.type == field.TYPE_BYTES:
        return _bytes(value)
    if field.enum_type and isinstance(value, str) and not value.isdecimal():
        return field.enum_type.values_by_name[value].number
    if field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT):
        return float(value)
    return value is True if field.type == field.TYPE_BOOL else number_in(value)


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return base64.urlsafe_b64decode(f"{value}==")  # which takes the standard alphabet too
    if isinstance(value, dict):
        value = value["data"] if "data" in value else [value[index] for index in sorted(value, key=int)]
    return bytes(iter(value))  # never `bytes(n)`, which would make n of them


def number_in(value: Any) -> int:
    """Return the value as a number, or 0."""
    with suppress(*FAULTS_OF_CONTENT):
        return int(value["high"]) * 2**32 + int(value["low"]) % 2**32 if isinstance(value, dict) else int(value)
    return 0


def text_in(value: object) -> str:
    """Return the value as text, without the lone surrogates that JSON can spell."""
    return storable(value) if isinstance(value, str) else ""


def address_in(value: object) -> str:
    return parse_jid(text_in(value)) or ""


def object_in(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def items_in(value: object) -> list[Any]:
    """Return the value as a list: many events hold either one object or a list of them."""
    return value if isinstance(value, list) else [value]
