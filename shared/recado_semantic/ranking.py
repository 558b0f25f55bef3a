"""Ranking messages for a question.

A first pass chooses seeds from the whole selection, by embeddings and by words. A second one scores the seeds and their
neighbours on everything in `features`. Every figure comes from rows that the reader may see.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recado_core.db.connection import Connection, as_array, scalar
from recado_core.search.query import Query
from recado_core.search.timeline import MessageFilter, latest
from recado_semantic.candidates import Candidates, load_candidates
from recado_semantic.encoder import EMBEDDING_BYTES, Encoder
from recado_semantic.features import (
    ChatFeatures,
    Features,
    features_of,
    period_features,
    score_of,
    uses_of_names,
    word_weights,
)
from recado_semantic.indexing import PASSAGE_LENGTH, passages_of, searchable_texts
from recado_semantic.protocol import MOST_UNEMBEDDED, RankedLine, Ranking, SearchRequest
from recado_semantic.question import NameIndex, Question, read_question
from recado_semantic.vectors import OWNER, Columns, Prior, VectorCache, joined, taken
from recado_semantic.word_hits import WordHits, look_up_words
from recado_speech.onnx_session import Floats

_SEEDS = 100  # of one list by embeddings; one by words has half as many
_SIZE_PENALTY = 0.7
_OTHER_CHATS = 10  # each of which adds its best seed, however well another chat does
_LIKELY_CHATS = 10
_CHATS_READ = 3  # of those
_CHAT_NAMES_COMPARED = 1500  # the latest chats'
_CACHES = 3  # readers who see different chats each need one
_LANGUAGES = {"pt": "portuguese", "es": "spanish"}
_REPEAT_PENALTY = 3.0  # for words that the same chat has already given
_SAME_CHAT_PENALTY = 0.1  # for each line already taken from a chat that the question does not name
_WITH_CONTEXT = 4  # of each 20 lines, the best so many bring the neighbour that they need
_CHANCE_OF_MANY = 0.4
_SHORT = 8  # terms; a message this short rarely stands by itself


@dataclass(frozen=True)
class ScoredCandidates:
    question: Question
    candidates: Candidates
    features: Features
    best_passage: NDArray[np.intp]  # of each candidate; -1 if it has no embedding
    unembedded: int


class Ranker:
    """Ranks for any reader, keeping what is slow to load. Without an encoder it goes by words alone."""

    def __init__(self) -> None:
        self.encoder: Encoder | None = None
        self._caches: dict[str, VectorCache] = {}
        self._version = ""
        self._name_vectors: dict[str, Floats] = {}

    def rank(self, connection: Connection, request: SearchRequest) -> Ranking:
        scored = self.score(connection, request)
        rows = _chosen_rows(scored, request.limit)
        numbers = scored.candidates.messages["id"]
        starts = _passage_starts(connection, scored, rows)
        excerpts = _excerpts(scored.candidates, rows)
        lines = [RankedLine(int(numbers[row]), excerpts[row], starts.get(row, 0)) for row in rows]
        return Ranking(lines, self.encoder is not None, scored.unembedded)

    def score(self, connection: Connection, request: SearchRequest) -> ScoredCandidates:
        """Choose the candidates and work out their features."""
        directory = _Directory.load(connection, request.selection)
        language = _LANGUAGES.get(request.locale[:2], "english")
        question = read_question(request.question, directory.names, language)
        with ThreadPoolExecutor(1) as thread:  # at a first search each takes seconds, and only one needs Postgres
            chat_similarity = thread.submit(self._chat_similarity, question, directory)
            vectors = self._vectors(connection) if self.encoder else VectorCache()
        chats = ChatFeatures.of(question, directory.is_group, chat_similarity.result())
        named = np.flatnonzero((chats.named + chats.words > 0) & directory.is_selected)
        likely = named[np.argsort(-(chats.named_by.sum(axis=0) + chats.words)[named], kind="stable")][:_LIKELY_CHATS]
        hits = look_up_words(connection, question.words, request.selection, int(directory.sizes.sum()), likely.tolist())
        by_chat = _chat_bonus(chats, uses_of_names(hits, len(chats.words)))
        # Were every message as likely as the next, large chats would have all the seeds. So some go by chat.
        by_size = (by_chat - _SIZE_PENALTY * np.log1p(directory.sizes)).astype(np.float32)
        priors = [_prior(request, chats, bonus, directory.is_selected) for bonus in (by_chat, by_size)]

        count = max(_SEEDS, request.limit // 2)
        seeds: set[int] = set()
        if hits:
            messages, words = _scored_by_words(hits)
            # A word that is also someone's name must not bury the messages that hold the rarest words.
            for bonus in (*(prior(messages) for prior in priors), 0.1 * priors[0](messages)):
                seeds |= _seeds(messages, words + bonus, count // 2)
        unembedded = _unembedded(connection, request) if self.encoder else 0
        if len(likely) and (unembedded or not self.encoder):  # no embedding can bring what a named chat said otherwise
            of_named = replace(request.selection, chat_ids=likely[:_CHATS_READ].tolist())
            seeds.update(position.id for position in latest(connection, of_named, _SEEDS))
        scorer = None
        if self.encoder and len(vectors):
            vector = self.encoder.encode([question.without_names])[0]
            for shortlist, scores in vectors.nearest(vector, priors):
                seeds |= _seeds(shortlist, scores, count)
            scorer = vectors.scorer(vector)
        candidates = load_candidates(connection, seeds, [it.clause.tsquery for it in question.words], request.selection)
        similarity, best_passage = _similarity(candidates, scorer)
        features = features_of(candidates, question, chats, hits, similarity, request.period)
        return ScoredCandidates(question, candidates, features, best_passage, unembedded)

    def _vectors(self, connection: Connection) -> VectorCache:
        (head,) = connection.execute("SELECT * FROM embedding_head")
        if head.version != self._version:  # chats were merged, or many messages deleted
            self._caches, self._version = {}, head.version
        cache = self._caches.pop(head.visibility, None) or VectorCache()
        self._caches = dict(list(self._caches.items())[1 - _CACHES :]) | {head.visibility: cache}
        cache.catch_up(connection, head.first_serial, head.last_serial, head.removed)
        return cache

    def _chat_similarity(self, question: Question, directory: "_Directory") -> Floats:
        similarity = np.zeros(len(directory.is_group), np.float32)
        if self.encoder and (names := directory.latest_names):
            new = list(set(names.values()).difference(self._name_vectors))
            for name, vector in zip(new, self.encoder.encode(new), strict=True):
                self._name_vectors[name] = vector / np.linalg.norm(vector)
            (vector,) = self.encoder.encode([question.text])
            cosines = np.array([self._name_vectors[name] for name in names.values()]) @ vector / np.linalg.norm(vector)
            similarity[list(names)] = (cosines - cosines.mean()) / max(cosines.std(), 0.08)
        return similarity


@dataclass(frozen=True)
class _Directory:
    """The chats and people that the reader may see. Its arrays go by id."""

    names: NameIndex
    latest_names: dict[int, str]
    is_group: NDArray[np.bool_]
    is_selected: NDArray[np.bool_]
    sizes: Floats  # in messages; 0 if it is not selected

    @classmethod
    def load(cls, connection: Connection, selection: MessageFilter) -> "_Directory":
        chats = connection.execute(
            """SELECT id, name, is_group, is_self, message_count FROM chat WHERE message_count > 0
               ORDER BY last_at DESC NULLS LAST, name""",
            binary=True,
        ).fetchall()
        people = connection.execute(
            f"""SELECT CASE WHEN is_self THEN {OWNER} ELSE id END, name FROM person
                WHERE name IS NOT NULL AND id <> ALL (%s::int[])""",
            [as_array([chat.id for chat in chats if not chat.is_self])],
            binary=True,
        ).fetchall()
        is_group, is_selected = np.zeros((2, scalar(connection, "SELECT last_chat FROM embedding_head") + 1), np.bool_)
        is_group[[chat.id for chat in chats if chat.is_group]] = True
        wanted = None if selection.chat_ids is None else set(selection.chat_ids)
        selected = [chat for chat in chats if wanted is None or chat.id in wanted]
        is_selected[[chat.id for chat in selected]] = True
        named = [(chat.id, chat.name) for chat in chats if chat.name and not chat.is_self]
        sizes = np.zeros(len(is_group), np.float32)
        sizes[[chat.id for chat in selected]] = [chat.message_count for chat in selected]
        return cls(
            _name_index((*sorted(named), *sorted(people))),
            dict(named[:_CHAT_NAMES_COMPARED]),
            is_group,
            is_selected,
            sizes,
        )


_name_index = lru_cache(maxsize=_CACHES)(NameIndex)


def _chat_bonus(chats: ChatFeatures, name_uses: Floats) -> Floats:
    names = 1.5 * chats.named + chats.named_by.sum(axis=0) / max(len(chats.named_by), 1)
    return np.asarray(names + name_uses + chats.words + 0.5 * chats.similarity, np.float32)


def _prior(request: SearchRequest, chats: ChatFeatures, by_chat: Floats, is_selected: NDArray[np.bool_]) -> Prior:
    """Return the first pass's bonus for a message's chat, sender and time, in units of similarity."""
    selection, named = request.selection, chats.named
    by_chat = np.where(is_selected, by_chat, -np.inf).astype(np.float32)
    by_sender = np.maximum(named, chats.first_name)
    if selection.sender or selection.from_me:
        by_sender = np.full_like(named, -np.inf)
        by_sender[selection.sender.id if selection.sender else OWNER] = 0
    has_senders = bool(by_sender.any())

    def prior(messages: Columns) -> Floats:
        bonus: Floats = by_chat.take(messages["chat"])
        if has_senders:
            bonus += by_sender.take(messages["sender"])
        if request.period:
            dated = period_features(messages["at"], request.period)
            bonus += 3 * dated["in_period"] + 2 * dated["near_period"]
        if selection.after:
            bonus[messages["at"] < selection.after.timestamp()] = -np.inf
        if selection.before:
            bonus[messages["at"] >= selection.before.timestamp()] = -np.inf
        return bonus

    return prior


def _scored_by_words(hits: Sequence[WordHits]) -> tuple[Columns, Floats]:
    weights = word_weights(hits)
    every = joined(hit.messages for hit in hits)
    _, first, message_of = np.unique(every["id"], return_index=True, return_inverse=True)
    words = np.bincount(message_of, np.repeat(weights, [len(hit.messages["id"]) for hit in hits]))
    messages = taken(every, first)
    return messages, np.where(words > 0, 3 * words, -np.inf).astype(np.float32)


def _seeds(messages: Columns, scores: Floats, count: int) -> set[int]:
    order = np.lexsort((-messages["id"], -messages["at"], -scores))
    order = order[np.isfinite(scores[order])]
    order = order[np.sort(np.unique(messages["id"][order], return_index=True)[1])]  # a document is one seed
    best_of_each_chat = order[np.sort(np.unique(messages["chat"][order], return_index=True)[1])]
    return {*messages["id"][order[:count]].tolist(), *messages["id"][best_of_each_chat[:_OTHER_CHATS]].tolist()}


def _similarity(
    candidates: Candidates, scorer: Callable[[NDArray[np.uint8]], Floats] | None
) -> tuple[Floats, NDArray[np.intp]]:
    """Return each candidate's similarity to the question, and which of its passages has it."""
    similarity, best = np.zeros(len(candidates.length), np.float32), np.full(len(candidates.length), -1)
    if scorer:
        scores = scorer(np.frombuffer(b"".join(candidates.embeddings), np.uint8).reshape(-1, EMBEDDING_BYTES)).tolist()
        start = 0
        for row, embeddings in enumerate(candidates.embeddings):
            if passages := scores[start : (start := start + len(embeddings) // EMBEDDING_BYTES)]:
                # The best of many passages scores well by chance.
                similarity[row] = max(passages) - _CHANCE_OF_MANY * np.log(max(len(passages) / 3, 1))
                best[row] = passages.index(max(passages))
    return similarity, best


def _chosen_rows(scored: ScoredCandidates, limit: int) -> list[int]:
    """Take the best candidates in turn, with the neighbour that makes each of the first ones readable."""
    candidates = scored.candidates
    scores = np.where(candidates.is_wanted, score_of(scored.features), -np.inf)
    chat, wording = candidates.messages["chat"], np.array([*candidates.wording, 0])
    is_unnamed = scored.features["share_of_names"] == 0
    rows: list[int] = []
    with_context = _WITH_CONTEXT * max(limit // 20, 1)
    while len(rows) < limit and np.isfinite(scores[best := int(scores.argmax())]):
        context = _context_of(candidates, best) if with_context > 0 else []
        with_context -= 1
        for row in (best, *context):
            if np.isfinite(scores[row]):
                rows.append(row)
                scores[row] = -np.inf
        in_its_chat = chat == chat[best]
        scores -= in_its_chat * (_SAME_CHAT_PENALTY * is_unnamed + _REPEAT_PENALTY * (wording == wording[best]))
    return rows[:limit]


def _context_of(candidates: Candidates, row: int) -> list[int]:
    """Return the answer to a message that asks, and what a short message answers."""
    answer = [int(candidates.following[row])] if candidates.has_question[row] else []
    return [*answer, int(candidates.previous[row])] if candidates.length[row] <= _SHORT else answer


def _excerpts(candidates: Candidates, rows: Sequence[int]) -> dict[int, int]:
    """Number the runs of neighbouring rows, in the order of each run's best row."""
    linked: dict[int, set[int]] = {row: set() for row in rows}
    for row in rows:
        if (previous := int(candidates.previous[row])) in linked:
            linked[row].add(previous)
            linked[previous].add(row)
    excerpts: dict[int, int] = {}
    for row in rows:
        number, reached = len(set(excerpts.values())), [row]
        while reached:
            if (other := reached.pop()) not in excerpts:
                excerpts[other] = number
                reached += linked[other]
    return excerpts


def _passage_starts(connection: Connection, scored: ScoredCandidates, rows: Sequence[int]) -> dict[int, int]:
    """Return, for each long text, where its passage with most of the question's words, then most similar, starts."""
    row_of = {int(scored.candidates.messages["id"][row]): row for row in rows}
    clauses = [Query((word.clause,)) for word in scored.question.words if not word.is_name]
    starts = {}
    for message in searchable_texts(connection, row_of):
        if len(message.text) > PASSAGE_LENGTH:
            row, passages = row_of[message.id], passages_of(message.text)
            merits = [
                sum(clause.first_match(f" {passage}") > 0 for clause in clauses)
                + 1.5 * (index == scored.best_passage[row])
                for index, passage in enumerate(passages.values())
            ]
            starts[row] = list(passages)[merits.index(max(merits))]
    return starts


def _unembedded(connection: Connection, request: SearchRequest) -> int:
    selected, values = request.selection.condition()
    query = f"SELECT count(*) FROM (SELECT FROM unembedded_message WHERE {selected} LIMIT {MOST_UNEMBEDDED}) waiting"
    count: int = scalar(connection, query, values)
    return count
