"""The assistant's check-in with the console, which is all that it may ask of it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from recado_core.events import Label

CHECK_IN_PATH = "/assistant-check-in"  # POST an AssistantReport with the assistant's token; get an AssistantConfig
MAX_MODELS = 500

Problem = Literal["", "unreachable", "key_refused", "failing", "unusable", "no_model", "no_tools"]
Pause = Literal["owner_wrote", "too_many_turns"]


class AssistantReport(BaseModel):
    problem: Problem = ""
    models: Annotated[list[Label], Field(max_length=MAX_MODELS)] = []
    paused: dict[Label, Pause] = {}  # by sender's name
    unanswered: list[Label] = []  # the names of those whose last message could not be answered


class SentReply(BaseModel):
    at: datetime
    number: int | None  # of its message, once the archive has it


class AllowedSender(BaseModel):
    name: str  # of its token
    secret: str = Field(repr=False)
    jid: str
    since: datetime  # nothing written before this is answered
    resumed_at: datetime  # when they were last added, which ends a pause
    is_closed: bool = False  # hidden, or on the do-not-contact list
    # From the guard's records, which alone know what the owner approved, edited or let expire.
    answered_through: int = 0  # the last message that a submitted reply had seen
    sent: list[SentReply] = []  # within a day


class AssistantConfig(BaseModel):
    instructions: str = ""
    model: str = ""
    watching_secret: str = Field("", repr=False)  # reads all the senders' chats, and is never put in the model's hands
    senders: list[AllowedSender] = []
