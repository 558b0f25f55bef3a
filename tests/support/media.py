"""Files on the loopback WhatsApp's content network, as the events that announce them."""

import hashlib
from io import BytesIO
from pathlib import Path

import av
import numpy as np

from recado_core.events import Attachment
from recado_speech.audio import RATE, read_audio
from tests.support.samples import ANA, message

AUDIO = Path(__file__).parents[1] / "audio"
GARDEN, TRAIN, NAME, THANKS = (
    (AUDIO / f"{name}.ogg").read_bytes() for name in ("en-garden", "en-train", "en-name", "pt-obrigado")
)
_KINDS = {"audio": "voice", "image": "photo", "document": "document", "video": "video"}


def sha256(content):
    return hashlib.sha256(content).digest()


def hosted(wa, content, media_type="audio", *, chat=ANA, status=None, times=None, claims=None, **fields):
    """A message whose file the network serves, or answers with `status`. `claims` override what is true of it."""
    wire = wa.media(media_type, content)
    if status:
        wa.fail_media(wire, status, times)
    told = getattr(wire, f"{media_type}Message")
    facts = {
        "media_type": media_type,
        "size": told.fileLength,
        "sha256": told.fileSHA256,
        "enc_sha256": told.fileEncSHA256,
        "media_key": told.mediaKey,
        "direct_path": told.directPath,
    }
    return message(chat, "", kind=_KINDS[media_type], attachment=Attachment(**facts | (claims or {})), **fields)


def samples_of(name):
    return read_audio(AUDIO / f"{name}.ogg", 0, 30).samples


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def mute_video():
    encoded = BytesIO()
    with av.open(encoded, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 1, width=16, height=16)
        container.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode(None)])
    return encoded.getvalue()


def recording(*parts):
    """Samples, joined into one FLAC file."""
    encoded = BytesIO()
    with av.open(encoded, "w", "flac") as container:
        stream = container.add_stream("flac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray((np.concatenate(parts) * 32767).astype(np.int16)[None], "s16", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return encoded.getvalue()
