"""Edits and deletions, and how far to believe one whose author Evolution does not name."""

from dataclasses import dataclass, replace

from recado_gateway.backends.evolution.messages import MessageKey
from recado_gateway.protos import e2e

_BEFORE_ANY_EDIT = 1  # as a time: a mere mark must yield to an edit with an author, whichever comes first


@dataclass(frozen=True)
class Amendment:
    content: e2e.Message
    at: int
    author: MessageKey | None = None

    def trusted_form(self, original: MessageKey) -> tuple[MessageKey, e2e.Message, int]:
        """Return the author, content and time to trust. Anyone who knows a message's id can send an amendment of it."""
        if self.author:
            return replace(self.author, chat=original.chat, chat_alias=""), self.content, self.at
        if original.is_from_a_contact:  # only they and the owner know the id
            return original, self.content, self.at
        return original, edit(original.id, e2e.Message()), _BEFORE_ANY_EDIT


def edit(message_id: str, content: e2e.Message) -> e2e.Message:
    """Build an edit. With no content, it keeps the text and marks the message as changed."""
    return e2e.Message(protocolMessage={"type": "MESSAGE_EDIT", "key": {"ID": message_id}, "editedMessage": content})


def revocation(message_id: str) -> e2e.Message:
    return e2e.Message(protocolMessage={"type": "REVOKE", "key": {"ID": message_id}})
