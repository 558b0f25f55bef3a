"""A message on its way out, as the guard hands it to the gateway."""

from typing import Annotated, Literal

from pydantic import Field

from recado_core.events import Jid, MediaType, Model
from recado_core.identifiers import is_group


class OutgoingFile(Model):
    """A file of the media folder. The gateway reads it by its hash, and sends nothing if the bytes differ."""

    type: Literal["file"] = "file"
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    media_type: MediaType
    mime: str
    file_name: str = ""
    seconds: int = 0
    is_voice_note: bool = False
    upload: str = ""  # what the backend's upload returned


class OutgoingLocation(Model):
    type: Literal["location"] = "location"
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]
    name: str = ""
    address: str = ""


class ContactCard(Model):
    name: str
    phones: list[str] = Field(default_factory=list)
    emails: list[str] = Field(default_factory=list)
    organization: str = ""


class OutgoingContacts(Model):
    type: Literal["contacts"] = "contacts"
    cards: list[ContactCard]


OutgoingAttachment = OutgoingFile | OutgoingLocation | OutgoingContacts


class Quoted(Model):
    """The message that is replied or reacted to."""

    id: str
    author: Jid | None  # None: the owner
    text: str
    group: Jid | None = None  # where it was written, for a private reply


class Outgoing(Model):
    jid: Jid
    text: str  # a file's caption, or a reaction's emoji
    quote: Quoted | None = None
    is_reaction: bool = False  # to `quote`
    attachment: OutgoingAttachment | None = None
    timer: int = 0
    timer_set_at: int = 0

    @property
    def is_to_group(self) -> bool:
        return is_group(self.jid)


class GroupFacts(Model):
    size: int
    may_write: bool  # the account is a member, and an admin if only admins may write
