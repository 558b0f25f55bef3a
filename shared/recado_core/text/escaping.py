"""Escaping other people's text. Our lines and labels open with `[`, so theirs never holds a bare one."""

import regex

from recado_core.text.characters import HIDING

_OPENING_BRACKET = regex.compile(r"[\[\uff3b\u27e6\u2045\ufe47\u3010\u3014\u301a]")
_ANYTHING_SPECIAL = regex.compile(r"[^ -Z\\-~\xa1-\xac\xae-\u024f]")
_PUNCTUATION_OF_LINES = regex.compile(r"[\[\]():#·•→⏎~\"\p{Ps}\p{Pe}\uff1a\ua789\u2236\u02d0\ufe55\s]+")
_LONGEST_NAME = 60


def escape_text(text: str) -> str:
    """Put a text on one line, with `⏎` for its breaks, its opening brackets escaped, and nothing invisible."""
    if not _ANYTHING_SPECIAL.search(text):
        return text
    one_line = " ⏎ ".join(filter(None, map(str.strip, text.splitlines())))
    return _OPENING_BRACKET.sub(r"\\\g<0>", HIDING.sub("", one_line))


def escape_quoted(text: str) -> str:
    """Escape a text in quotation marks, for the inside of a label, which it cannot close."""
    return '"{}"'.format(escape_text(text).replace('"', "'").replace("]", r"\]"))


def plain_name(name: str) -> str:
    """Return a name that someone chose, without the punctuation that gives our lines their meaning."""
    return clipped(HIDING.sub("", _PUNCTUATION_OF_LINES.sub(" ", name)).strip(), _LONGEST_NAME)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
