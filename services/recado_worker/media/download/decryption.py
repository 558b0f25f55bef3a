"""WhatsApp's media encryption: AES-256-CBC, followed by ten bytes of an HMAC."""

import hashlib
import hmac
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_TAG_BYTES = 10
_CHUNK = 2**18
_PADDING = padding.PKCS7(algorithms.AES.block_size)
_MEDIA_TYPES = ("audio", "document", "image", "video")


class WrongKey(Exception):
    """The bytes were not encrypted with this key, or were changed since."""


@dataclass(frozen=True)
class _Keys:
    cipher: Cipher[modes.CBC]
    mac: hmac.HMAC


def decrypt_in_place(file: BinaryIO, media_key: bytes, media_type: str) -> None:
    """Check the file's MAC, then replace its content with the plain bytes."""
    length = file.seek(0, os.SEEK_END) - _TAG_BYTES
    for keys in _candidate_keys(media_key, media_type):
        for chunk in _chunks(file, length):
            keys.mac.update(chunk)
        if length > 0 and hmac.compare_digest(keys.mac.digest()[:_TAG_BYTES], file.read()):
            break
    else:
        raise WrongKey
    decryptor, unpadder, written = keys.cipher.decryptor(), _PADDING.unpadder(), 0
    for chunk in _chunks(file, length):
        file.seek(written)
        written += file.write(unpadder.update(decryptor.update(chunk)))
    try:
        file.write(unpadder.update(decryptor.finalize()) + unpadder.finalize())
    except ValueError:
        raise WrongKey from None
    file.truncate()


def encrypts_to(file: BinaryIO, media_key: bytes, media_type: str, enc_sha256: bytes) -> bool:
    """Whether this key turns the plain file into one with that hash, which only someone who had the file could know."""
    for keys in _candidate_keys(media_key, media_type):
        encryptor, padder, digest = keys.cipher.encryptor(), _PADDING.padder(), hashlib.sha256()
        for chunk in chain(_chunks(file, file.seek(0, os.SEEK_END)), [b""]):
            body = encryptor.update(padder.update(chunk) if chunk else padder.finalize())
            keys.mac.update(body)
            digest.update(body)
        digest.update(keys.mac.digest()[:_TAG_BYTES])
        if digest.digest() == enc_sha256:
            return True
    return False


def _candidate_keys(media_key: bytes, media_type: str) -> Iterator[_Keys]:
    """Derive the keys for each media type, the stated one first: audio sent on as a document keeps its first keys."""
    for label in dict.fromkeys((media_type, *_MEDIA_TYPES)):
        keys = HKDF(hashes.SHA256(), 112, salt=None, info=f"WhatsApp {label.title()} Keys".encode()).derive(media_key)
        iv, cipher_key, mac_key = keys[:16], keys[16:48], keys[48:80]
        yield _Keys(Cipher(algorithms.AES(cipher_key), modes.CBC(iv)), hmac.new(mac_key, iv, "sha256"))


def _chunks(file: BinaryIO, length: int) -> Iterator[bytes]:
    """Read the file's first bytes. The caller may move within the file between chunks."""
    for start in range(0, length, _CHUNK):
        file.seek(start)
        yield file.read(min(_CHUNK, length - start))
