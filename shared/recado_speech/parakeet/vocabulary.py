"""Spell the hint's names and terms as the hint does. Parakeet takes no prompt, so this is done after decoding.

Words that sound like a term are candidates. The model then scores the term against the same stretch of audio, and the
term is written if it scores nearly as well as what was decoded.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from recado_speech.checks import words
from recado_speech.onnx_session import Floats
from recado_speech.parakeet.model import DecodedToken, ParakeetModel, text_of

MAX_WORDS = 3  # that one term may have been decoded as
MIN_LETTERS = 3
DOUBTED_BELOW = -0.3  # the log probability of a span's tokens
# How alike a span must sound to a term, for the term to be scored at all.
ALIKE_IF_DOUBTED, ALIKE_IF_NAME, ALIKE_IF_SEVERAL_WORDS, ALIKE_IF_SURE = 0.6, 0.7, 0.75, 0.8
LONG_WORD = 7  # letters. A shorter common word that the model is sure of is never replaced.
# How far a term's log probability may fall short. The longer it is, the less likely a chance resemblance, and the more
# tokens it has that the model does not expect.
WORD_MARGIN, NAME_MARGIN, SAME_SOUND_MARGIN, ENDING_MARGIN, MAX_MARGIN = 3.0, 4.5, 5.0, 1.0, 14.0
WORD_MARGIN_PER_LETTER, NAME_MARGIN_PER_LETTER, SHORT_WORD = 1.0, 2.0, 4
PHRASE_MARGIN = 3.0  # more, where the term's other words were decoded as they are
MAX_FRAMES_BEFORE, MAX_FRAMES_AFTER = 2, 8  # around a span's tokens, that the term may also cover

_ENDING = re.compile("[aeo]?s?$")  # Fernando and Fernanda, or a plural
_SOUND_RULES = [
    (re.compile(pattern), sound)
    for pattern, sound in (
        ("[^a-z0-9]", ""), ("ph", "f"), ("[cs]h", "x"), ("h", ""), ("y", "i"), ("w", "v"), ("c(?=[ei])|z", "s"),
        ("c?qu?|c", "k"), ("g(?=[ei])", "j"), (r"(.)\1", r"\1"),
    )
]  # fmt: skip


@dataclass(frozen=True)
class Respelling:
    first: int  # the tokens that the term would replace
    end: int
    term: str
    similarity: float
    margin: float


def apply_vocabulary(model: ParakeetModel, encoded: Floats, tokens: Sequence[DecodedToken], hint: str) -> str:
    """Return the tokens' text, with the hint's terms where they were said."""
    respelled, taken = list(tokens), set[int]()
    for candidate in sorted(_candidates(tokens, _terms_by_sound(hint)), key=lambda each: -each.similarity):
        span = range(candidate.first, candidate.end)
        if taken.isdisjoint(span) and _shortfall(model, encoded, tokens, candidate) <= candidate.margin:
            taken.update(span)
            term = candidate.term
            if _starts_sentence(tokens, candidate.first):
                term = term[0].upper() + term[1:]
            for at in span:
                respelled[at] = replace(tokens[at], text=f" {term}" if at == candidate.first else "")
    return text_of(respelled)


def sound_of(text: str) -> str:
    """Reduce a spelling to roughly how it sounds in Portuguese or English."""
    text = unicodedata.normalize("NFD", text.lower().replace("ç", "s"))
    for pattern, sound in _SOUND_RULES:
        text = pattern.sub(sound, text)
    return text


@lru_cache(maxsize=8)
def _terms_by_sound(hint: str) -> dict[str, str]:
    phrases = [phrase.strip() for phrase in hint.split(",")]
    names = [word for phrase in phrases for word in phrase.split() if word[0].isupper()]
    return {sound: term for term in (*names, *phrases) if len(sound := sound_of(term)) >= MIN_LETTERS}


def _candidates(tokens: Sequence[DecodedToken], terms: dict[str, str]) -> Iterator[Respelling]:
    spelled_right = [set(words(term)) for term in terms.values()]
    for first, end in _spans(tokens) if terms else ():
        text = text_of(tokens[first:end])
        sound, said = sound_of(text), words(text)
        if len(sound) < MIN_LETTERS or any(term.issuperset(said) for term in spelled_right):
            continue
        is_name = text[0].isupper() and not _starts_sentence(tokens, first)
        if sum(token.log_probability for token in tokens[first:end]) < DOUBTED_BELOW:
            cutoff = ALIKE_IF_SEVERAL_WORDS if len(said) > 1 else ALIKE_IF_DOUBTED
        else:
            cutoff = ALIKE_IF_SURE if text[0].isupper() or len(sound) >= LONG_WORD else 1.0
            cutoff = ALIKE_IF_NAME if is_name and len(said) == 1 else cutoff
        for close in get_close_matches(sound, terms, 2, cutoff):
            if not set(said).issuperset(words(term := terms[close])):
                similarity = SequenceMatcher(None, close, sound).ratio()
                yield Respelling(first, end, term, similarity, _margin(text, term, is_name))


def _spans(tokens: Sequence[DecodedToken]) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each run of up to MAX_WORDS words with no punctuation between them."""
    starts = [at for at, token in enumerate(tokens) if at == 0 or token.text.startswith(" ")]
    bounds = [*starts, len(tokens)]
    for index, first in enumerate(starts):
        for bound in bounds[index + 1 :][:MAX_WORDS]:
            end = bound
            while end > first and not any(map(str.isalnum, tokens[end - 1].text)):
                end -= 1
            yield first, end
            if end < bound:
                break


