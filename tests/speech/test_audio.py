import errno
import shutil
import socket

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recado_speech import BadAudioError, RetryableError
from recado_speech.audio import read_audio
from recado_speech.pieces import FRAME, FRAMES_PER_SECOND, LONGEST_SECONDS, Piece, cut, halves, without_long_pauses
from tests.speech.clips import GARDEN, GARDEN_TEXT, RATE, TRAIN, joined, silence, write_audio

FORMATS = [
    ("m4a", "aac", 44100, "stereo"),
    ("aac", "aac", 16000, "mono"),
    ("mp3", "libmp3lame", 22050, "mono"),
    ("wav", "pcm_s16le", 8000, "mono"),
    ("flac", "flac", 48000, "stereo"),
    ("webm", "libopus", 48000, "mono"),
    ("ogg", "libopus", 16000, "mono"),
]


@pytest.mark.parametrize(("ending", "codec", "rate", "layout"), FORMATS)
def test_every_common_format_is_read_whatever_its_name_and_resumes_where_asked(tmp_path, ending, codec, rate, layout):
    made = write_audio(tmp_path / f"note.{ending}", joined(GARDEN, TRAIN), codec, rate, layout)
    note = made.rename(tmp_path / "concat:note|.txt")
    whole, rest = read_audio(note, 0, 60), read_audio(note, 4.5, 60)
    assert len(whole.samples) / RATE == pytest.approx(8.8, abs=0.2)
    assert len(rest.samples) / RATE == pytest.approx(len(whole.samples) / RATE - 4.5, abs=0.02)


@pytest.mark.parametrize(("ending", "codec"), [("mp3", "libmp3lame"), ("aac", "aac")])
def test_two_recordings_of_different_rates_joined_end_to_end_are_both_heard(engine, tmp_path, ending, codec):
    note = write_audio(tmp_path / f"note.{ending}", joined(GARDEN), codec)
    second = write_audio(tmp_path / f"second.{ending}", joined(TRAIN), codec, 44100, "stereo")
    note.write_bytes(note.read_bytes() + second.read_bytes())
    text = engine.transcribe(note).text
    assert "yellow flowers" in text and "leaves the station" in text


@pytest.mark.parametrize(
    "content", [b"", b"hello", b"OggS" + bytes(200), b"\x89PNG\r\n\x1a\n" + bytes(99), b"%PDF-1.4"]
)
def test_a_file_that_is_not_audio_is_final(tmp_path, content):
    (tmp_path / "note.ogg").write_bytes(content)
    with pytest.raises(BadAudioError):
        read_audio(tmp_path / "note.ogg", 0, 30)


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(BadAudioError, match="No such file"):
        read_audio(tmp_path / "note.ogg", 0, 30)


def test_a_failing_disk_is_not_held_against_the_note(monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(type(GARDEN), "open", fail)
    with pytest.raises(RetryableError):
        read_audio(GARDEN, 0, 30)


@pytest.mark.parametrize("name", ["note.ogg", "note.m3u8", "note.ffconcat"])
def test_a_playlist_opens_neither_another_file_nor_an_address(tmp_path, monkeypatch, name):
    shutil.copy(GARDEN, tmp_path / "private.ogg")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/private.ogg"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{}\n#EXT-X-ENDLIST\n"
        for text in ("ffconcat version 1.0\nfile private.ogg\n", *map(playlist.format, ("private.ogg", address))):
            (tmp_path / name).write_text(text)
            with pytest.raises(BadAudioError):
                read_audio(tmp_path / name, 0, 30)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_audio_over_the_limit_is_refused_before_it_is_decoded(tmp_path):
    with av.open(str(tmp_path / "day.wav"), "w") as container:
        stream = container.add_stream("pcm_u8", rate=10, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 5 * 3600 * 10), np.uint8), format="u8", layout="mono")
        frame.sample_rate = 10
        container.mux(stream.encode(frame))
    with pytest.raises(BadAudioError, match="4 hours"):
        read_audio(tmp_path / "day.wav", 0, 30)


def test_a_note_whose_end_is_missing_keeps_its_beginning(engine, tmp_path):
    content = write_audio(tmp_path / "note.ogg", joined(GARDEN, 4, TRAIN)).read_bytes()
    (tmp_path / "note.ogg").write_bytes(content[: len(content) * 6 // 10])
    assert engine.transcribe(tmp_path / "note.ogg").text.startswith(GARDEN_TEXT)


@pytest.mark.parametrize(("ending", "codec", "rate", "layout"), FORMATS)
def test_damage_in_one_packet_costs_only_its_own_moment(tmp_path, ending, codec, rate, layout):
    note = write_audio(tmp_path / f"note.{ending}", joined(GARDEN), codec, rate, layout)
    whole, content, random = read_audio(note, 0, 30).samples, note.read_bytes(), np.random.default_rng(0)
    for at in random.integers(len(content) // 4, len(content) * 3 // 4, 25):
        note.write_bytes(content[:at] + random.bytes(24) + content[at + 24 :])
        # Ogg and WebM lose the page or the cluster that the packet is in.
        assert len(read_audio(note, 0, 30).samples) > len(whole) * (0.2 if codec == "libopus" else 0.9)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), max_size=20), st.sampled_from(["ogg", "m4a"]))
def test_a_damaged_note_gives_audio_or_a_final_error(tmp_path_factory, damage, ending):
    note = tmp_path_factory.getbasetemp() / f"whole.{ending}"
    if not note.exists():
        write_audio(note, joined(GARDEN)[:RATE], "aac" if ending == "m4a" else "libopus")
    content = bytearray(note.read_bytes())
    for at, value in damage:
        content[-at % len(content)] = value
    (damaged := note.with_name("damaged")).write_bytes(content)
    try:
        assert np.abs(read_audio(damaged, 0, 30).samples).max() <= 1
    except BadAudioError:
        assert damage


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(4, 1200), st.integers(0, 130)), min_size=1, max_size=5))
def test_pieces_hold_all_the_speech_once_and_each_fits_a_window(runs):
    voice = np.concatenate([[0.9] * spoken + [0.0] * pause for spoken, pause in runs]).astype(np.float32)
    pieces = cut(Piece(0, np.repeat(voice, FRAME), voice, voice > 0), 20)
    covered = np.zeros(len(voice), int)
    for piece in pieces:
        assert piece.seconds <= LONGEST_SECONDS + 0.1
        assert np.count_nonzero(without_long_pauses(piece).samples) == np.count_nonzero(piece.samples)
        assert without_long_pauses(piece).voiced_seconds == piece.voiced_seconds
        if parts := halves(piece):
            assert sum(part.voiced_seconds for part in parts) == pytest.approx(piece.voiced_seconds)
        covered[round(piece.start * FRAMES_PER_SECOND) :][: len(piece.voice)] += 1
    assert (covered[voice > 0] == 1).all()


def test_a_long_silence_is_read_a_slice_at_a_time(engine, tmp_path):
    note, progress = write_audio(tmp_path / "note.flac", silence(600), "flac"), []
    result = engine.transcribe(note, on_progress=lambda done, _: progress.append(done))
    assert (result.text, round(result.seconds)) == ("", 600)
    assert np.diff([0, *progress]).max() <= 120
