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


def write_audio(path, samples, codec="libopus", rate=RATE, layout="mono"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if codec == "libopus":
            stream.bit_rate = 20_000
            stream.options = {"compression_level": "0"}
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def joined(*parts):
    """Files, and seconds of silence."""
    return np.concatenate([decode_audio(str(part)) if isinstance(part, Path) else silence(part) for part in parts])
