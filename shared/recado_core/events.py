"""Our own events: what every backend and importer produces, and the archive takes in any order, any number of times.

Addresses are JIDs as `identifiers.parse_jid` spells them. Times are Unix seconds.
"""

import hashlib
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from recado_core.text.characters import storable

MAX_TEXT = 131_072  # twice what WhatsApp's apps let a person send
MAX_LABEL = 512
MOST_CHOICES = 100  # in one vote
LAST_TIME = 4_102_444_800  # the year 2100

Text = Annotated[str, AfterValidator(lambda text: storable(text[:MAX_TEXT]))]
Label = Annotated[str, AfterValidator(lambda text: storable(text[:MAX_LABEL]))]
Jid = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}@[a-z.]{1,32}$")]
MessageId = Annotated[str, Field(pattern=r"^[^\x00]{1,128}$")]
Time = Annotated[int, Field(ge=0, le=LAST_TIME)]
Seconds = Annotated[int, Field(ge=0, lt=2**31)]
Digest = Annotated[bytes, Field(min_length=32, max_length=32)]
OptionDigest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

MediaType = Literal["audio", "image", "video", "document"]
Kind = Literal[
    "text",
    "voice",
    "audio",
    "photo",
    "video",
    "document",
    "sticker",
    "album",
    "location",
    "contact",
    "poll",
    "event",
    "business",
    "call",
    "notice",
    "view_once",
    "disappeared",
    "undecryptable",
    "unknown",
]


class Model(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True)


class Attachment(Model):
    """A message's file. All of it is the sender's claim, until the bytes have been checked against `sha256`."""

    media_type: MediaType  # chooses the decryption keys: a sticker is an image
    mime: Label = ""
    file_name: Label = ""
    seconds: Seconds | None = None
    size: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    sha256: Digest | None = None
    enc_sha256: Digest | None = None
    media_key: Digest | None = None
    direct_path: Text = ""


class Quote(Model):
    """What a reply quotes. The replier writes it, so its text is shown only while the archive lacks the original."""

    id: MessageId
    sender: Jid | None = None
    text: Text = ""
    chat: Jid | None = None  # where the original is, if not in the reply's chat: as with "Reply privately"


class Authored(Model):
    chat: Jid
    sender: Jid | None = None  # read only in groups, and not for the owner
    from_me: bool = False
    at: Time


class Message(Authored):
    type: Literal["message"] = "message"
    id: MessageId
    kind: Kind = "text"
    text: Text = ""  # all that is searchable: a caption, a poll's options, a place's address
    detail: dict[Label, Text | int] | None = None  # what labels need: see `recado_core.render.labels`
    mentions: list[Jid] | None = None  # each stands in the text as `@` and its digits
    quote: Quote | None = None
    forwarded: bool = False
    attachment: Attachment | None = None
    expires_in: Seconds = 0  # the disappearing timer it was sent under
    has_call_id: bool = False  # a call as it rang or was logged; its row in the chat has another id
    origin: Literal["live", "history", "import"] = "live"


class Edit(Authored):
    type: Literal["edit"] = "edit"
    target: MessageId
    text: Text | None = None  # None leaves it; with no `detail` either, the edit could not be decrypted
    detail: dict[Label, Text | int] | None = None  # laid over the message's
    mentions: list[Jid] | None = None


class Revoke(Authored):
    type: Literal["revoke"] = "revoke"
    target: MessageId


class Reaction(Authored):
    type: Literal["reaction"] = "reaction"
    target: MessageId
    emoji: Label = ""  # empty takes it back


class Keep(Authored):
    """Spares a disappearing message ("Keep in chat"), or undoes that. Anyone in the chat may do either."""

    type: Literal["keep"] = "keep"
    target: MessageId
    is_kept: bool = True


class Vote(Authored):
    """Someone's whole vote in a poll, in place of their earlier one. Choosing nothing withdraws it."""

    type: Literal["vote"] = "vote"
    target: MessageId
    # The `option_digest` of each choice. None: it could not be decrypted.
    choices: Annotated[list[OptionDigest], Field(max_length=MOST_CHOICES)] | None = None


class ControlMessage(Authored):
    """What was delivered under this id has no line of its own, so a placeholder that waited for it goes."""

    type: Literal["control"] = "control"
    id: MessageId


def option_digest(name: str) -> str:
    """Return what stands for a poll's option in a vote."""
    return hashlib.sha256(name.encode()).hexdigest()


class Alias(Model):
    """These two addresses are one person."""

    type: Literal["alias"] = "alias"
    phone: Jid
    lid: Jid


class Contact(Model):
    """A person's names. None leaves one as it is, and an empty `saved_name` says that they left the address book."""

    type: Literal["contact"] = "contact"
    jid: Jid
    at: Time  # a push name yields only to a later one
    saved_name: Label | None = None
    business_name: Label | None = None
    push_name: Label | None = None


class ChatInfo(Model):
    """Facts about a chat. None leaves one as it is. Subject, description and timer yield only to later ones."""

    type: Literal["chat"] = "chat"
    jid: Jid
    at: Time
    subject: Label | None = None  # of a group
    description: Text | None = None
    timer: Seconds | None = None  # for disappearing messages; 0 is off
    locked: bool = False  # on the phone, so it starts hidden
    promoted: list[Jid] | None = None  # are admins from `at` on
    demoted: list[Jid] | None = None  # stop being admins at `at`


class Members(Model):
    """A group's whole list of members, or a change to it. Each yields only to a later one."""

    type: Literal["members"] = "members"
    jid: Jid
    at: Time
    everyone: list[Jid] = []  # empty says nothing
    admins: list[Jid] = []  # all of them; empty says nothing
    joined: list[Jid] = []
    left: list[Jid] = []


class ChatFlags(Model):
    """How the owner has filed a chat on the phone. None leaves one as it is, and each yields only to a later one."""

    type: Literal["chat_flags"] = "chat_flags"
    jid: Jid
    at: Time
    archived: bool | None = None
    pinned: bool | None = None
    muted_until: Time | None = None  # 0 is not muted, and `LAST_TIME` is always


class PhoneSettings(Model):
    type: Literal["phone_settings"] = "phone_settings"
    unarchives_chats: bool  # at a new message: "Keep chats archived" is off


class Account(Model):
    """Whose WhatsApp this is."""

    type: Literal["account"] = "account"
    phone: Jid
    lid: Jid | None = None
    name: Label = ""


class HistoryProgress(Model):
    """The phone sends the history in up to three phases, and counts each to 100."""

    type: Literal["history"] = "history"
    phase: Literal["initial", "recent", "full"]
    percent: Annotated[int, Field(ge=0, le=100)]


class Unreadable(Model):
    """Something that the gateway could not convert. It becomes a dead letter, which is counted and shown."""

    type: Literal["unreadable"] = "unreadable"
    reason: Label  # the error's type, never its text
    chat: Jid | None = None
    payload: bytes = b""


Amendment = Edit | Revoke | Reaction | Keep | Vote
ChatFacts = ChatInfo | ChatFlags | Members
AccountFacts = PhoneSettings | Account | HistoryProgress
Event = Message | ControlMessage | Amendment | Alias | Contact | ChatFacts | AccountFacts | Unreadable

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
