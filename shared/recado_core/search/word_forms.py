"""The other ways in which a folded word may be written: inflected, abbreviated, or with a typo."""

import re
from functools import lru_cache
from string import ascii_lowercase

from recado_core.search.abbreviations import ABBREVIATIONS
from recado_core.search.verbs import verb_forms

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
_DIMINUTIVE = re.compile(r"(.{3,}?)(?:(z)inh|inh|(?<![aeio])it)([ao])")
_LOOKALIKES = """
    adivinha bainha bonita bonito calcinha caminho campainha carinho cozinha credito debito deposito escrita escrito
    espinha farinha favorita favorito galinha gratuita gratuito habito limita madrinha marinha marinho marmita medita
    merito mosquito padrinho palito palmito perito pulpito quita quito requisito sardinha sobrinha sobrinho transito
    visita visito vizinha vizinho vomito
"""
_NOT_DIMINUTIVES = frozenset(_LOOKALIKES.split())
# Spellings of one sound that are more than one typo apart.
_SOUND_ALIKE = (("ss", "c"), ("ch", "x"), ("qu", "k"), ("qu", "c"), ("ph", "f"), ("lh", "y"), ("ll", "y"), ("ao", "am"))


@lru_cache(maxsize=4096)
def forms_of(word: str) -> tuple[str, ...]:
    """Return the word, then its plurals, abbreviations, diminutives and verb forms. A form may be several words."""
    if not (word.isascii() and word.isalpha()):
        return (word,)
    nouns = [*inflections(word)]
    nouns += [base for noun in nouns for base in _without_diminutive(noun)]
    nouns += [other for noun in nouns for other in ABBREVIATIONS.get(noun, ())]
    plurals = [form for noun in nouns if noun not in inflections(word) for form in inflections(noun)]
    diminutives = [form + plural for noun in nouns for form in _diminutives(noun) for plural in ("", "s")]
    return tuple(dict.fromkeys([*nouns, *plurals, *diminutives, *verb_forms(word)]))


@lru_cache(maxsize=4096)
def inflections(word: str) -> tuple[str, ...]:
    """Return the word, then its singulars and plurals. Most do not exist, which costs a search almost nothing."""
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


def _diminutives(noun: str) -> list[str]:
    if len(noun) < _SHORTEST_SINGULAR or noun.endswith("s") or " " in noun or _without_diminutive(noun):
        return []
    stem = re.sub("g$", "gu", re.sub("c$", "qu", noun[:-1]))
    if noun.endswith("ao") or noun[-1] not in "aeo":
        forms = [f"{re.sub('m$', 'n', noun)}zinh{gender}" for gender in "oa"]
    elif noun[-1] == "e":
        forms = [f"{start}inh{gender}" for start in (noun[:-1], f"{noun}z") for gender in "oa"]
    else:  # a soft c stays: pedaço, pedacinho
        forms = [f"{stem}inh{noun[-1]}", f"{noun[:-1]}inh{noun[-1]}", f"{stem}it{noun[-1]}"]
    return [form for form in forms if _without_diminutive(form)]


def _without_diminutive(noun: str) -> list[str]:
    if noun in _NOT_DIMINUTIVES or not (found := _DIMINUTIVE.fullmatch(noun)):
        return []
    stem, has_z, gender = found.groups()
    if has_z:
        return [re.sub("n$", "m", stem), f"{stem}z{gender}"]
    return [re.sub("gu$", "g", re.sub("qu$", "c", stem)) + gender, *[f"{stem}e"] * ("inh" in noun)]


def near_spellings(word: str) -> set[str]:
    """Return the word with one letter added, dropped, changed or swapped, or one sound spelt another way."""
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
