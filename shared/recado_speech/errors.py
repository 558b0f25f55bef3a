"""The ways a transcription fails. Messages are for the owner, and never hold speech, a hint or a key."""


class SpeechError(Exception):
    pass


class RetryableError(SpeechError):
    """Worth another try, no sooner than `retry_after` seconds when the other side said so."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadAudioError(SpeechError):
    """Final for this file; other files will work."""


class NoSoundError(BadAudioError):
    """The file is whole but has no sound track, as WhatsApp's GIFs have none."""


class ConfigurationError(SpeechError):
    """No file will work until something is fixed: a missing model, a refused key."""
