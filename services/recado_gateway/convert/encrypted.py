"""Newer phones encrypt an edit under a secret that came with the original."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import NamedTuple, Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from google.protobuf.message import DecodeError

from recado_gateway.protos import e2e

SECRET_BYTES = 32
SECRET_SECONDS = 2 * 86_400  # how long one is kept; WhatsApp's apps allow edits for 15 minutes


class Secret(NamedTuple):
    key: bytes
    authors: tuple[str, ...]


class Secrets(Protocol):
    def keep(self, message_id: str, secret: Secret) -> None: ...

    def find(self, message_id: str) -> list[Secret]:
        """Senders choose ids, so several messages can have the same."""


def open_edit(sealed: e2e.SecretEncryptedMessage, editors: Iterable[str], secrets: Secrets) -> e2e.Message | None:
    """The key names author and editor, each by phone or by LID, and nothing says which."""
    target = sealed.targetMessageKey.ID
    for secret in secrets.find(target):
        for author, editor in product({*secret.authors, *editors}, repeat=2):
            purpose = "".join((target, author, editor, "Message Edit")).encode()
            key = HKDF(SHA256(), SECRET_BYTES, salt=None, info=purpose).derive(secret.key)
            with suppress(InvalidTag, ValueError, DecodeError):
                return e2e.Message.FromString(AESGCM(key).decrypt(sealed.encIV, sealed.encPayload, None))
    return None
