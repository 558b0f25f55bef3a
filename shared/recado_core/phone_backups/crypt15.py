"""Android's encrypted backups: a protobuf header, zlib under AES-GCM, the tag, and usually an MD5 of all that."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.proto import parse_length_prefixed

from recado_core.api.imports import SQLITE_MAGIC
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups.credentials import BackupCredentials, android_steps
from recado_core.phone_backups.protobuf import bytes_at, number_at
from recado_core.storage.zips import ANY_EXPANSION_BYTES, CHUNK, MAX_EXPANSION

_BLOCK = 16  # the length of the IV, of the tag and of the MD5
_MAX_HEADER = 4096
_PASSWORD, _PASSKEY = 2, 4  # in the header's field 6


def is_crypt15(head: bytes) -> bool:
    return len(_iv_in(_split_header(head)[0])) == _BLOCK


def unlock(name: str, head: bytes, credentials: BackupCredentials) -> bytes:
    """Return the cipher's key for the file that starts so, or say why it cannot be opened."""
    header, start = _split_header(head)
    if not is_crypt15(head):
        if name.endswith(".crypt15") and not bytes_at(header, 2):  # where crypt14 has its IV
            raise _damaged(name)
        cause = _("This backup is in the crypt14 format or an older one, whose key never leaves the phone.")
        raise Refusal(f"{cause} {android_steps()}")
    cause = {
        _PASSWORD: _("This backup is protected by a password, which only WhatsApp's servers can turn into its key."),
        _PASSKEY: _("This backup is protected by a passkey, which only WhatsApp can use."),
    }.get(number_at(header, 6), "")
    if credentials.given or not cause:
        key = HKDF(SHA256(), 32, salt=None, info=b"backup encryption").derive(credentials.key())
        first = Cipher(algorithms.AES(key), modes.GCM(_iv_in(header))).decryptor().update(head[start : start + 4096])
        try:
            if zlib.decompressobj().decompress(first, len(SQLITE_MAGIC)).startswith((SQLITE_MAGIC, b"PK")):
                return key
        except zlib.error:
            pass
    cause = cause or _(
        "This key does not open {file}. Check each digit. A key opens only the backups made after it was created. "
        "If it is lost, make a new one:"
    ).format(file=name)
    raise Refusal(f"{cause} {android_steps()}")


def decrypt(name: str, chunks: Iterator[bytes], key: bytes) -> Iterator[bytes]:
    """Yield a file's plain bytes. Damage may show only at the end, so nothing is final until then."""
    inflater, taken, given = zlib.decompressobj(), 0, 0
    try:
        for packed in _decrypt_packed(chunks, key):
            taken += len(packed)
            while not inflater.eof and (plain := inflater.decompress(packed, CHUNK)):
                packed, given = inflater.unconsumed_tail, given + len(plain)
                if given > max(taken * MAX_EXPANSION, ANY_EXPANSION_BYTES):
                    sentence = _("{file} would unpack to over {times} times its size, which no real backup does.")
                    raise Refusal(sentence.format(file=name, times=MAX_EXPANSION), 413)
                yield plain
    except (zlib.error, InvalidTag, ValueError):
        raise _damaged(name) from None
    if not inflater.eof:
        raise _damaged(name)


def _decrypt_packed(chunks: Iterator[bytes], key: bytes) -> Iterable[bytes]:
    head = next(chunks)
    header, start = _split_header(head)
    cipher = Cipher(algorithms.AES(key), modes.GCM(_iv_in(header))).decryptor()
    checksum, tail = hashlib.md5(head[:start], usedforsecurity=False), b""
    for chunk in chain([head[start:]], chunks):
        tail += chunk
        body, tail = tail[: -2 * _BLOCK], tail[-2 * _BLOCK :]
        checksum.update(body)
        yield cipher.update(body)
    checksum.update(tail[:_BLOCK])
    if checksum.digest() == tail[_BLOCK:]:
        cipher.finalize_with_tag(tail[:_BLOCK])
    else:
        yield cipher.update(tail[:_BLOCK]) + cipher.finalize_with_tag(tail[_BLOCK:])


def _split_header(head: bytes) -> tuple[bytes, int]:
    """Return the header, which is empty if there is none, and where the ciphertext starts."""
    stream = BytesIO(head[:_MAX_HEADER])
    try:
        return (parse_length_prefixed(Empty, stream) or Empty()).SerializeToString(), stream.tell()
    except (DecodeError, ValueError, OverflowError):
        return b"", 0


def _iv_in(header: bytes) -> bytes:
    return bytes_at(header, 3, 1)


def _damaged(name: str) -> Refusal:
    return Refusal(_("{file} is damaged or cut short. Copy it from the phone again.").format(file=name))
