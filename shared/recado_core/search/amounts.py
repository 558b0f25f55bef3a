"""The ways in which a round amount is written: `520.000`, `520 mil`, `520k`."""

import re
from decimal import Decimal

from recado_core.text.folding import fold
from recado_core.text.words import THOUSANDS_SEPARATOR

_SCALES = {
    10**3: ("mil", "k", "thousand"),
    10**6: ("mi", "milhao", "milhoes", "millon", "millones", "million"),
    10**9: ("bi", "bilhao", "bilhoes", "billion"),
}
_SCALE_OF = {word: scale for scale, words in _SCALES.items() for word in words} | {"m": 10**6}
_MOST_DECIMALS = 2
# As typed, so with accents. A bare `m` is metres, unless it is a capital.
SCALED_AMOUNT = (
    r"[0-9]{1,4}(?:[.,][0-9]{1,3})? ?"
    r"(?:(?i:milh[aã]o|milh[oõ]es|mill[oó]n(?:es)?|[mb]illion|bilh[aã]o|bilh[oõ]es|thousand|mil|mi|bi|k)|M)(?!\w)"
)


def amount_spellings(text: str) -> list[tuple[str, ...]]:
    """Return the runs of words that say the same amount as this text, or none if it is no round amount."""
    value = _value_of(text)
    if value is None or value < 1000 or value != int(value):
        return []
    runs: list[tuple[str, ...]] = [(str(int(value)),)]
    for scale, words in _SCALES.items():
        whole, _, decimals = f"{(value / scale).normalize():f}".partition(".")
        if scale <= value < scale * 10_000 and len(decimals) <= _MOST_DECIMALS:
            number = (whole, decimals) if decimals else (whole,)
            runs += [(*number, word) for word in (*words, *"m" * bool(decimals and scale == 10**6))]
    millions, rest = divmod(int(value), 10**6)
    if millions and rest and not rest % 1000:
        runs.append((str(millions), "milhao" if millions == 1 else "milhoes", "e", str(rest // 1000)))
    return runs


def _value_of(text: str) -> Decimal | None:
    if re.fullmatch(SCALED_AMOUNT, text):
        number, word = re.findall(r"[0-9.,]+|[a-z]+", fold(text))
        return Decimal(number.replace(",", ".")) * _SCALE_OF[word]
    digits = THOUSANDS_SEPARATOR.sub("", text)
    return Decimal(digits) if re.fullmatch(r"[1-9][0-9]{1,10}00", digits) else None
