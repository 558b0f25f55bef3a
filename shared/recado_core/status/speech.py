"""The state of the speech engine, and its sentence."""

from dataclasses import dataclass
from typing import Literal

from recado_core.db.connection import Connection
from recado_core.i18n import _


@dataclass(frozen=True)
class SpeechStatus:
    state: Literal["starting", "downloading", "ready", "paused", "off", "stopped"]
    engine: str
    model: str
    percent: int
    reason: str
    waiting: int  # voice notes and other audio

    @property
    def sentence(self) -> str:
        sentences = {
            "starting": _("The speech model is being loaded."),
            "downloading": _("The speech model is being downloaded and prepared ({percent}%). Voice notes wait."),
            "ready": _("Voice notes are transcribed by {model} ({engine})."),
            "paused": _("Transcription is paused, and resumes by itself once this is put right: {reason}"),
            "off": _("Transcription is off. Set RECADO_TRANSCRIPTION to local or api to turn it on."),
            "stopped": _("The transcriber is not running, so voice notes wait. Start Recado again."),
        }
        return sentences[self.state].format(**vars(self))


def speech_status(connection: Connection) -> SpeechStatus:
    (row,) = connection.execute("SELECT * FROM speech_status")
    return SpeechStatus(**row._asdict())
