"""Reading protobufs whose definitions are not published, by field number."""

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet


def values_at(data: object, *path: int) -> list[Any]:
    """Return every value at this path of field numbers: bytes or integers. What is no protobuf has none."""
    if not path:
        return [data]
    if not isinstance(data, bytes):
        return []
    try:
        fields: Any = UnknownFieldSet(Empty.FromString(data))
    except DecodeError:
        return []
    return [value for field in fields if field.field_number == path[0] for value in values_at(field.data, *path[1:])]


def bytes_at(data: object, *path: int) -> bytes:
    return next((value for value in values_at(data, *path) if isinstance(value, bytes)), b"")


def text_at(data: object, *path: int) -> str:
    return bytes_at(data, *path).decode(errors="replace")


def number_at(data: object, *path: int) -> int:
    return next((value for value in values_at(data, *path) if isinstance(value, int)), 0)
