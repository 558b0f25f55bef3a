"""Check a text for signs that it is not what was said. Speech models fail without saying so."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from recado_speech.pieces import BRIEF_SECONDS, Piece

# People say 12 to 25 letters in a second of speech. A Chinese character, as three bytes, counts for three.
MIN_BYTES_PER_SECOND, SLOW_BYTES_PER_SECOND, FAST_BYTES_PER_SECOND, MAX_BYTES_PER_SECOND = 9, 12, 26, 45
SHORTEST_LOOP = 24  # characters: "no, no, no, no" is speech
SKIPPED_SECONDS = 2.0  # of speech that no token came from
FRAGMENT_SECONDS = 0.5  # a recording this short cannot hold a whole word and the silence around it
ECHO_WORDS = 5
ALIKE = 0.5  # the share of letters in common

_REPEATED = re.compile(r"(.{2,100}?)\1{3,}|(.{12,}?)\2{2,}")
# What Whisper learned from the subtitles of videos, and writes where nobody speaks.
_STOCK_PHRASE = re.compile(r"amara\.org|legendas? p|subt[ií]t|for watching|por assistir|inscreva|subscribe", re.I)
_DOUBLED = re.compile(r"(.{12,})\1")


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def loops(text: str, piece: Piece) -> bool:
    size, plain = len(text.encode()), " ".join(words(text)) + " "
    return (
        size > MAX_BYTES_PER_SECOND * (piece.seconds + 1)
        or (size > FAST_BYTES_PER_SECOND * piece.active_seconds and bool(_DOUBLED.search(plain)))
        or any(len(match[0]) >= SHORTEST_LOOP for match in _REPEATED.finditer(plain))
    )


def without_loops(text: str, piece: Piece) -> str:
    """Drop repeats, but only where there was no time to say them."""
    if len(text.encode()) <= FAST_BYTES_PER_SECOND * piece.active_seconds:
        return text

    def once(match: re.Match[str]) -> str:
        return match[0] if len(match[0]) < SHORTEST_LOOP else match[1] or match[2]

    return _REPEATED.sub(once, text + " ").strip()


def is_truncated(text: str, piece: Piece) -> bool:
    return len(text.encode()) <= MIN_BYTES_PER_SECOND * max(0.0, piece.voiced_seconds - 1)


def has_gap(text: str, timestamps: Sequence[float], piece: Piece) -> bool:
    """Whether a sentence may be missing. Without the timestamps of its tokens, a slow speaker looks the same."""
    if timestamps:
        return piece.longest_gap(timestamps) > SKIPPED_SECONDS
    return (
        piece.voiced_seconds >= 2 * BRIEF_SECONDS and len(text.encode()) < SLOW_BYTES_PER_SECOND * piece.voiced_seconds
    )


def could_be_said(text: str, piece: Piece, hint: str) -> bool:
    """Whether the text suits the amount of sound. What models invent for noise is a stock phrase, or the hint."""
    size = len(text.encode())
    fits = MIN_BYTES_PER_SECOND * (piece.active_seconds - 0.5) <= size <= MAX_BYTES_PER_SECOND * piece.active_seconds
    return fits and not _STOCK_PHRASE.search(text) and not echoes(text, hint)


def is_doubtful(text: str, piece: Piece) -> bool:
    """Whether the audio gives cause to doubt the text, however sure the model is of it."""
    return piece.may_be_noise or piece.seconds < FRAGMENT_SECONDS or is_truncated(text, piece)


def echoes(text: str, hint: str) -> bool:
    """Whether the text is all from the hint, or recites a run of it."""
    said, hinted = words(text), f" {' '.join(words(hint))} "
    size = min(ECHO_WORDS, len(said))
    return size > 0 and any(f" {' '.join(said[at : at + size])} " in hinted for at in range(len(said) - size + 1))


def is_invented(echo: str, unhinted: str) -> bool:
    """Whether an echo of the hint was not said. If it was, the model writes something like it without the hint."""
    letters = ("".join(words(echo)), "".join(words(unhinted)))
    return SequenceMatcher(None, *letters, autojunk=False).ratio() < ALIKE


def is_sparse(text: str, piece: Piece) -> bool:
    """Whether the text is too short for the amount of sound, even if only half of that is speech."""
    return len(text.encode()) < MIN_BYTES_PER_SECOND * (piece.active_seconds - 1) / 2


def is_latin(text: str) -> bool:
    return all(ord(character) < 0x250 for character in text if character.isalpha())
