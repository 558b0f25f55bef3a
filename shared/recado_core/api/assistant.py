"""The assistant's check-in with the console, which is all that it may ask of it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from recado_core.events import Label

CHECK_IN_PATH = "/assistant-check-in"  # POST a AssistantReport with the assistant's token, and get a AssistantConfig
MAX_MODELS = 500

Problem = Literal["", "unreachable", "key_refused", "failing", "unusable", "no_model", "no_tools"]
Pause = Literal["owner_wrote", "too_many_turns"]


class AssistantReport(BaseModel):
    problem: Problem = ""
    models: Annotated[list[Label], Field(max_length=MAX_MODELS)] = []
    paused: dict[Label, Pause] = {}  # by sender's name


class AllowedSender(BaseModel):
    name: str  # of its token
    secret: str = Field(repr=False)
    jid: str
    since: datetime  # nothing written before this is answered


class AssistantConfig(BaseModel):
    instructions: str = ""
    model: str = ""
    watching_secret: str = Field("", repr=False)  # reads all the senders' chats, and is never put in the model's hands
    senders: list[AllowedSender] = []
