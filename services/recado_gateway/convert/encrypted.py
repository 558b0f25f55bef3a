"""Decrypting edits, comments, reactions and replies, under the secret that came with the message that they concern."""

from collections.abc import Collection
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple, Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

SECRET_BYTES = 32
SECRET_SECONDS = 90 * 86_400  # how long one is kept: an event is changed, and an announcement answered, weeks later
_AUTHENTICATED = ("Event Response", "Poll Vote")  # these also bind the target and the sender, as associated data


class Secret(NamedTuple):
    key: bytes
    authors: tuple[str, ...]


class Secrets(Protocol):
    def keep(self, message_id: str, secret: Secret) -> None: ...

    def find(self, message_id: str) -> list[Secret]:
        """Return the secrets under this id. Senders choose ids, so several messages can have the same."""


def decrypt(sealed: Any, target: str, label: str, senders: Collection[str], secrets: Secrets) -> bytes | None:
    """Decrypt `encPayload`. The key names author and sender, each by phone or by LID, and nothing says which."""
    for secret in secrets.find(target):
        for author, sender in product({*secret.authors, *senders}, repeat=2):
            purpose = "".join((target, author, sender, label)).encode()
            key = HKDF(SHA256(), SECRET_BYTES, salt=None, info=purpose).derive(secret.key)
            associated = f"{target}\0{sender}".encode() if label in _AUTHENTICATED else None
            with suppress(InvalidTag, ValueError):
                return AESGCM(key).decrypt(sealed.encIV, sealed.encPayload, associated)
    return None
