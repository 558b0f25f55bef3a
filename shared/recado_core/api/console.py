"""The requests and responses of the owner's routes, which the console serves and the CLI calls."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from recado_core.api.gateway import Pairing
from recado_core.api.heartbeat import State
from recado_core.config.preferences import Preferences
from recado_core.events import Label
from recado_core.people.names import ChatRef


class ChatRequest(BaseModel):
    chat: Label


class ActionResult(BaseModel):
    sentence: str


class HiddenChat(BaseModel):
    party: ChatRef
    title: str
    messages: int
    was_locked: bool


class StatusReport(BaseModel):
    state: State
    sentence: str
    since: datetime
    backend: str
    account: str  # its number; empty until the first pairing
    account_name: str
    messages: int
    chats: int
    first_message_at: datetime | None
    catching_up: bool
    history_percent: int | None
    events_waiting: int  # heard, and not yet in the archive
    events_set_aside: int
    voice_notes_waiting: int
    indexing_waiting: int  # 0 once everything stored can be found in every way
    indexing_sentence: str
    transcription: str
    transcription_sentence: str
    assistant: str  # in a sentence; empty while it is off
    console_url: str


class StartPairing(BaseModel):
    phone: Label = ""  # as typed
    accept_other_account: bool = False


class PairingState(Pairing):
    question: str = ""  # in the state `other_account`
    about_code: str = ""  # how the typed number was read: without its country code, it may be another country's


class ClientSetup(BaseModel):
    name: str
    how: str
    paste: str


class SignInLink(BaseModel):
    url: str


class ConnectInfo(BaseModel):
    clients: list[ClientSetup]
    console_url: str
    sign_in_url: str
    only_this_machine: bool


class TokenRequest(BaseModel):
    name: Label
    read_only: bool = False
    chats: list[Label] | None = None  # None: all that are not hidden


class TokenInfo(BaseModel):
    name: str
    rights: str  # in words
    read_only: bool
    chats: list[str] | None  # their titles
    created_at: datetime
    is_main: bool


class NewToken(TokenInfo):
    secret: str  # shown this once: only its digest is kept


class WebhookRequest(BaseModel):
    url: str
    token: Label  # its name


class WebhookInfo(WebhookRequest):
    id: int
    is_failing: bool
    sentence: str


class NewWebhook(WebhookInfo):
    secret: str


class WordsRequest(BaseModel):
    text: str  # as a file would hold it


class PackRequest(BaseModel):
    name: str
    text: str | None = None  # None: a built-in one


class PackInfo(BaseModel):
    name: str
    words: int
    is_installed: bool


class VocabularyOverview(BaseModel):
    own: str
    packs: list[PackInfo]  # the base first, then the installed and the built-in ones
    chat: str  # whose hint this is, if anyone's
    hint: str


class PreferenceState(BaseModel):
    in_force: Preferences
    stated: dict[str, Any]  # by the owner or the environment; the rest are defaults, or follow the paired number
    pinned: set[str]
