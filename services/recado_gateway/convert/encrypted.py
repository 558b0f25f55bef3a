"""Decrypting edits, comments, reactions, replies and votes, under the secret of the message that they concern."""

from collections.abc import Collection, Iterable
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

    def keep_poll(self, message_id: str, key: bytes) -> None:
        """Keep a poll's secret without a time limit, since a poll never closes."""

    def find_poll(self, message_id: str, chats: Collection[str]) -> list[Secret]: ...

    def with_aliases(self, jids: Collection[str]) -> tuple[str, ...]:
        """Return these addresses, with each one's phone address or LID where it is known."""

    def hold_vote(self, poll_id: str, vote: str) -> None: ...

    def held_votes(self, poll_id: str) -> list[str]:
        """Return them oldest first. They stay held, since the poll's spool entry may be converted again."""


def decrypt(sealed: Any, target: str, label: str, senders: Collection[str], secrets: Secrets) -> bytes | None:
    return decrypt_with(secrets.find(target), sealed, target, label, senders)


def decrypt_with(
    found: Iterable[Secret], sealed: Any, target: str, label: str, senders: Collection[str]
) -> bytes | None:
    """Decrypt `encPayload`. The key names author and sender, each by phone or by LID, and nothing says which."""
    for secret in found:
        for author, sender in product({*secret.authors, *senders}, repeat=2):
            purpose = "".join((target, author, sender, label)).encode()
            key = HKDF(SHA256(), SECRET_BYTES, salt=None, info=purpose).derive(secret.key)
            associated = f"{target}\0{sender}".encode() if label in _AUTHENTICATED else None
            with suppress(InvalidTag, ValueError):
                return AESGCM(key).decrypt(sealed.encIV, sealed.encPayload, associated)
    return None
