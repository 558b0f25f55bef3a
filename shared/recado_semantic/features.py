"""What speaks for a message as the answer to a question, and how much each thing weighs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recado_semantic.candidates import Candidates
from recado_semantic.protocol import Period
from recado_semantic.question import Question
from recado_semantic.vectors import OWNER, Columns
from recado_semantic.word_hits import WordHits
from recado_speech.onnx_session import Floats

# A score is the weighted sum of a message's features. `python -m tests.bench.meaning --fit` fits these.
WEIGHTS = {
    # Its chat
    "chat_named": 0.9,  # by a capitalised word of the question
    "share_of_names": 0.7,  # of the question's names, those in the chat's name or among its speakers
    "chat_words": 1.4,  # the question's other words in the chat's name
    "chat_similarity": 1.3,  # of the chat's name to the question
    "chat_uses_names": 2.0,  # the chat's share of all uses of the question's capitalised words
    # Its author
    "speaker_named": 0.3,  # in a group
    "contact_named": 2.1,  # in a direct chat, if the question names no one and nowhere else
    "another_speaker_named": -1.7,
    "author_is_called_so": 1.3,  # others in the chat use the name, and the author does not: it may be a nickname
    # Its time
    "in_period": 2.1,
    "near_period": 1.9,  # people tell of a day on the following ones
    # Its meaning, and its neighbours'
    "similarity": 0.7,
    "best_neighbour_similarity": 0.3,
    "same_conversation": 0.5,  # as other messages that score well
    # Its words, and its neighbours'
    "words": 1.4,
    "share_of_words": 1.9,
    "words_before": -0.5,
    "words_after": -0.4,
    "words_in_question_answered": 1.7,
    "names_in_text": 1.6,
    # Its form
    "length": 0.6,
    "length_before": -0.3,
    "is_question": -0.7,  # of a fact about someone; for "who asked", it counts the other way
    "is_first_person": 0.7,
    "opens_conversation": 0.6,
    "has_digits": 0.7,
    "time_asked_for": 1.2,
    "number_asked_for": 1.1,
}

_FORM = ("length", "length_before", "is_first_person", "opens_conversation", "has_digits")
_DAY = 86_400
_NAMESAKES = 5  # a name that more chats share says ever less about each
_LONG = 60  # terms; more length is no merit
_USUAL = 10  # terms; nearly every document is longer, and has digits, so neither says anything for it
_WIDE = 150  # terms; a document with more holds many words by chance
_LEADING = 10  # messages, whose conversations gain
_CONVERSATION_SECONDS = 7200

Features = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class ChatFeatures:
    """What a question says of each chat and person, as arrays by id."""

    named_by: Floats  # a row for each of the question's names
    words: Floats
    similarity: Floats
    first_name: Floats  # a word of the question, with or without a capital, is this person's first name
    is_group: NDArray[np.bool_]

    @property
    def named(self) -> Floats:
        return np.asarray(self.named_by.max(axis=0, initial=0))

    @classmethod
    def of(cls, question: Question, is_group: NDArray[np.bool_], similarity: Floats) -> "ChatFeatures":
        named_by = np.zeros((len(question.names), len(is_group)), np.float32)
        for row, name in zip(named_by, question.names, strict=True):
            row[list(name.chats)] = min((_NAMESAKES / len(name.chats)) ** 0.5, 1)
        words, first_name = np.zeros((2, len(is_group)), np.float32)
        for word in question.words:
            if word.chats and not word.is_name:
                words[list(word.chats)] += len(word.chats) ** -0.5
                first_name[[chat for chat, is_first in word.chats.items() if is_first]] = 1
        return cls(named_by, words, similarity, first_name, is_group)


def uses_of_names(hits: Sequence[WordHits], chat_count: int) -> Floats:
    """Return each chat's share of the messages that hold the question's capitalised words."""
    shares = np.zeros(chat_count, np.float32)
    for hit in hits:
        if hit.word.is_capitalised:
            shares += np.bincount(hit.messages["chat"], minlength=chat_count) / (len(hit.messages["chat"]) + 3)
    return shares.clip(0, 1)


def period_features(at: NDArray[Any], period: Period | None) -> Features:
    if period is None:
        return dict.fromkeys(("in_period", "near_period"), np.zeros(len(at), np.float32))
    days_before = (int(period.start.timestamp()) - at).astype(np.float32) / _DAY
    days_after = (at - int(period.end.timestamp())).astype(np.float32) / _DAY
    is_within = (days_before <= 0) & (days_after < 0)
    nearness = np.exp(-np.maximum(days_before, days_after / 5).clip(0, 30)) * ~is_within
    return {"in_period": is_within * np.float32(period.certainty), "near_period": nearness * period.certainty}


def features_of(
    candidates: Candidates,
    question: Question,
    chats: ChatFeatures,
    hits: Sequence[WordHits],
    similarity: Floats,
    period: Period | None,
) -> Features:
    """Return an array over the candidates for each name in `WEIGHTS`."""
    before, after, messages = candidates.previous, candidates.following, candidates.messages
    opens_conversation = before == len(before) - 1
    length = np.log1p(candidates.length.clip(0, np.where(candidates.is_file, _USUAL, _LONG)))
    features = {
        **_name_features(messages, chats, hits),
        **period_features(messages["at"], period),
        **_word_features(candidates, hits),
        "similarity": similarity,
        "best_neighbour_similarity": similarity[[before, after, before[before], after[after]]].max(axis=0),
        "length": length,
        "length_before": length[before],
        "is_question": candidates.is_question * (-1 if question.asks_who_asked else bool(question.names)),
        "is_first_person": candidates.is_first_person,
        "opens_conversation": opens_conversation,
        "has_digits": candidates.has_digits * ~candidates.is_file,
        "time_asked_for": candidates.has_time * question.asks_when,
        "number_asked_for": candidates.has_digits * question.asks_for_a_number,
    }
    # Form tells which of a chat's lines holds a fact. Across all chats it would lift every long line with a number.
    for name in _FORM:
        features[name] = features[name] * (0.4 + 0.6 * features["share_of_names"])
    return features | {"same_conversation": _same_conversation(candidates, score_of(features))}


def score_of(features: Mapping[str, NDArray[Any]]) -> Floats:
    return np.asarray(sum(np.float32(WEIGHTS[name]) * values for name, values in features.items()), np.float32)


def word_weights(hits: Sequence[WordHits]) -> Floats:
    """Return each word's rarity, or 0 for a name: that says where to look, unless the question has nothing else."""
    only_names = all(hit.word.is_name for hit in hits)
    return np.array([hit.rarity * (only_names or not hit.word.is_name) for hit in hits], np.float32)


