import json
from datetime import UTC, datetime, timedelta
from email import message_from_bytes
from email.utils import format_datetime
from types import SimpleNamespace

import numpy as np
import pytest

from recado_core.config.settings import Settings
from recado_speech import BadAudioError, ConfigurationError, RetryableError, activity, open_engine
from tests.speech.clips import GARDEN, GARDEN_TEXT, THANKS, TRAIN, joined, noises, silence, write_audio
from tests.speech.stand_in import serving

KEY = "sk-invented"


def said(text):
    return 200, {}, json.dumps({"text": text}).encode()


@pytest.fixture
def service():
    def answer(request, body):
        form = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + body)
        fields = {p.get_param("name", header="Content-Disposition"): p.get_payload(decode=True) for p in form.walk()}
        service.asked.append(SimpleNamespace(path=request.path, key=request.headers["Authorization"], fields=fields))
        return service.answers.pop(0)

    def engine(path="/v1", key=KEY):
        return open_engine(Settings(transcription="api", transcription_url=url + path, transcription_key=key))

    with serving(answer) as url:
        service = SimpleNamespace(asked=[], answers=[], engine=engine)
        yield service


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/audio/transcriptions"])
def test_a_note_goes_out_with_its_model_hint_language_and_key(service, path):
    service.answers = [said(" The garden\n")]
    result = service.engine(path).transcribe(GARDEN, hint="Ana Souza", language="en-GB")
    assert (result.text, result.language, result.engine, result.model) == ("The garden", "en", "api", "whisper-1")
    (asked,) = service.asked
    assert (asked.path, asked.key) == ("/v1/audio/transcriptions", f"Bearer {KEY}")
    sent = [asked.fields[name] for name in ("model", "prompt", "language", "file")]
    assert sent == [b"whisper-1", b"Ana Souza", b"en", GARDEN.read_bytes()]


def test_a_key_that_is_merely_in_the_environment_is_not_sent(service, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    service.answers = [said("Hello")]
    service.engine(key="").transcribe(GARDEN)
    assert service.asked[0].key is None


def test_silence_is_not_sent(service, tmp_path):
    assert service.engine().transcribe(write_audio(tmp_path / "note.ogg", silence(3))).text == ""
    assert service.asked == []


def test_speech_that_the_voice_detector_misses_is_sent_and_marked_uncertain(service, monkeypatch):
    monkeypatch.setattr(activity, "voice_probabilities", lambda frames: np.zeros(len(frames), np.float32))
    service.answers = [said(GARDEN_TEXT)]
    result = service.engine().transcribe(GARDEN)
    assert (result.text, result.is_uncertain) == (GARDEN_TEXT, True)


@pytest.mark.parametrize("invented", ["Obrigado.", "Thank you for watching!", "Legendas pela comunidade Amara.org"])
def test_what_a_service_invents_for_noise_is_dropped(service, tmp_path, invented):
    service.answers = [said(invented)]
    assert service.engine().transcribe(write_audio(tmp_path / "note.ogg", noises()["wind"])).text == ""


def test_only_a_word_or_two_is_sent_with_the_usual_language_of_the_chat(service):
    service.answers = [said("Obrigado"), said("The garden")]
    list(service.engine().transcribe_many([THANKS, GARDEN], fallback_language="pt_BR"))
    assert [asked.fields.get("language") for asked in service.asked] == [b"pt", None]


def test_a_long_note_is_hinted_throughout_and_outlasts_a_rate_limit_half_way(service, tmp_path):
    service.answers = [said("One."), (429, {"Retry-After": 0}, b""), said("Two.")]
    note = write_audio(tmp_path / "note.ogg", joined(GARDEN, 30, TRAIN))
    assert service.engine().transcribe(note, hint="Ana").text == "One. Two."
    assert [(asked.fields["prompt"], asked.fields["file"][:4]) for asked in service.asked] == [(b"Ana", b"RIFF")] * 3


def test_an_echo_of_the_hint_is_asked_again_without_it(service):
    service.answers = [said("Ana Souza, Curitiba."), said("The garden")]
    assert service.engine().transcribe(GARDEN, hint="Pix, Ana Souza, Curitiba").text == "The garden"
    assert "prompt" not in service.asked[1].fields


@pytest.mark.parametrize(
    ("status", "header", "wait"), [(429, "90", 90), (429, "date", 90), (429, "-1", None), (503, "", None)]
)
def test_a_busy_service_is_a_passing_error_with_the_wait_it_asked_for(service, status, header, wait):
    header = header.replace("date", format_datetime(datetime.now(UTC) + timedelta(seconds=90), usegmt=True))
    service.answers = [(status, {"Retry-After": header}, b"")]
    with pytest.raises(RetryableError) as raised:
        service.engine().transcribe(GARDEN)
    assert raised.value.retry_after == pytest.approx(wait, abs=20)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (401, "Incorrect API key", ConfigurationError),
        (404, "", ConfigurationError),
        (400, "model_not_found", ConfigurationError),
        (429, "insufficient_quota", ConfigurationError),
        (200, "<html>", ConfigurationError),
        (400, "Invalid file format", BadAudioError),
        (413, "", BadAudioError),
    ],
)
def test_each_refusal_is_of_the_right_kind_and_never_quotes_the_key(service, status, body, kind):
    service.answers = [(status, {}, f"{body} {KEY}".encode())]
    with pytest.raises(kind) as raised:
        service.engine().transcribe(GARDEN)
    assert KEY not in str(raised.value)


def test_a_service_that_hangs_up_is_a_passing_error(service):
    service.answers = [(200, {"Content-Length": 99}, b"{")]
    with pytest.raises(RetryableError):
        service.engine().transcribe(GARDEN)


def test_the_api_engine_needs_an_address():
    with pytest.raises(ConfigurationError, match="RECADO_TRANSCRIPTION_URL"):
        open_engine(Settings(transcription="api"))
