"""An iPhone's backup as Finder or iTunes makes it: files named by hash, an index of them, and perhaps encryption."""

import hashlib
import plistlib
import re
import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups.credentials import BackupCredentials
from recado_core.phone_backups.file_tree import FileTree
from recado_core.storage.foreign_sqlite import open_foreign, read_table

DOMAINS = {
    "AppDomainGroup-group.net.whatsapp.WhatsApp.shared": "whatsapp",
    "AppDomainGroup-group.net.whatsapp.WhatsAppSMB.shared": "business",
}
_MAX_PLIST_BYTES = 64 << 20
_MAX_ROUNDS = {b"DPIC": 20_000_000, b"ITER": 1_000_000}  # Apple uses 10,000,000 and 10,000
_BLOCK = 16
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ExpatError, struct.error)


class ManifestEntry(NamedTuple):
    app: str
    path: str  # in WhatsApp's own folder
    source: str  # in the backup
    key: bytes | None


def read_manifest(tree: FileTree, root: str, credentials: BackupCredentials) -> list[ManifestEntry]:
    """List the files of WhatsApp and WhatsApp Business that the backup in this folder holds."""
    try:
        class_keys, manifest_key = _unlock(tree, f"{root}Manifest.plist", credentials)
        with TemporaryDirectory() as folder:
            copy = Path(folder, "Manifest.db")
            with copy.open("wb") as file:
                file.writelines(decrypt(tree.read(f"{root}Manifest.db"), manifest_key))
            with closing(open_foreign(copy)) as manifest:
                return [
                    ManifestEntry(DOMAINS[row.domain], str(row.relativepath), source, _key_of(row.file, class_keys))
                    for row in read_table(manifest, "Files", "fileID domain relativePath file")
                    if row.domain in DOMAINS
                    and re.fullmatch("[0-9a-f]{40}", row.fileid)
                    and (source := f"{root}{row.fileid[:2]}/{row.fileid}") in tree.sizes
                ]
    except (*_MALFORMED, InvalidUnwrap, sqlite3.DatabaseError):
        raise Refusal(
            _("This iPhone backup is damaged or unfinished: its list of files cannot be read. Back up again.")
        ) from None


def decrypt(chunks: Iterable[bytes], key: bytes | None) -> Iterator[bytes]:
    """Yield a file's plain bytes. Nothing proves them whole here: a database or a file's hash shows damage later."""
    if key is None:
        yield from chunks
        return
    cipher, held = Cipher(algorithms.AES(key), modes.CBC(bytes(_BLOCK))).decryptor(), b""
    for chunk in chunks:
        held += cipher.update(chunk)
        yield held[:-_BLOCK]
        held = held[-_BLOCK:]
    padding = held[-1:] * held[-1] if held else b""
    yield held.removesuffix(padding)


def _unlock(tree: FileTree, path: str, credentials: BackupCredentials) -> tuple[dict[int, bytes], bytes | None]:
    """Return the keys of the protection classes, and the manifest's. A plain backup has neither."""
    if tree.sizes.get(path, 0) > _MAX_PLIST_BYTES:
        raise ValueError
    properties = plistlib.loads(b"".join(tree.read(path))) if path in tree.sizes else {}
    if not properties.get("IsEncrypted"):
        return {}, None
    header, wrapped = _read_keybag(properties["BackupKeyBag"])
    rounds = {tag: int.from_bytes(header[tag]) for tag in _MAX_ROUNDS}
    if not wrapped or any(rounds[tag] > most for tag, most in _MAX_ROUNDS.items()):
        raise ValueError
    for password in credentials.passwords():
        stretched = hashlib.pbkdf2_hmac("sha256", password, header[b"DPSL"], rounds[b"DPIC"], 32)
        master = hashlib.pbkdf2_hmac("sha1", stretched, header[b"SALT"], rounds[b"ITER"], 32)
        try:
            class_keys = {number: aes_key_unwrap(master, key) for number, key in wrapped.items()}
        except InvalidUnwrap:
            continue
        return class_keys, _unwrap(properties["ManifestKey"], class_keys)
    raise Refusal(
        _(
            "This password does not open the backup. It is the one chosen for “Encrypt local backup” in Finder or "
            "iTunes, not the iPhone's passcode or WhatsApp's. If it is lost, on the iPhone open Settings › General › "
            "Transfer or Reset iPhone › Reset › Reset All Settings, which removes it, and back up again."
        )
    )


def _read_keybag(keybag: bytes) -> tuple[dict[bytes, bytes], dict[int, bytes]]:
    """Return a keybag's latest value for each tag, and the class keys that the password wraps."""
    values: dict[bytes, bytes] = {}
    wrapped, at = {}, 0
    while at < len(keybag):
        tag, length = struct.unpack_from(">4sI", keybag, at)
        values[tag] = keybag[at + 8 : at + 8 + length]
        at += 8 + length
        if tag == b"WPKY" and int.from_bytes(values[b"WRAP"]) == 2:  # with 3, the device's own key is needed too
            wrapped[int.from_bytes(values[b"CLAS"])] = values[tag]
    return values, wrapped


def _key_of(archived: Any, class_keys: dict[int, bytes]) -> bytes | None:
    if not class_keys:
        return None
    record = plistlib.loads(archived)
    reference = record["$objects"][record["$top"]["root"].data].get("EncryptionKey")
    return _unwrap(record["$objects"][reference.data]["NS.data"], class_keys) if reference else None


def _unwrap(key: bytes, class_keys: dict[int, bytes]) -> bytes:
    """Unwrap a key that starts with the number of its protection class."""
    return aes_key_unwrap(class_keys[int.from_bytes(key[:4], "little")], key[4:])