def _starts_sentence(tokens: Sequence[DecodedToken], at: int) -> bool:
    return at == 0 or tokens[at - 1].text.endswith((".", "?", "!"))


def _margin(text: str, term: str, is_name: bool) -> float:
    # Only the words that differ count as letters: a long shared surname must not carry a wrong first name.
    old, new = (
        sound_of("".join(word for word in words(one) if word not in words(other)))
        for one, other in ((text, term), (term, text))
    )
    letters = max(0, min(len(old), len(new)) - SHORT_WORD)
    if old == new:
        is_spelling_of_name = term[0].isupper() and text[0].isupper() and (is_name or letters > 0)
        return math.inf if is_spelling_of_name else WORD_MARGIN + SAME_SOUND_MARGIN + letters
    if _ENDING.sub("", old) == _ENDING.sub("", new) and old != f"{new}e":  # Brazilians add an e to Park
        return ENDING_MARGIN
    margin, per_letter = (NAME_MARGIN, NAME_MARGIN_PER_LETTER) if is_name else (WORD_MARGIN, WORD_MARGIN_PER_LETTER)
    has_context = not set(words(text)).isdisjoint(words(term))
    return min(margin + per_letter * letters + PHRASE_MARGIN * has_context, MAX_MARGIN)


def _shortfall(model: ParakeetModel, encoded: Floats, tokens: Sequence[DecodedToken], candidate: Respelling) -> float:
    """Return how much lower the term's log probability is than that of the words it would replace."""
    decoded = tokens[candidate.first : candidate.end]
    last = decoded[-1].frame
    following = tokens[candidate.end].frame if candidate.end < len(tokens) else len(encoded)
    preceding = tokens[candidate.first - 1].frame if candidate.first else -1
    first = min(decoded[0].frame, max(preceding + 1, decoded[0].frame - MAX_FRAMES_BEFORE))
    frames = encoded[first : min(max(following, last + 1), last + MAX_FRAMES_AFTER)]
    state = decoded[0].state_before
    as_decoded = model.score(frames, state, [token.id for token in decoded])
    return as_decoded - model.score(frames, state, model.tokenize(candidate.term))
