"""What the CLI, the console and the workers say to each other about imports and forgetting."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.events import Label
from recado_core.i18n import _

MAX_IMPORT_BYTES = 256 << 30  # the WhatsApp folder of a full phone
SQLITE_MAGIC = b"SQLite format 3\0"

DateOrder = Literal["day-first", "month-first", "year-first"]
WhatsAppApp = Literal["", "whatsapp", "business"]  # which to take, where a backup holds both


class ImportOptions(BaseModel):
    """The owner's options. An empty one is inferred where possible, and asked for otherwise."""

    chat: Label = ""
    me: Label = ""
    dates: DateOrder | Literal[""] = ""
    timezone: Label = ""
    yes: bool = False  # go on without asking, after a backup's preview or a warning


class ImportArguments(ImportOptions):
    """The arguments of an import job."""

    upload: str
    file_name: Label = ""


class ImportChoice(BaseModel):
    value: str
    label: str


class ImportQuestion(BaseModel):
    option: Literal["chat", "me", "dates", "timezone", "yes"]
    sentence: str
    choices: list[ImportChoice] = []
    is_open: bool = False  # an answer need not be one of the choices

    @classmethod
    def to_confirm(cls, sentence: str) -> "ImportQuestion":
        return cls(option="yes", sentence=sentence, choices=[ImportChoice(value="yes", label=_("Yes, import it"))])


class JobReport(BaseModel):
    """The result of a job."""

    sentences: list[str] = []
    counts: dict[str, int] = {}
    question: ImportQuestion | None = None  # nothing was imported, and the upload waits for the answer
    asked_of: ImportArguments | None = None  # to go on with, since a finished job's arguments are wiped
    import_id: int | None = None
    jid: str = ""  # whom the sentences name, so that forgetting them removes this too


class ImportSummary(BaseModel):
    """One import, as the list shows it."""

    id: int
    started_at: datetime
    state: Literal["running", "done", "incomplete"]
    source: str  # `export`, `Android`, `iPhone`, or the other program's name
    file_name: str
    chat: str | None  # the JID, for a chat export
    messages: int
    files: int
    description: str


def undo_warning() -> str:
    return _(
        "The messages, files and names that it added are removed. Whatever WhatsApp itself delivered stays, and so do "
        "blocks and vocabulary."
    )


def no_such_import() -> Refusal:
    return Refusal(_("There is no such import. It may have been undone already."), 404)


def transfer_path(settings: Settings, name: str) -> Path:
    return settings.folder("transfers") / name


def import_is_too_large() -> Refusal:
    sentence = _("An import may have {size} GB at most. Import it without its media, or in parts.")
    return Refusal(sentence.format(size=MAX_IMPORT_BYTES >> 30), 413)
