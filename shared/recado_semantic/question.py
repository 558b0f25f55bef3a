"""Reading a question: its telling words, the people and chats that it names, and what kind of answer it wants."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache

import Stemmer

from recado_core.search.amounts import SCALED_AMOUNT, amount_spellings
from recado_core.search.query import Clause
from recado_core.search.terms import PREFIX
from recado_core.search.word_forms import forms_of, inflections
from recado_core.text.words import words_of

MOST_WORDS = 16

_STOP_WORDS_AS_TEXT = {
    "portuguese": """a o as os um uma uns umas de do da dos das em no na nos nas num numa por pelo pela pelos pelas para
        pra pro pras pros com sem sob sobre ao aos e ou mas que se como quando onde quem qual quais quanto quanta
        quantos quantas porque pq eu tu ele ela eles elas voce voces vc vcs me te lhe mim meu minha meus minhas seu sua
        seus suas nosso nossa nossos nossas dele dela deles delas esse essa esses essas este esta estes estas isso isto
        aquele aquela aquilo ser sou sao era eram foi foram sera estar estou estao estava ta to tem ter tenho tinha teve
        ha vai vou vao ja nao sim mais muito ate algum alguma alguem algo q la aqui ai entao tambem so disse falou
        falaram mandou perguntou perguntaram mensagem conversa""",
    "english": """a the an of in on at to for from by with about into and or but if that this these those what which who
        whom whose when where why how is are was were be been being am do does did done doing have has had having will
        would can could should may might i you he she it we they me my your his her hers its our their him them us s t
        not no any some there than then so also both each other such kind type mention mentioned say said tell told ask
        asked conversation likely based according during""",
    "spanish": """a el la los las un una unos unas de del al en con por para y o pero que como cual cuales quien quienes
        cuando donde cuanto cuanta cuantos cuantas yo me mi mis su sus se es fue esta estan hay lo le les dijo pregunto
        ese esa eso esto muy no sobre""",
}
_STOP_WORDS = {language: frozenset(words.split()) for language, words in _STOP_WORDS_AS_TEXT.items()}
_TITLES = frozenset({"dr", "dra", "sr", "sra", "dona", "seu", "prof", "profa", "tio", "tia", "mr", "mrs", "ms", "don"})
_ASKS_WHEN = frozenset({"when", "quando", "cuando", "horas", "horario", "data", "dia", "date", "fecha"})
_ASKS_HOW_MUCH = frozenset(
    {"quanto", "quantos", "quantas", "valor", "preco", "much", "many", "long", "price", "cuanto", "cuantos", "precio"}
)
_ASKED = frozenset(
    {"asked", "asking", "perguntou", "perguntaram", "perguntando", "perguntei", "pregunto", "preguntaron"}
)
_TOKEN = re.compile(rf"{SCALED_AMOUNT}|\S+")
_SHORTEST_STEM = 4  # shorter ones start too many other words
_SIMILAR_NAME = 0.74  # Muhammad and Muhhamed


@dataclass(frozen=True)
class Word:
    """One telling word of a question."""

    text: str  # folded
    clause: Clause  # how a message may write it
    is_capitalised: bool
    chats: Mapping[int, bool] = field(default_factory=dict)  # the chats and people named so; true if by a first name

    @property
    def is_name(self) -> bool:
        return self.is_capitalised and bool(self.chats)


@dataclass(frozen=True)
class Question:
    text: str
    without_names: str  # a message rarely holds its own author's name, so it is compared with this
    words: list[Word]
    asks_when: bool
    asks_for_a_number: bool
    asks_who_asked: bool

    @property
    def names(self) -> list[Word]:
        return [word for word in self.words if word.is_name]


class NameIndex:
    """The words in the names of the visible chats and people."""

    def __init__(self, names: Iterable[tuple[int, str]]) -> None:
        self._chats = defaultdict[str, dict[int, bool]](dict)
        for chat_id, name in names:
            for position, word in enumerate(_name_words(name)):
                self._chats[word].setdefault(chat_id, position == 0)

    def __contains__(self, word: str) -> bool:
        return word in self._chats

    def chats_named(self, word: str, language: str, may_be_misspelt: bool) -> dict[int, bool]:
        alike = [other for other in self._chats if other[:2] == word[:2]]
        stem = _stem(word, language)
        found = [other for other in alike if other in inflections(word) or _stem(other, language) == stem]
        if may_be_misspelt:  # a capitalised word is a name, and Paula is not Paulo
            found = (
                [word] if word in self else get_close_matches(word, alike, 1, _SIMILAR_NAME) * (len(word) > 3) or found
            )
        return {chat_id: is_first for other in found for chat_id, is_first in self._chats[other].items()}


def read_question(text: str, names: NameIndex, usual_language: str) -> Question:
    """Take a question apart. `usual_language` is a stemmer's name, for words that do not show their own."""
    everything = set(words_of(text))
    language = max(_STOP_WORDS, key=lambda it: (len(everything & _STOP_WORDS[it]), it == usual_language))
    words: dict[str, Word] = {}
    kept = []
    for position, token in enumerate(_TOKEN.findall(text)):
        found = words_of(token)
        if amounts := amount_spellings(token.strip("()?!,.")):
            words[token] = Word(token, Clause(tuple(amounts)), False)
            found = []
        for word in found:
            if word in _STOP_WORDS[language] or word in _TITLES or word in words or len(words) >= MOST_WORDS:
                continue
            has_capital = word == found[0] and token.lstrip("¿\"'“(@")[:1].isupper() and not text.isupper()
            is_capitalised = has_capital and (position > 0 or word in names)
            chats = names.chats_named(word, language, is_capitalised)
            words[word] = Word(word, _clause_of(word, language, is_capitalised), is_capitalised, chats)
        if not any(word in words and words[word].is_name for word in found):
            kept.append(token)
    asks_when = bool(everything & _ASKS_WHEN)
    telling = list(words.values())[:MOST_WORDS]
    asks_for_a_number = asks_when or bool(everything & _ASKS_HOW_MUCH)
    return Question(text, " ".join(kept) or text, telling, asks_when, asks_for_a_number, bool(everything & _ASKED))


def _clause_of(word: str, language: str, is_capitalised: bool) -> Clause:
    if not word.isalpha():
        return Clause.any_of([word])
    stem = _stem(word, language)
    stem = stem if word.startswith(stem) else stem[:-1]  # `city` gives `citi`
    if len(stem) < _SHORTEST_STEM:
        return Clause.any_of(inflections(word) if is_capitalised else forms_of(word))
    return Clause.any_of([stem + PREFIX, *(form for form in forms_of(word) if not form.startswith(stem))])


@lru_cache(maxsize=65_536)
def _name_words(name: str) -> list[str]:
    unwanted = (_TITLES, *_STOP_WORDS.values())
    return [word for word in words_of(name) if len(word) > 1 and not any(word in words for words in unwanted)]


def _stem(word: str, language: str) -> str:
    return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language)
