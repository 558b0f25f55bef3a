"""Every field of WhatsApp's `Message`, and all that nests under it, is read or is listed with a reason."""

from functools import cache

from recado_gateway.convert.content import READERS
from recado_gateway.convert.message import ACTIONS
from recado_gateway.convert.wrappers import IGNORED, WRAPPERS
from recado_gateway.protos import e2e
from tests.gateway.protobufs import NOW, live
from tests.gateway.unread_fields import UNREAD, UNREAD_PROTOCOL_TYPES

_CHECKED_ELSEWHERE = {"Message", "MessageKey", "ContextInfo"}


def test_each_field_of_message_is_read_unwrapped_or_ignored_with_a_reason():
    handled = [*READERS, *ACTIONS, *(WRAPPERS - IGNORED.keys()), *IGNORED, "messageContextInfo"]
    assert sorted(handled) == sorted(e2e.Message.DESCRIPTOR.fields_by_name)


def test_each_type_of_protocol_message_is_read_or_listed():
    def is_read(name):
        return live({"protocolMessage": {"type": name, "key": {"ID": "T"}, "editedMessage": {"conversation": "x"}}})

    types = e2e.ProtocolMessage.Type.DESCRIPTOR.values_by_name
    assert {name for name in types if not is_read(name)} == set(UNREAD_PROTOCOL_TYPES.split())


def values_for(field):
    """Values that should each give another result, if the field is read."""
    if field.enum_type:
        return [value.number for value in field.enum_type.values]
    if field.name.endswith("JSON"):
        return ['{"title": "one"}', '{"title": "two"}']
    if field.name == "vcard":
        return ["TEL:1", "TEL:2"]
    by_type = {
        field.TYPE_STRING: ["1@g.us", "2@g.us", "payment_info"],
        field.TYPE_BYTES: [b"a" * 32, b"b" * 32],
        field.TYPE_BOOL: [False, True],
    }
    return by_type.get(field.type, [100, NOW])


def put(part, field, value):
    if field.is_repeated:
        getattr(part, field.name)[:] = [value]
    else:
        setattr(part, field.name, value)


def is_read(path):
    """Whether the last field changes the events, by itself or with its neighbours filled in."""

    def events(value, with_neighbours):
        part = message = e2e.Message()
        for field in path[:-1]:
            part = getattr(part, field.name)
            part = part.add() if field.is_repeated else part
            if field.name == "extendedTextMessage" and len(path) > 2:
                part.text = "see @1@g.us"
        for other in part.DESCRIPTOR.fields if with_neighbours and len(path) > 1 else ():
            if not (other.message_type or other.containing_oneof or other.name == "viewOnce"):
                put(part, other, values_for(other)[0])
        put(part, path[-1], value)
        return repr(live(message, id="M"))

    return any(len({events(value, filled) for value in values_for(path[-1])}) > 1 for filled in (True, False))


@cache
def fields_found():
    """Each nested field as `Type.field`, with whether some path to it is read. What is listed is not entered."""
    found = {}

    def visit(path):
        field = path[-1]
        name = f"{field.containing_type.name}.{field.name}"
        inner = field.message_type
        if inner is None:
            found[name] = found.get(name) or is_read(path)
        elif name in UNREAD:
            found[name] = False
        elif inner.name not in _CHECKED_ELSEWHERE and sum(it.message_type is inner for it in path) == 1:
            for each in inner.fields:
                visit([*path, each])

    top = e2e.Message.DESCRIPTOR.fields_by_name
    for name in READERS:
        visit([top[name]])
    context = e2e.ExtendedTextMessage.DESCRIPTOR.fields_by_name["contextInfo"]
    for field in context.message_type.fields:
        visit([top["extendedTextMessage"], context, field])
    return found


def test_each_nested_field_is_read_or_listed_with_a_reason():
    unread = {name for name, read in fields_found().items() if not read}
    assert sorted(unread - UNREAD.keys()) == [], "read these, or list them in unread_fields.py"
    assert sorted(UNREAD.keys() - unread) == [], "these are read, or gone"
