"""Showing a text with nothing hidden in it, on a page or a terminal."""

import regex

_UNSEEN = regex.compile(
    r"""
    (?: \p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]? (?: \u200d (?=\p{Extended_Pictographic}) )?
      | [0-9\#*] \ufe0f \u20e3
    ) (*SKIP)(*FAIL)  # emoji are built with joiners and selectors, and those do show
    | (?!\n) [\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]
    """,
    regex.VERBOSE,
)


def visible(text: str) -> str:
    """Control, invisible and direction-changing characters are spelled out, as in ⟨U+202E⟩. Line breaks stay."""
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def is_blank(text: str) -> bool:
    return not _UNSEEN.sub("", text).strip()


def is_broken(text: str) -> bool:
    """Neither Postgres nor WhatsApp can carry a NUL or a lone surrogate."""
    return bool(regex.search(r"[\0\p{Cs}]", text))
