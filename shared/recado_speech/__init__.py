"""Speech to text, with no database or queue in it. See docs/speech-engine.md."""

import os

from recado_core.config.settings import Settings
from recado_speech.engine import Engine, Progress, Transcript
from recado_speech.errors import BadAudioError, ConfigurationError, NoSoundError, RetryableError, SpeechError

__all__ = [
    "BadAudioError",
    "ConfigurationError",
    "Engine",
    "NoSoundError",
    "Progress",
    "RetryableError",
    "SpeechError",
    "Transcript",
    "open_engine",
]

# Libraries read these when imported, which any module of this package may be the first to do.
# These two report on their use to their makers by default.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
# NumPy's threads would spin, after each spectrogram, on the cores that the model needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def open_engine(settings: Settings) -> Engine:
    """The engine that the settings name. Its libraries load here, so call this after forking."""
    if settings.transcription == "local":
        from recado_speech.local import LocalEngine

        return LocalEngine(settings)
    if settings.transcription == "api":
        from recado_speech.api import ApiEngine

        return ApiEngine(settings)
    raise ConfigurationError("Transcription is off. Set RECADO_TRANSCRIPTION to local or api to turn it on.")
