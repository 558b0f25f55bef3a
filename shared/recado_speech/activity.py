"""Mark the frames of audio that may hold speech, by two measures that fail in different ways.

Silero's voice detector tells a voice from other sounds, but misses whole notes in an echoing room. The level of each
frequency band over its own background misses no such note, but takes a knock for a syllable. Audio is dropped only
where neither finds anything; the speech model judges the rest.
"""

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from recado_speech.audio import RATE, Samples

FRAME = 512  # samples that the voice detector judges at a time
FRAMES_PER_SECOND = RATE / FRAME
TARGET_PEAK, GAIN_SECONDS, MAX_GAIN = 0.15, 0.5, 30.0

BAND_EDGES = [8, 16, 24, 32, 44, 60, 80, 104, 128]  # FFT bins: eight bands from 250 to 4,000 Hz
BACKGROUND_SECONDS, BACKGROUND_PERCENTILE = 0.75, 15
OVER_BACKGROUND = 4.0  # 6 dB, which steady noise does not reach by chance
OF_LOUDEST = 0.01  # anything quieter, next to speech, is a breath or an echo
SILENT_POWER = 1e-7

Mask = NDArray[np.bool_]


def frame_count(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def as_frames(samples: Samples) -> Samples:
    return np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)


def levelling_gains(frames: Samples) -> Samples:
    """Return the gain for each frame that raises quiet stretches towards TARGET_PEAK."""
    peaks = _neighbours(np.abs(frames).max(axis=1), GAIN_SECONDS).max(axis=-1)
    gains = TARGET_PEAK / np.clip(peaks, TARGET_PEAK / MAX_GAIN, TARGET_PEAK)
    return np.asarray(_neighbours(gains, GAIN_SECONDS / 2).mean(axis=-1), np.float32)


def voice_probabilities(frames: Samples) -> Samples:
    return np.asarray(get_vad_model()(frames.ravel())).ravel()


def above_background(frames: Samples) -> Mask:
    """Mark the frames in which at least two bands rise over their background, as syllables do."""
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(FRAME).astype(np.float32))) ** 2
    bands = np.add.reduceat(spectrum, BAND_EDGES, axis=1)[:, :-1]
    bands = _neighbours(bands, 1 / FRAMES_PER_SECOND).mean(axis=-1) + SILENT_POWER
    background = np.percentile(_neighbours(bands, BACKGROUND_SECONDS), BACKGROUND_PERCENTILE, axis=-1)
    power = bands.sum(axis=1)
    is_loud = power > OF_LOUDEST * _neighbours(power, BACKGROUND_SECONDS).max(axis=-1)
    return np.asarray(is_loud & ((bands > OVER_BACKGROUND * background).sum(axis=1) >= 2))


def _neighbours(values: Samples, seconds: float) -> Samples:
    """Add a last axis that holds, for each frame, the values within `seconds` of it."""
    reach = frame_count(seconds)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "reflect")
    return sliding_window_view(padded, 2 * reach + 1, axis=0)
