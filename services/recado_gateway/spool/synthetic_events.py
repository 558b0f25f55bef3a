"""Messages that the library raises no event for, in the form in which it would."""

from recado_core.identifiers import server_of, user_of
from recado_gateway.protos import e2e, library


def library_jid(jid: str) -> library.JID:
    user, server = user_of(jid), server_of(jid)
    return library.JID(User=user, Server=server, RawAgent=0, Device=0, Integrator=0, IsEmpty=False)


def message_event(chat: str, sender: str, from_me: bool, message_id: str, at: float, message: e2e.Message) -> bytes:
    """The payload of a spool entry of the kind `Message`."""
    source = {"Chat": library_jid(chat), "Sender": library_jid(sender), "IsFromMe": from_me}
    info = {"MessageSource": source, "ID": message_id, "Timestamp": int(at * 1000)}
    return bytes(library.Message(Info=info, Message=message).SerializePartialToString())
