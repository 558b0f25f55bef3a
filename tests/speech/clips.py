"""Audio for tests: the project's synthetic clips, and files made from them."""

from pathlib import Path

import av
import numpy as np
from faster_whisper import decode_audio

RATE = 16_000
TEST_AUDIO = Path(__file__).parents[1] / "audio"
DEMO = Path(__file__).parents[2] / "services/recado_gateway/backends/demo/audio"

GARDEN, GARDEN_TEXT = TEST_AUDIO / "en-garden.ogg", "The garden behind the house is full of yellow flowers."
TRAIN, TRAIN_TEXT = TEST_AUDIO / "en-train.ogg", "My train leaves the station early in the morning."
NAME = TEST_AUDIO / "en-name.ogg"
THANKS = TEST_AUDIO / "pt-obrigado.ogg"


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def write_audio(path, samples, codec="libopus", rate=RATE, layout="mono", as_whatsapp=False):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if codec == "libopus":
            stream.bit_rate = 18_000 if as_whatsapp else 20_000
            stream.options = {} if as_whatsapp else {"compression_level": "0"}  # which is much quicker
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def joined(*parts):
    """Files, and seconds of silence."""
    return np.concatenate([decode_audio(str(part)) if isinstance(part, Path) else silence(part) for part in parts])


def in_a_noisy_room(clean, random):
    """Add an echo, keep a telephone's band, and add pink noise 15 dB down."""
    size, echo = len(clean), random.normal(size=4800) * np.exp(-np.arange(4800) / 900)
    echo = np.append(1, echo * 0.5 / np.linalg.norm(echo))
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    band = (hertz > 250) & (hertz < 3600)
    heard = np.fft.irfft(np.fft.rfft(clean) * np.fft.rfft(echo, size) * band, size)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=size)) / np.sqrt(hertz + 50) * band, size)
    heard += noise * heard.std() / noise.std() * 10 ** (-15 / 20)
    return (heard / np.abs(heard).max() * 0.6).astype(np.float32)


def noises():
    """Five seconds each of sounds with no speech in them, by name."""
    time = np.arange(5 * RATE) / RATE
    hiss = np.random.default_rng(0).normal(size=len(time))
    rumble = np.convolve(hiss, np.ones(20) / 20, "same")
    sounds = {
        "silence": 0 * time,
        "hiss": hiss * 0.2,
        "faint hiss": hiss * 0.002,
        "tone": 0.3 * np.sin(2 * np.pi * 440 * time),
        "beeps": 0.3 * np.sin(2 * np.pi * 1000 * time) * (time % 1 < 0.3) + hiss * 0.001,
        "knocks": hiss * (0.3 * np.exp(-40 * (time % 0.7)) + 0.001),
        "wind": 0.3 * rumble * (1.2 + np.sin(3 * time) * np.sin(1.3 * time)),
        "an instant": silence(0.02),
    }
    return {name: samples.astype(np.float32) for name, samples in sounds.items()}
