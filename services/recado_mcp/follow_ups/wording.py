"""What one text says, by rules. Only what is recognised in full is a closing, so anything unknown stays open."""

import re
from collections.abc import Collection
from enum import Enum
from functools import cache

import regex

from recado_core.text.folding import fold
from recado_mcp.follow_ups import phrases

LONGEST_READ = 600  # characters of a text
_LONGEST_CLOSING = 240
_LONGEST_PHRASE = 5  # words
_MOST_NAMES = 2  # capitalised words that a closing may hold

_REPEATS = re.compile(r"([a-z])\1+")
_APOSTROPHES = re.compile(r"['’`´]")
_SEPARATORS = re.compile(r",(?![0-9]*\})\s*")
_WORD = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"[.!;\n]+")
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_HANDING_OVER = re.compile(r":(//| .*[0-9@])")  # "I'll give you the address: 12 Oak Road"
_CLAUSE_END = regex.compile(r"[.!;\n,:()\p{Extended_Pictographic}]+")
_QUESTION = re.compile(r"[?¿？❓❔⁉]")
_TROUBLED = re.compile("[👎😡😠🤬😤🤔🤨🧐👀🆘🚨⚠❌🚫⛔😕😟🙁☹😞😢😭😩😫😰😱🙄😒🤷🙋✋⏰⏳📞☎💔]")
_SMILE = regex.compile(r"\p{Extended_Pictographic}|[:;=]-?[)D]|<3")
_DECLINING = re.compile(rf"(?i)^({phrases.DECLINING})\W+(?={phrases.THANKS})")
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{Ll}+")


class Meaning(Enum):
    CLOSING = "closing"
    GREETING = "greeting"
    OPEN = "open"


def meaning_of(text: str, names: Collection[str], *, from_me: bool, after_promise: bool = False) -> Meaning:
    """Tell a closing and a bare greeting from all else. `names` are those of the two people."""
    if len(text) > _LONGEST_CLOSING or is_question(text) or _TROUBLED.search(text):
        return Meaning.OPEN
    if not _WORD.search(text):
        return Meaning.CLOSING if _SMILE.search(text) else Meaning.OPEN
    text = _DECLINING.sub("", text)
    capitalised = _NAME.findall(text)
    ignored = set(_plain(" ".join([*names, *(capitalised if len(capitalised) <= _MOST_NAMES else ())])).split())
    # A day or a request is no name, however it is written.
    ignored = {word for word in ignored if not _pattern(phrases.WEEKDAYS, phrases.REQUESTS).fullmatch(word)}
    closings = (phrases.CLOSINGS, *[phrases.AWAITING] * after_promise)
    open_ended = _pattern(phrases.OPEN_ENDED_CLOSINGS, *[phrases.DEFERRALS] * (not from_me))
    found: set[Meaning] = set()
    for clause, is_closed in _clauses(text):
        if (start := open_ended.search(clause)) and not _has(clause[start.start() :], phrases.REQUESTS):
            clause, is_closed = clause[: start.start()], True
        if (meanings := _parse(clause.split(), closings, ignored)) is None:
            return Meaning.OPEN
        found |= meanings | ({Meaning.CLOSING} if is_closed else set())
    words = _plain(text)
    if _pattern(phrases.PRESENCE).match(_pattern(phrases.GREETINGS).sub("", words).strip().removeprefix("vc ")):
        return Meaning.OPEN
    if Meaning.GREETING in found and _has(words, phrases.HOW_ARE_YOU):
        return Meaning.OPEN
    return next((meaning for meaning in Meaning if meaning in found), Meaning.OPEN)


def _parse(words: list[str], closings: tuple[str, ...], names: set[str]) -> set[Meaning] | None:
    """Cut a clause into known phrases, and return what they mean. None if some word is in none."""
    kinds: tuple[tuple[re.Pattern[str], set[Meaning]], ...] = (
        (_pattern(phrases.GREETINGS), {Meaning.GREETING}),
        (_pattern(*closings), {Meaning.CLOSING}),
        (_pattern(phrases.FILLERS, phrases.AGREEMENTS), set()),
    )
    reached: dict[int, set[Meaning]] = {0: set()}
    for start in range(len(words)):
        if start not in reached:
            continue
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
            phrase = " ".join(words[start:end])
            meaning = next((meaning for pattern, meaning in kinds if pattern.fullmatch(phrase)), None)
            if meaning is not None or phrase in names:
                reached.setdefault(end, reached[start] | (meaning or set()))
    return reached.get(len(words))


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(text))


def is_promise(text: str) -> bool:
    """Whether its author says that they will do something."""
    for sentence in _SENTENCE.findall(text[:LONGEST_READ]):
        if is_question(sentence) and not _has(_plain(sentence), f"({_any(phrases.TAG_QUESTIONS)})$"):
            sentence = sentence.rpartition("¿" if "¿" in sentence else ",")[0]  # what was said before the question
        if _HANDING_OVER.search(sentence):
            continue
        for clause, _has_offer in _clauses(sentence):
            for found in _pattern(phrases.PROMISES).finditer(clause):
                if not _has(" ".join(clause[: found.start()].split()[-1:]), phrases.NOT_PROMISING):
                    return True
    return False


def is_proposal(text: str) -> bool:
    return is_question(text) and _has(_plain(text), phrases.PROPOSALS)


def is_checking_in(text: str) -> bool:
    return _has(_plain(text), phrases.CHECKING_IN) and not re.search(phrases.THANKS, fold(text))


def is_denial(text: str) -> bool:
    return _has(_plain(text), phrases.DENIALS)


def is_delivery(text: str) -> bool:
    return _has(_plain(text), phrases.DELIVERIES)


def is_good_night(text: str) -> bool:
    return _has(_plain(text), phrases.GOOD_NIGHT)


def is_automated(text: str) -> bool:
    words = _plain(text)
    if _has(words, phrases.COMPLAINTS):
        return False
    if _has(words, phrases.ROBOTS):
        return not (is_question(text) and _has(words, phrases.RETELLING))
    cues = {found[0] for found in _pattern(phrases.ADVERTISING).finditer(words)}
    return len(cues) > 1 and not is_question(text) and not _has(words, phrases.FIRST_PERSON)


def _clauses(text: str) -> list[tuple[str, bool]]:
    """Return each clause's plain words, less any polite offer that ends its sentence, and whether it had one."""
    clauses = []
    for sentence in _SENTENCE_END.split(text):
        parts = [_plain(part) for part in _CLAUSE_END.split(sentence)]
        for index, words in enumerate(parts):
            if offer := _pattern(phrases.OFFERS).search(words):
                rest = " ".join([words[offer.end() :], *parts[index + 1 :]]).split()
                if _parse(rest, (phrases.CLOSINGS, phrases.CONTACTING), set()) is not None:
                    clauses.append((words[: offer.start()], True))
                    break
            clauses.append((words, False))
    return clauses


def _plain(text: str) -> str:
    return _REPEATS.sub(r"\1", " ".join(_WORD.findall(fold(_APOSTROPHES.sub("", text[:LONGEST_READ])))))


def _has(words: str, listed: str) -> bool:
    return bool(_pattern(listed).search(words))


def _any(listed: str) -> str:
    return _SEPARATORS.sub("|", re.sub(r"\s*\n\s*", "", listed))


@cache
def _pattern(*lists: str) -> re.Pattern[str]:
    alternatives = _REPEATS.sub(r"\1", "|".join(map(_any, lists)))
    return re.compile(rf"\b(?:{alternatives})\b")
