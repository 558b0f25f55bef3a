"""The word lists in force, with no database in them, so that a command can use a copy."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from recado_core.config.settings import Settings
from recado_core.vocabulary.corrections import Corrections
from recado_core.vocabulary.entries import VocabularyEntry, distinct, parse

HINT_CHARACTERS = 600
_NAME_WORDS = 4
_NAME_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|['’\u0300-\u036f\u0900-\u0963-]){0,23}")


@dataclass(frozen=True)
class Vocabulary:
    """The word lists in force, each as a file's text."""

    own: str = ""
    packs: dict[str, str] = field(default_factory=dict)
    base: str = ""  # empty when the owner has removed it
    owner_name: str = ""
    locale: str = ""

    def hint(self, names: Iterable[str] = ()) -> str:
        """The speech engine's prompt, with the most important words last. The base is the first to be dropped."""
        people = filter(None, map(_speakable, (*names, self.owner_name)))
        words, room = [], HINT_CHARACTERS + len(", ")
        for word in distinct([*people, *(entry.right for entry in _entries(self._texts))]):
            room -= len(word) + len(", ")
            if room < 0:
                break
            words.append(word)
        return ", ".join(reversed(words))

    def corrections(self) -> Corrections:
        return _corrections(self._texts)

    @property
    def _texts(self) -> tuple[str, ...]:
        return (self.own, *self.packs.values(), self.base)


def built_in_packs() -> dict[str, str]:
    packs = (files(__package__) / "packs").iterdir()
    return dict(sorted((pack.name.removesuffix(".txt"), pack.read_text("utf-8")) for pack in packs))


def base_list(locale: str) -> str:
    return (files(__package__) / "base" / f"{locale}.txt").read_text("utf-8")


def save_copy(settings: Settings, vocabulary: Vocabulary, draft: Path) -> None:
    draft.write_text(json.dumps(asdict(vocabulary)))
    draft.replace(_copy_path(settings))


def load_copy(settings: Settings) -> Vocabulary:
    """The vocabulary as the worker last saw it, whether or not Recado is running. Empty where Recado never ran."""
    try:
        return Vocabulary(**json.loads(_copy_path(settings).read_text()))
    except (OSError, ValueError):
        return Vocabulary()


def _copy_path(settings: Settings) -> Path:
    return settings.folder("media") / "vocabulary.json"


@lru_cache(maxsize=1)
def _entries(texts: tuple[str, ...]) -> list[VocabularyEntry]:
    return [entry for text in texts for entry in parse(text)]


@lru_cache(maxsize=1)
def _corrections(texts: tuple[str, ...]) -> Corrections:
    return Corrections(_entries(texts))


def _speakable(name: str) -> str:
    """A name's first few words, without emoji or numbers, since people choose their own names."""
    return " ".join(_NAME_WORD.findall(name)[:_NAME_WORDS])
