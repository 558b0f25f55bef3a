"""Decode part of an audio file that anyone may have sent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from recado_speech.errors import BadAudioError, NoSoundError, RetryableError

RATE = 16_000
MAX_HOURS = 4
# Self-contained formats only. FFmpeg also reads playlists, which would open whatever files and URLs they name.
FORMATS = "ogg,mp3,mov,aac,amr,wav,flac,matroska,caf,aiff,asf"
SEEK_LEAD_SECONDS = 1.0  # codecs need some audio before the first sample that counts
MAX_FAILED_READS = 100  # after a damaged header a demuxer may find the next packet, or fail for ever

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class AudioChunk:
    samples: Samples  # mono, at RATE
    is_last: bool
    file_seconds: float  # as the file states it; 0 when it does not
    container: str


def read_audio(path: Path, start: float, seconds: float) -> AudioChunk:
    wanted = round(seconds * RATE)
    parts = [np.zeros(0, np.float32)]
    with _open(path) as container:
        file_seconds = (container.duration or 0) / av.time_base
        if max(file_seconds, start) > MAX_HOURS * 3600:
            raise BadAudioError(f"The audio is longer than the limit of {MAX_HOURS} hours. Split it into parts.")
        count = 0
        for part in _samples_from(container, start):
            parts.append(part)
            count += len(part)
            if count > wanted:
                break
        if not count and not start:
            raise BadAudioError("The file holds no audio that can be played.")
        samples = np.nan_to_num(np.concatenate(parts)[:wanted], copy=False).clip(-1, 1)
        return AudioChunk(samples, count <= wanted, file_seconds, container.format.name)


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    try:
        # An open file, since FFmpeg would read a name such as "concat:a|b" as an instruction.
        with path.open("rb") as file, av.open(file, "r", options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise NoSoundError("The file has no sound track.")
            yield container
    except av.FFmpegError as error:
        raise BadAudioError("The file is damaged, or is not audio (Ogg, MP3, M4A, AMR, WAV, FLAC, WebM).") from error
    except OSError as error:
        final = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError)
        raise (BadAudioError if final else RetryableError)(f"The file cannot be read: {error.strerror}.") from error


def _samples_from(container: InputContainer, start: float) -> Iterator[Samples]:
    stream = container.streams.audio[0]
    origin = float((stream.start_time or 0) * (stream.time_base or 0))
    sought = start > SEEK_LEAD_SECONDS
    if sought:
        container.seek(round((origin + start - SEEK_LEAD_SECONDS) * av.time_base))
    skip = None
    # Files joined end to end can change their rate or channels part way, and a resampler takes only one kind.
    for _, frames in groupby(_frames(container), lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
        resampler = av.AudioResampler("flt", "mono", RATE, frame_size=RATE)
        for frame in chain(frames, [None]):  # None flushes
            if skip is None:
                position = frame.time - origin if sought and frame and frame.time else 0.0
                skip = max(0, round((start - position) * RATE))
            for resampled in resampler.resample(frame):
                samples = np.asarray(resampled.to_ndarray()[0], np.float32)
                yield samples[skip:]
                skip = max(0, skip - len(samples))


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """Yield every frame that decodes: damage in one place must not cost the whole note.

    Decoders and demuxers report damage under many error codes, some of which look like the system's (EPERM, ENOMEM).
    """
    stream, failures = container.streams.audio[0], 0
    while failures < MAX_FAILED_READS:
        try:
            for packet in container.demux(stream):
                with suppress(av.FFmpegError):
                    yield from packet.decode()
            return
        except av.FFmpegError:
            failures += 1
