"""The other ways in which a folded word may be written: singular or plural, or with a slip."""

import re
from functools import lru_cache
from string import ascii_lowercase

_SHORTEST_SINGULAR = 3
# The endings of a singular and of its plural, in Portuguese, Spanish and English.
_ENDINGS = (
    ("", "s"),
    *((ending, f"{ending}es") for ending in ("r", "s", "z", "n", "l", "d", "x", "y", "j", "ch", "sh", "to", "ro")),
    ("ao", "oes"),
    ("ao", "aes"),
    ("m", "ns"),
    *((f"{vowel}l", f"{vowel}is") for vowel in "aeou"),
    ("il", "is"),
    ("il", "eis"),
    ("z", "ces"),
    ("y", "ies"),
    ("lf", "lves"),
    ("af", "aves"),
    ("ife", "ives"),
)
_IRREGULAR = (("child", "children"), ("man", "men"), ("woman", "women"), ("foot", "feet"), ("tooth", "teeth"))
# They look like plurals of common words, and are not.
_NOT_PLURALS = frozenset({"mais", "pois", "dois", "seis", "tres", "antes", "depois", "demais", "news", "does", "deus"})
_FALSE_PAIRS = frozenset({("mao", "maes"), ("pal", "pais"), ("car", "cares"), ("cas", "cases")})
# Spellings of one sound that are more than one slip apart.
_SOUND_ALIKE = (("ss", "c"), ("ch", "x"), ("qu", "k"), ("qu", "c"), ("ph", "f"), ("lh", "y"), ("ll", "y"), ("ao", "am"))


@lru_cache(maxsize=4096)
def inflections(word: str) -> tuple[str, ...]:
    """The word, then its singulars and plurals. Most do not exist, which costs a search almost nothing."""
    forms = [word]
    if word.isascii() and word.isalpha():
        pairs = [*_IRREGULAR]
        for singular, plural in _ENDINGS:
            if word.endswith(singular):
                pairs.append((word, word.removesuffix(singular) + plural))
            if word.endswith(plural):
                pairs.append((word.removesuffix(plural) + singular, word))
        for pair in pairs:
            is_sound = len(pair[0]) >= _SHORTEST_SINGULAR and pair[1] not in _NOT_PLURALS and pair not in _FALSE_PAIRS
            if word in pair and is_sound:
                forms += pair
    return tuple(dict.fromkeys(forms))


def near_spellings(word: str) -> set[str]:
    """With one letter added, dropped, changed or swapped, or one sound spelt another way."""
    letters = set(ascii_lowercase if word.isascii() else word)
    near: set[str] = set()
    for cut in range(len(word) + 1):
        start, end = word[:cut], word[cut:]
        near |= {start + end[1:], start + end[1:2] + end[:1] + end[2:]}
        near |= {start + letter + rest for letter in letters for rest in (end, end[1:])}
    for pair in _SOUND_ALIKE:
        for written, meant in (pair, pair[::-1]):
            near |= {word[: found.start()] + meant + word[found.end() :] for found in re.finditer(written, word)}
    return near - {word}