def _name_features(messages: Columns, chats: ChatFeatures, hits: Sequence[WordHits]) -> Features:
    chat, sender = messages["chat"], messages["sender"]
    in_group, named = chats.is_group[chat], chats.named
    # A named person belongs to a chat that has their name, or in which they wrote one of the candidates.
    speaks = np.zeros_like(chats.named_by)
    for row, name in zip(speaks, chats.named_by, strict=True):
        row[chat[(name[sender] > 0) & in_group]] = 1
    names_here = np.maximum(speaks, chats.named_by > 0).sum(axis=0)[chat]
    strength = chats.named_by.max(axis=1, initial=0)
    is_contact = (sender == chat) & ~in_group & (names_here == len(speaks))
    called_so = np.zeros(len(chat), np.float32)
    for hit in hits:
        if hit.word.is_capitalised:
            uses = np.bincount(hit.messages["chat"], minlength=len(named))[chat]
            authors, wanted = (it["chat"].astype(np.int64) << 32 | it["sender"] for it in (hit.messages, messages))
            authors.sort()
            own_uses = authors.searchsorted(wanted, "right") - authors.searchsorted(wanted)
            called_so += (uses - 2 * own_uses) / (uses + 3)
    return {
        "chat_named": named[chat],
        "share_of_names": (strength @ np.maximum(speaks, chats.named_by > 0))[chat] / max(len(speaks), 1),
        "chat_words": chats.words[chat],
        "chat_similarity": (chats.similarity[chat] - 1).clip(0),  # less is noise: most names say nothing
        "chat_uses_names": uses_of_names(hits, len(named))[chat],
        "speaker_named": np.maximum(named, chats.first_name)[sender] * (in_group | (sender == OWNER)),
        "contact_named": np.maximum(named, (chats.words * _NAMESAKES**0.5).clip(0, 1))[sender] * is_contact,
        "another_speaker_named": (speaks.sum(axis=0)[chat] > 0) & (named[sender] == 0) & (names_here == 1),
        "author_is_called_so": called_so.clip(-1, 1),
    }


def _word_features(candidates: Candidates, hits: Sequence[WordHits]) -> Features:
    before, after, holds = candidates.previous, candidates.following, candidates.holds
    holds = holds * np.where(candidates.is_file, (_WIDE / np.maximum(candidates.length, _WIDE)) ** 0.3, 1)
    weights = word_weights(hits)
    own = weights @ holds
    # As in BM25, with a word in a neighbour counting as part of one in the message.
    nearby = holds + 0.5 * holds[:, before] + 0.3 * (holds[:, after] + holds[:, before[before]])
    nearby += 0.15 * holds[:, after[after]]
    sender = candidates.messages["sender"]
    return {
        "words": weights @ (2.2 * nearby / (nearby + 1.2)),
        "share_of_words": weights @ (nearby > 0) / max(float(weights.sum()), 1e-6),
        "words_before": own[before],
        "words_after": own[after],
        "words_in_question_answered": (own * candidates.has_question)[before] * (sender[before] != sender),
        "names_in_text": (np.array([hit.rarity for hit in hits], np.float32) - weights) @ holds,
    }


def _same_conversation(candidates: Candidates, scores: Floats) -> NDArray[Any]:
    chat, at = candidates.messages["chat"], candidates.messages["at"]
    wanted = np.flatnonzero(candidates.is_wanted)
    leading = wanted[np.argsort(-scores[wanted], kind="stable")[:_LEADING]]
    closeness = (chat[:, None] == chat[leading]) * np.exp(-abs(at[:, None] - at[leading]) / _CONVERSATION_SECONDS)
    closeness[leading, np.arange(len(leading))] = 0
    shares = np.exp((scores[leading] - scores[leading].max(initial=-1e9)) / 2)
    return np.asarray(closeness @ shares / max(shares.sum(), 1))
