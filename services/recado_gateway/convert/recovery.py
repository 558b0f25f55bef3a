"""Recovering from malformed protobufs, so that no one message costs us another."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, TypeVarTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto

from recado_core.events import Event, Unreadable

# Not the faults of our own disk, which pass.
FAULTS_OF_CONTENT = (DecodeError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

P = TypeVar("P", bound=Proto)
Rest = TypeVarTuple("Rest")


def convert_or_dead_letter(convert: Callable[[P, *Rest], list[Event]], proto: P, *rest: *Rest) -> list[Event]:
    """Convert a protobuf, or return it as a dead letter. Bad UTF-8 is rare, so it is repaired only after a failure."""
    try:
        return convert(proto, *rest)
    except FAULTS_OF_CONTENT:
        try:
            return convert(repaired(proto), *rest)
        except FAULTS_OF_CONTENT as error:
            return [unreadable(error, proto.SerializePartialToString())]


def unreadable(error: Exception, payload: bytes) -> Unreadable:
    return Unreadable(reason=type(error).__name__, payload=payload)


def repaired(proto: P) -> P:
    """Repair, in place, the strings that are not UTF-8, which protobuf hands over as bytes."""
    for field, value in proto.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for part in value if field.is_repeated else [value]:
                repaired(part)
        elif field.type == field.TYPE_STRING and field.is_repeated:
            value[:] = [_as_text(text) for text in value]
        elif field.type == field.TYPE_STRING:
            setattr(proto, field.name, _as_text(value))
    return proto


def _as_text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@cache
def shallow(proto: type[Proto], *unopened: str) -> Any:
    """Return a class that reads the same bytes, but leaves these fields as bytes.

    A parse fails whole if anything in it is nested too deep, and holds everything in memory at once.
    """
    source = proto.DESCRIPTOR.file
    file = descriptor_pb2.FileDescriptorProto(
        name=f"recado/{proto.DESCRIPTOR.full_name}",
        package=f"recado.{source.package}",
        dependency=[source.name, *(dependency.name for dependency in source.dependencies)],
    )
    proto.DESCRIPTOR.CopyToProto(copy := file.message_type.add())
    for field in copy.field:
        if field.name in unopened:
            field.type = field.TYPE_BYTES
            field.ClearField("type_name")
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name[copy.name])
