"""WhatsApp's media encryption: AES-256-CBC, followed by ten bytes of an HMAC."""

import hmac
from collections.abc import Iterable
from typing import BinaryIO

from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from recado_worker.runtime.job import WorkerCrashError

_TAG_BYTES = 10


def decrypt(chunks: Iterable[bytes], media_key: bytes, media_type: str, target: BinaryIO) -> None:
    """What was written may be used only if this returns."""
    keys = HKDF(hashes.SHA256(), 112, salt=None, info=f"WhatsApp {media_type.title()} Keys".encode()).derive(media_key)
    iv, cipher_key, mac_key = keys[:16], keys[16:48], keys[48:80]
    mac = hmac.new(mac_key, iv, "sha256")
    cipher = Cipher(algorithms.AES(cipher_key), modes.CBC(iv)).decryptor()
    unpadder = padding.PKCS7(algorithms.AES.block_size).unpadder()
    tail = b""
    for chunk in chunks:
        pending = tail + chunk
        body, tail = pending[:-_TAG_BYTES], pending[-_TAG_BYTES:]
        mac.update(body)
        target.write(unpadder.update(cipher.update(body)))
    if not hmac.compare_digest(mac.digest()[:_TAG_BYTES], tail):
        raise WorkerCrashError("the file does not match its key")
    try:
        target.write(unpadder.update(cipher.finalize()) + unpadder.finalize())
    except ValueError:
        raise WorkerCrashError("the file was not encrypted properly") from None
