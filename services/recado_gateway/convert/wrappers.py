"""Getting to a message's content, through wrappers in any order and to any depth."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from recado_gateway.convert import business
from recado_gateway.protos import e2e

_FIELDS = e2e.Message.DESCRIPTOR.fields


def _having(inner: str) -> frozenset[str]:
    return frozenset(f.name for f in _FIELDS if f.message_type and inner in f.message_type.fields_by_name)


WRAPPERS = frozenset({"deviceSentMessage", "commentMessage"}).union(
    field.name for field in _FIELDS if field.message_type is e2e.FutureProofMessage.DESCRIPTOR
)
_VIEW_ONCE_WRAPPERS = frozenset(name for name in WRAPPERS if name.startswith("viewOnce"))
_WITH_VIEW_ONCE, WITH_CONTEXT = _having("viewOnce"), _having("contextInfo")

# The fields of `Message` that become nothing, each with its reason.
IGNORED = {
    name: reason
    for reason, names in {
        "it holds keys": """senderKeyDistributionMessage fastRatchetKeySenderKeyDistributionMessage groupRootKeyShare
            rootSecretDistributeMessage call""",
        "devices keep each other in step with it": "stickerSyncRmrMessage chat botPlatformRegistrationSuccessMessage",
        "status updates and channels stay out of the archive": """groupStatusMessage groupStatusMessageV2
            statusNotificationMessage statusLinkPreviewMetadata newsletterAdminProfileStatusMessage""",
    }.items()
    for name in names.split()
}


@dataclass(slots=True)
class Unwrapped:
    name: str = ""  # of the field that holds the content; empty if there is none
    value: Any = None
    view_once: bool = False
    secret: bytes = b""
    comments_on: str = ""  # the id of a community's announcement
    association: e2e.MessageAssociation | None = None


def unwrap(message: e2e.Message, view_once: bool = False) -> Unwrapped:
    """Open every wrapper. It ends because protobuf refuses to parse beyond a depth of 100."""
    opened = Unwrapped(view_once=view_once)
    while True:
        name, has_ignored = "", False
        value: Any = None
        for field, part in message.ListFields():
            if (found := field.name) == "messageContextInfo":
                opened.secret = opened.secret or part.messageSecret
                if part.HasField("messageAssociation"):
                    opened.association = part.messageAssociation
            elif found in IGNORED:
                has_ignored = True
            elif not value:  # some clients put an empty text before the content
                name, value = found, part
        if name not in WRAPPERS:
            break
        opened.view_once |= name in _VIEW_ONCE_WRAPPERS
        if name == "commentMessage":
            opened.comments_on = value.targetMessageKey.ID
        if not value.HasField("message"):
            opened.name = name
            return opened
        message = value.message

    if name in _WITH_VIEW_ONCE and value.viewOnce:
        opened.view_once = True
    elif name in business.READERS:  # menus are sent in that wrapper only so that more apps show them
        opened.view_once = False
    elif not name and not has_ignored and (newer := UnknownFieldSet(message)):
        name = f"field {newer[0].field_number}"
    opened.name, opened.value = name, value
    return opened
