"""Search by meaning through the real tool: the share of each question's evidence that is in its 20 lines.

BENCH_SETS=pt,locomo chooses sets, and BENCH_DATA keeps the texts' vectors between runs.
`python -m tests.bench.meaning --fit` prints weights for recado_semantic.features, fitted on these sets.
"""

import os
import sqlite3
import statistics
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import choose_preferences
from recado_core.search.timeline import MessageFilter
from recado_core.text.words import words_of
from recado_mcp.question_dates import split_off_period
from recado_semantic.features import WEIGHTS
from recado_semantic.model import install_model
from recado_semantic.protocol import SearchRequest
from recado_semantic.ranking import Ranker
from tests.bench import meaning_data
from tests.support.embeddings import embed_all, real_encoder
from tests.support.mcp_service import running_mcp_service
from tests.support.servers import running_postgres

LINES = 20
# Each with its owner's locale, and its weight in a fit.
SETS = {
    "pt": (meaning_data.portuguese, "pt_BR", 0.6),
    "pt-crowd": (meaning_data.portuguese_in_a_crowd, "pt_BR", 0.6),
    "pt-own-words": (partial(meaning_data.portuguese, "questions_in_own_words"), "pt_BR", 0.15),
    "realtalk": (meaning_data.realtalk, "en", 1.0),
    "locomo": (meaning_data.locomo, "en", 1.0),
}
_RIDGE = 0.004


class RememberingEncoder:
    """The real encoder, which encodes no text twice."""

    def __init__(self):
        name = f"vectors-{install_model(Settings()).name}.npz"
        self._path = Path(folder, name) if (folder := os.environ.get("BENCH_DATA")) else None
        kept = np.load(self._path) if self._path and self._path.exists() else None
        self._known = dict(zip(bytes(kept["texts"]).decode().split("\0"), kept["vectors"], strict=True)) if kept else {}

    def encode(self, texts):
        new = list(set(texts).difference(self._known))
        self._known.update(zip(new, real_encoder().encode(new), strict=True))
        return np.array([self._known[text] for text in texts])

    def save(self):
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            texts = np.frombuffer("\0".join(self._known).encode(), np.uint8)
            np.savez(self._path, texts=texts, vectors=list(self._known.values()))


def main():
    encoder = RememberingEncoder()
    print("Evidence found, %  messages  questions  BM25 + vectors  words alone  Recado")
    with running_postgres() as cluster:
        for name in _chosen():
            with _account(cluster, name, encoder) as (db, data):
                ours = []
                for model in ("off", ""):
                    with running_mcp_service(db, search_model=model, model_idle_seconds=5) as mcp_service:
                        ours.append(ask_all(partial(mcp_service.json, "search_by_meaning"), db.admin, data)[0])
            counts = f"{len(data.messages):>10,}{len(data.questions):>11}"
            print(f"{name:17}{counts}{_fused(data, encoder):16.0f}{ours[0]:13.1f}{ours[1]:8.1f}", flush=True)


def ask_all(call, connection, data):
    """Return the mean recall in percent, and each call's milliseconds."""
    ids, found, times = _ids_by_number(connection), [], []
    for question in data.questions:
        start = time.perf_counter()
        lines = call(question=question["query"])["messages"]
        times.append((time.perf_counter() - start) * 1000)
        assert len(lines) <= LINES
        found.append([ids.get(line["number"]) for line in lines])
    return _recall(data, found), times


def fit():
    """Maximise the probability that a softmax over each question's candidates gives to its evidence."""
    encoder, examples = RememberingEncoder(), []
    with running_postgres() as cluster:
        for name in _chosen():
            with _account(cluster, name, encoder) as (db, data):
                examples += _examples(db.admin, data, encoder, *SETS[name][1:])
    encoder.save()
    weights = np.zeros(len(WEIGHTS))
    for _step in range(20):  # of Newton's method, damped
        gradient, hessian = 2 * _RIDGE * weights, 2 * _RIDGE * np.eye(len(weights))
        for features, targets in examples:
            odds = np.exp((scores := features @ weights) - scores.max())
            shares = odds / odds.sum()
            centred = features - shares @ features
            gradient -= targets @ centred
            hessian += targets.sum() * (centred.T * shares) @ centred
        weights -= 0.5 * np.linalg.solve(hessian, gradient)
    print("\n".join(f'"{name}": {weight:.2f},' for name, weight in zip(WEIGHTS, weights, strict=True)))


def _examples(connection, data, encoder, locale, weight):
    ranker, ids = Ranker(), _ids_by_number(connection)
    ranker.encoder = encoder
    connection.execute("SET jit = off")
    for question in data.questions:
        text, period = split_off_period(question["query"], datetime.now(UTC), "BR")
        scored = ranker.score(connection, SearchRequest(text, MessageFilter(), LINES, locale, period))
        wanted = scored.candidates.is_wanted
        is_evidence = np.isin(
            [ids[number] for number in scored.candidates.messages["id"][wanted]], question["evidence"]
        )
        features = np.stack([scored.features[name][wanted] for name in WEIGHTS], axis=1).astype(float)
        yield features, is_evidence * weight / len(question["evidence"]) / len(data.questions)


def _chosen():
    return os.environ.get("BENCH_SETS", ",".join(SETS)).split(",")


@contextmanager
def _account(cluster, name, encoder):
    load, locale, _weight = SETS[name]
    data = load()
    with cluster.database() as db:
        choose_preferences(db.admin, {"locale": locale, "timezone": "UTC"})
        db.store(*data.events())
        db.admin.execute("ANALYZE")
        embed_all(db, encoder)
        encoder.save()
        db.admin.execute("VACUUM ANALYZE")
        yield db, data


def _ids_by_number(connection):
    return dict(connection.execute("SELECT id, substr(wa_id, 4)::int FROM message WHERE wa_id LIKE 'SET%'"))


def _recall(data, found):
    pairs = zip(data.questions, found, strict=True)
    return 100 * statistics.mean(len(set(it["evidence"]) & set(ids)) / len(it["evidence"]) for it, ids in pairs)


def _fused(data, encoder):
    """The usual hybrid: FTS5's BM25 and the same model's float vectors, by reciprocal rank.

    It is given the better of 20 hits, and of hits with a neighbour on each side.
    """
    vectors = encoder.encode([message["text"] for message in data.messages])
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rankings = []
    with closing(sqlite3.connect(":memory:")) as rival:
        rival.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter unicode61 remove_diacritics 2')")
        rival.executemany("INSERT INTO words (rowid, text) VALUES (:id, :text)", data.messages)
        for question in data.questions:
            match = " OR ".join(f'"{word}"' for word in words_of(question["query"]))
            by_words = rival.execute("SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT 100", [match])
            by_vectors = np.argsort(-vectors @ encoder.encode([question["query"]])[0])[:100] + 1
            scores = Counter()
            for rank, id in chain(enumerate(row[0] for row in by_words), enumerate(by_vectors.tolist())):
                scores[id] += 1 / (60 + rank)
            rankings.append([id for id, _ in scores.most_common(LINES)])
    around = [list(dict.fromkeys(id + step for id in ids for step in (0, -1, 1)))[:LINES] for ids in rankings]
    return max(_recall(data, rankings), _recall(data, around))


if __name__ == "__main__":
    fit() if "--fit" in sys.argv else main()
