"""Transcribe through any service with OpenAI's /audio/transcriptions."""

import io
import math
import re
import wave
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path

import httpx2
import numpy as np
from tenacity import Retrying, retry_if_exception, stop_after_attempt

from recado_core.config.settings import Settings
from recado_core.i18n import _
from recado_speech import checks
from recado_speech.audio import RATE
from recado_speech.engine import Engine, Progress, Segment, Transcript, join_segments, language_code
from recado_speech.errors import BadAudioError, ConfigurationError, RetryableError, SpeechError
from recado_speech.pieces import BRIEF_SECONDS, LONGEST_SECONDS, Piece
from recado_speech.slices import read_slices

ROUTE = "/audio/transcriptions"
TIMEOUT = httpx2.Timeout(180, connect=10)
WHOLE_FILE_SECONDS, WHOLE_FILE_BYTES = 30, 1_000_000
# Half way through a note, waiting is better than giving up and paying for its first pieces again.
MOST_TRIES, USUAL_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 4, 2.0, 60.0
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600.0

Upload = tuple[str, bytes, str]


class ApiEngine(Engine):
    name = "api"

    def __init__(self, settings: Settings) -> None:
        if not settings.transcription_url:
            raise ConfigurationError(
                _("The api engine needs RECADO_TRANSCRIPTION_URL, such as http://gpu.lan:8000/v1.")
            )
        key = settings.transcription_key.strip()
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError(_("RECADO_TRANSCRIPTION_KEY has characters that no key has. Copy it again."))
        url = httpx2.URL(settings.transcription_url)
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(ROUTE) + ROUTE)
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=TIMEOUT)
        self._language = settings.language
        self.model = settings.transcription_model

    def describe(self) -> list[str]:
        sentence = _("{model} runs on the service at {host}, because RECADO_TRANSCRIPTION is api.")
        return [sentence.format(model=self.model, host=self._url.host)]

    def prepare(self, on_download: Progress | None = None) -> None:
        """Do nothing: there is no model to load."""

    def transcribe(
        self,
        path: Path,
        *,
        hint: str = "",
        language: str = "",
        fallback_language: str = "",
        start: float = 0.0,
        max_seconds: float | None = None,
        on_progress: Progress | None = None,
    ) -> Transcript:
        language = language_code(language or self._language)
        segments: list[Segment] = []
        # A window at a time, since services apply the prompt only to a file's first.
        for part in read_slices(path, start, max_seconds, LONGEST_SECONDS):
            whole = part.start == 0 and part.is_last and part.end <= WHOLE_FILE_SECONDS and len(part.pieces) == 1
            for piece in part.pieces:
                as_it_is = whole and part.container == "ogg" and path.stat().st_size <= WHOLE_FILE_BYTES
                upload = ("note.ogg", path.read_bytes(), "audio/ogg") if as_it_is else _as_wav(piece)
                # Services do not say how sure they are of a language, and a word or two is never enough.
                brief = not segments and len(part.pieces) == 1 and piece.voiced_seconds <= BRIEF_SECONDS
                asked = language or (language_code(fallback_language) if brief else "")
                segments.append(self._transcribe_piece(upload, piece, hint, asked, patient=bool(segments)))
                if on_progress:
                    on_progress(part.start + piece.start, part.file_seconds)
            if on_progress:
                on_progress(part.end, part.file_seconds)
        joined = join_segments(segments)
        language, seconds = language if joined.text else "", part.end - start
        return Transcript(joined.text, language, self.name, self.model, seconds, part.resume_at, joined.is_uncertain)

    def _transcribe_piece(self, upload: Upload, piece: Piece, hint: str, language: str, patient: bool) -> Segment:
        retrying = Retrying(
            retry=retry_if_exception(lambda error: _wait_after(error) <= LONGEST_WAIT_SECONDS),
            wait=lambda state: _wait_after(state.outcome.exception() if state.outcome else None),
            stop=stop_after_attempt(MOST_TRIES if patient else 1),
            reraise=True,
        )
        text = retrying(self._ask, upload, hint, language)
        if piece.may_be_noise and not checks.could_be_said(text, piece, hint):
            return Segment("")
        if checks.echoes(text, hint):
            unhinted = retrying(self._ask, upload, "", language)
            text = unhinted if checks.is_invented(text, unhinted) else text
        return Segment(checks.without_loops(text, piece), checks.loops(text, piece) or checks.is_doubtful(text, piece))

    def _ask(self, upload: Upload, hint: str, language: str) -> str:
        fields = {"model": self.model, "response_format": "json", "prompt": hint, "language": language}
        try:
            response = self._client.post(self._url, data={k: v for k, v in fields.items() if v}, files={"file": upload})
        except httpx2.RequestError as error:
            sentence = _("The transcription service did not answer ({error}).")
            raise RetryableError(sentence.format(error=type(error).__name__)) from None
        if not response.is_success:
            raise _failure(response)
        try:
            return " ".join(response.json()["text"].split())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ConfigurationError(_("RECADO_TRANSCRIPTION_URL answers, but not with a transcript.")) from None


def _failure(response: httpx2.Response) -> SpeechError:
    """Classify a refusal. Its body is never quoted: services repeat the key and the prompt in it."""
    status, body = response.status_code, response.text.lower()
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        sentence = _("The transcription service answered {status}: it refused the key. Check RECADO_TRANSCRIPTION_KEY.")
        return ConfigurationError(sentence.format(status=status))
    if status == HTTPStatus.PAYMENT_REQUIRED or "insufficient_quota" in body:
        sentence = _("The transcription service answered {status}: the account has no credit left.")
        return ConfigurationError(sentence.format(status=status))
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_TIMEOUT) or response.is_server_error:
        sentence = _("The transcription service answered {status}: it is busy or down.")
        return RetryableError(sentence.format(status=status), _retry_after(response.headers.get("Retry-After", "")))
    if status in (400, 413, 415, 422) and not re.search(r"model|language|api.key", body):
        return BadAudioError(f"The transcription service answered {status}: it would not take this audio.")
    sentence = _(
        "The transcription service answered {status}. "
        "Check RECADO_TRANSCRIPTION_URL, RECADO_TRANSCRIPTION_MODEL and RECADO_LANGUAGE."
    )
    return ConfigurationError(sentence.format(status=status))


def _retry_after(header: str) -> float | None:
    """Parse the header, which holds seconds or a date."""
    try:
        if re.fullmatch(r"\d+(\.\d+)?", header):
            seconds = float(header)
        else:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
    return min(max(0.0, seconds), LONGEST_RETRY_AFTER_SECONDS)


def _wait_after(error: BaseException | None) -> float:
    if not isinstance(error, RetryableError):
        return math.inf
    return USUAL_WAIT_SECONDS if error.retry_after is None else error.retry_after


def _as_wav(piece: Piece) -> Upload:
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((piece.samples * 32767).astype(np.int16).tobytes())
    return "note.wav", content.getvalue(), "audio/wav"
