"""Adapts sentences that are shared with the terminal and with agents, for the owner's pages."""

import re

from recado_core.identifiers import parse_jid

_SENTENCE_END = re.compile(r"(?<=[.?!:])(?<!\d:) (?=[A-ZÀ-Ú(])")
_TECHNICAL = re.compile(r"`|RECADO_[A-Z]|(?<!\w)--[a-z]|https?://")
_TITLE_ADDRESS = re.compile(r" · ([\w-]{1,64}@[a-z.]{1,32}[a-z])")


def split_technical(status: str) -> tuple[str, str]:
    """Split a status into its plain sentences, and those that name a setting, a command or an address."""
    sentences = _SENTENCE_END.split(status)
    plain = " ".join(sentence for sentence in sentences if not _TECHNICAL.search(sentence))
    return re.sub(":$", ".", plain), " ".join(filter(_TECHNICAL.search, sentences)).replace("`", "")


def without_jids(text: str) -> str:
    """Drop WhatsApp's internal address from the titles of chats that have no phone number."""
    return _TITLE_ADDRESS.sub(lambda match: "" if parse_jid(match[1]) else match[0], text)
