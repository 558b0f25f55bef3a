"""Parsing a search as someone typed it into a Postgres `tsquery`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.search.abbreviations import EXPRESSIONS
from recado_core.search.amounts import SCALED_AMOUNT, amount_spellings
from recado_core.search.terms import PREFIX, phrase_query
from recado_core.search.word_forms import forms_of, inflections
from recado_core.text.characters import storable
from recado_core.text.folding import fold
from recado_core.text.words import PHONE_DIGITS, digits_of, words_of

MAX_QUERY = 500
MAX_CLAUSES = 32

_QUOTES = '"“”„«»'
_PHONE = r"(?:\+\d{1,3} ?)?(?:\(\d+\)|\b\d{2,3}) ?(?:9 )?\d{3,5}[ .-]?\d{4}\b(?!\S)"
_CURRENCY = r"(?:(?i:r|us)?\$ ?(?=\d))?"  # the message may say `reais`, or nothing
_TOKEN = re.compile(
    rf"""(?P<minus>(?<!\S)[-−–](?=[\w@({_QUOTES}]))?
    (?: [{_QUOTES}](?P<quoted>[^{_QUOTES}]+)[{_QUOTES}]
      | (?-x:{_CURRENCY}(?P<bare>{_PHONE}|{SCALED_AMOUNT}|[^\s{_QUOTES}]+)) )""",
    re.VERBOSE,
)
_OPERATORS = {"OR": "or", "OU": "or", "|": "or", "AND": "and", "E": "and", "NOT": "not"}
# Between the words of a phrase. It leaves emoji, which are words, and never backtracks, so matching takes linear time.
_GAP = r"[^\w\u2190-\u2bff\U0001f000-\U0001faff]{0,20}+"
_ONLY_A_NUMBER = re.compile(r"[+(]?[0-9][0-9 ()./-]*")
_NO_CENTS = re.compile(r"(?<=\d)[.,]00$")
_LINK_START = re.compile(r"^(https?://)?(www\.)?(?=\S)", re.IGNORECASE)
_WILDCARD = re.compile(r"(?<=\w)\*+\)*$")
_LONGEST_PHRASE = 64
_SHORTEST_PREFIX = 2

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Clause:
    """One condition of a search: a message must hold any one of these phrases, or with `excluded` none of them."""

    phrases: tuple[Phrase, ...]
    word: str = ""  # if it is a single word out of quotes, which may have been misspelt
    names: tuple[str, ...] = ()  # its words and numbers out of quotes, which may name someone who is mentioned
    excluded: bool = False

    @classmethod
    def any_of(cls, forms: Iterable[str], word: str = "") -> Self:
        return cls(tuple(tuple(form.split()) for form in forms), word, (word,) if word else ())

    def or_any_of(self, terms: Iterable[str]) -> Self:
        return replace(self, phrases=self.phrases + tuple((term,) for term in terms))

    @property
    def tsquery(self) -> str:
        return "!" * self.excluded + "(" + "|".join(map(phrase_query, self.phrases)) + ")"

    @property
    def pattern(self) -> str:
        """Return a regular expression that finds about the same in folded text."""
        phrases = "|".join(_GAP.join(map(_pattern_of, phrase)) for phrase in self.phrases)
        return rf"(?<![a-z])(?:{phrases})(?![a-z])"


@dataclass(frozen=True)
class Query:
    """Clauses that must all hold. With none, every message matches."""

    clauses: tuple[Clause, ...] = ()

    @classmethod
    def parse(cls, typed: str) -> Self:
        if len(typed) > MAX_QUERY:
            raise Refusal(_("A search can have {count} characters at most. Use fewer words.").format(count=MAX_QUERY))
        clauses = tuple(dict.fromkeys(_with_expressions(_clauses_in(storable(typed)))))
        if not clauses and typed.strip(" *\t\n"):
            raise Refusal(_("There is nothing to search for. Give a word, a number or an emoji."))
        if len(clauses) > MAX_CLAUSES:
            raise Refusal(_("A search can have {count} words at most. Use fewer words.").format(count=MAX_CLAUSES))
        return cls(clauses)

    @property
    def tsquery(self) -> str:
        return "&".join(clause.tsquery for clause in self.clauses)

    @property
    def required(self) -> list[Clause]:
        return [clause for clause in self.clauses if not clause.excluded]

    def respelled(self, spellings: Mapping[str, list[str]]) -> Self:
        """Return the query with each of these words as any of its spellings, or as the start of a longer word."""

        def widened(word: str) -> Clause:
            return Clause.any_of([*chain.from_iterable(map(inflections, spellings[word])), word + PREFIX])

        return type(self)(tuple(widened(it.word) if it.word in spellings else it for it in self.clauses))

    def first_match(self, text: str) -> int:
        """Return about where in a text the longest clause matches, or 0."""
        folded = fold(text)
        for clause in sorted(self.required, key=lambda clause: -len("".join(clause.phrases[0]))):
            if match := re.search(clause.pattern, folded):
                return match.start() * len(text) // len(folded)
        return 0


def _clauses_in(typed: str) -> list[Clause]:
    """Split a search at its spaces and apply its operators. One that has nothing to work on is an ordinary word."""
    tokens = list(_TOKEN.finditer(typed))
    clauses: list[Clause] = []
    operators: set[str] = set()
    for token in tokens:
        operator = _OPERATORS.get(token[0])
        if operator and token is not tokens[-1] and (clauses or operator == "not"):
            operators.add(operator)
            continue
        clause = _phrase(token["quoted"]) if token["quoted"] else _unquoted(token["bare"])
        if not clause.phrases[0]:
            continue
        is_negative_number = len(tokens) == 1 and token[0][1:2].isdigit()
        if (token["minus"] and not is_negative_number) or "not" in operators:
            clause = replace(clause, word="", excluded=True)
        elif "or" in operators:
            is_in_brackets = typed.count("(", 0, token.start()) > typed.count(")", 0, token.start())
            if is_in_brackets or not clauses[-1].excluded:
                last = clauses.pop()
                clause = Clause(last.phrases + clause.phrases, "", last.names + clause.names, last.excluded)
        clauses.append(clause)
        operators.clear()
    return clauses


def _with_expressions(clauses: Sequence[Clause]) -> list[Clause]:
    """Let `fds` stand for each word of `fim de semana`, and so on."""
    clauses, words = list(clauses), tuple(clause.word for clause in clauses)
    for expression, short_forms in EXPRESSIONS.items():
        for start in range(len(words)):
            if words[start : (end := start + len(expression))] == expression:
                clauses[start:end] = [clause.or_any_of(short_forms) for clause in clauses[start:end]]
    return clauses


def _pattern_of(word: str) -> str:
    if word.endswith(PREFIX):
        return re.escape(word.removesuffix(PREFIX)) + "[a-z]*"
    return "[.,]?".join(word) if word.isdigit() else re.escape(word)


def _phrase(text: str) -> Clause:
    phrases = [tuple(words_of(text)[:_LONGEST_PHRASE])]
    if not (_ONLY_A_NUMBER.fullmatch(text) and PHONE_DIGITS <= len(digits := digits_of(text)) <= 20):
        return Clause(tuple(phrases))
    phrases.append((digits,))
    if text.startswith("+"):  # the message may lack the country code
        phrases += [(digits[-length:],) for length in (10, 11)]
    return Clause(tuple(dict.fromkeys(phrases)), names=(digits,))


def _unquoted(text: str) -> Clause:
    """Read one token. Punctuation inside it, as in a link, a price or `segunda-feira`, keeps its words together."""
    text = _NO_CENTS.sub("", _LINK_START.sub("", text))
    words = words_of(text)
    if words and _WILDCARD.search(text) and not text.startswith("*"):  # `*word*` is WhatsApp's bold
        if len(words[-1]) < _SHORTEST_PREFIX and words[-1].isascii():
            raise Refusal(_("Put at least {count} letters before an asterisk (*).").format(count=_SHORTEST_PREFIX))
        return Clause(((*words[:-1][:_LONGEST_PHRASE], words[-1] + PREFIX),))
    if len(words) == 1 and words[0].isalpha():
        if fold(text).startswith(f"@{words[0]}") and words[0].isascii():
            return Clause(((f"@{words[0]}",),), names=(f"@{words[0]}",))
        return Clause.any_of(forms_of(words[0]), words[0])
    clause = _phrase(text.removeprefix("@"))
    return replace(clause, phrases=tuple(dict.fromkeys([*clause.phrases, *amount_spellings(text.strip("()?!,."))])))
