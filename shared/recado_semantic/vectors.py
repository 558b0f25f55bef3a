"""The embeddings that one reader may see, held in memory, where a million are compared far sooner than in Postgres."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recado_core.db.connection import Connection
from recado_semantic.encoder import EMBEDDING_BYTES, WIDTH, to_bits, to_signs
from recado_speech.onnx_session import Floats

OWNER = 0  # in place of a sender's id
# A message as the scans need it, and as SQL packs it. Someone in a group whom history does not name is the group.
MESSAGE = np.dtype([("id", ">i8"), ("chat", ">i4"), ("sender", ">i4"), ("at", ">i8")])
SENDER_SQL = f"CASE WHEN from_me THEN {OWNER} ELSE coalesce(sender_id, chat_id) END"
MESSAGE_SQL = f"int8send(id) || int4send(chat_id) || int4send({SENDER_SQL}) || int8send(date_part('epoch', at)::bigint)"

_ROW = np.dtype([*MESSAGE.descr, ("bits", "u1", EMBEDDING_BYTES)])
_BLOCK = 65_536  # rows, which fit a processor's cache
_SAMPLE = 2000
_SHORTLIST = 1000
_LEAST_SPREAD = 0.25  # of similarities in a handful of messages, which say little about it

Columns = dict[str, NDArray[Any]]
Prior = Callable[[Columns], Floats]  # what each message gains by its chat, sender and time; -inf if it is not selected


def columns_of(rows: NDArray[np.void]) -> Columns:
    """Split packed rows into an array for each field of `MESSAGE`."""
    return {name: rows[name].astype(rows[name].dtype.newbyteorder("=")) for name in MESSAGE.names or ()}


def joined(parts: Iterable[Columns]) -> Columns:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def taken(columns: Columns, indexes: NDArray[Any]) -> Columns:
    return {name: column[..., indexes] for name, column in columns.items()}


class VectorCache:
    """A copy of the view `message_embedding`. `embedding_head` says how to update it, and when to drop it."""

    def __init__(self) -> None:
        self._blocks: list[Columns] = []
        self._last_serial = self._removals_seen = 0
        self._sample = np.empty((0, WIDTH), np.float32)

    def __len__(self) -> int:
        return sum(len(block["id"]) for block in self._blocks)

    def catch_up(self, connection: Connection, first_serial: int, last_serial: int, removed: Sequence[int]) -> None:
        """Drop the embeddings that were removed since the last call, and load those that were made."""
        if gone := removed[self._removals_seen :]:
            self._drop(gone)
        count, self._removals_seen = len(self), len(removed)
        for after in range(max(self._last_serial, first_serial - 1), last_serial, _BLOCK):
            up_to = min(after + _BLOCK, last_serial)
            query = (
                f"SELECT string_agg({MESSAGE_SQL} || bits, '') FROM message_embedding WHERE serial BETWEEN %s AND %s"
            )
            if packed := connection.execute(query, [after + 1, up_to], binary=True).fetchall()[0][0]:
                self._append(np.frombuffer(packed, _ROW))
            self._last_serial = up_to
        if len(self) > count or (gone and count):
            self._sample = self._drawn_sample()

    def scorer(self, vector: Floats) -> Callable[[NDArray[np.uint8]], Floats]:
        """Return a function from embeddings to how far above the usual their similarity to a vector is, as z-scores."""
        usual = self._sample @ vector
        mean, spread = usual.mean(), max(usual.std(), _LEAST_SPREAD)
        return lambda bits: (to_signs(bits) @ vector - mean) / spread

    def nearest(self, vector: Floats, priors: Iterable[Prior]) -> Iterator[tuple[Columns, Floats]]:
        """For each prior, give a shortlist of messages and their scores, which are their similarity plus that prior."""
        signs, scorer = to_bits(vector), self.scorer(vector)
        # Signs that differ in one more place have a product that is 2 less.
        per_bit = np.float32(-2 / max((self._sample @ to_signs(signs)).std(), WIDTH**0.5))
        similarities = []
        for block in self._blocks:
            distance = np.zeros(len(block["id"]), np.uint16)
            for column, word in zip(block["bits"], signs.view(np.uint64), strict=True):
                distance += np.bitwise_count(column ^ word)
            similarities.append(distance * per_bit)
        for prior in priors:
            rough = [similarity + prior(block) for block, similarity in zip(self._blocks, similarities, strict=True)]
            shortlist = self._best(rough)
            # One chat must not fill the list, so the best of the others are taken too.
            chats = np.bincount(shortlist["chat"], minlength=1)
            if chats.max() > _SHORTLIST // 2:
                for block, scores in zip(self._blocks, rough, strict=True):
                    scores[block["chat"] == chats.argmax()] = -np.inf
                shortlist = joined([shortlist, self._best(rough)])
            yield shortlist, scorer(_bits_of(shortlist)) + prior(shortlist)

    def _best(self, scores: list[Floats]) -> Columns:
        everything = np.concatenate(scores)
        floor = np.partition(everything, -_SHORTLIST)[-_SHORTLIST] if len(everything) > _SHORTLIST else -np.inf
        floor = max(floor, np.finfo(np.float32).min)
        chosen = (np.flatnonzero(some >= floor)[: 2 * _SHORTLIST] for some in scores)  # bounded, if many are tied
        return joined(map(taken, self._blocks, chosen))

    def _append(self, rows: NDArray[np.void]) -> None:
        block = columns_of(rows)
        words = np.ascontiguousarray(rows["bits"]).view(np.uint64)
        block["bits"] = np.ascontiguousarray(words.T)
        # A row is sampled by its content, so neither its number nor what else is stored sways a ranking.
        mixed = (words[:, 0] ^ block["at"].astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        block["lot"] = (mixed >> np.uint64(32)).astype(np.uint32)
        if self._blocks and len(self._blocks[-1]["id"]) + len(rows) <= _BLOCK:
            block = joined([self._blocks.pop(), block])
        self._blocks.append(block)

    def _drop(self, numbers: Sequence[int]) -> None:
        for index, block in enumerate(self._blocks):
            if (is_gone := np.isin(block["id"], numbers)).any():
                self._blocks[index] = {name: column.compress(~is_gone, axis=-1) for name, column in block.items()}

    def _drawn_sample(self) -> Floats:
        highest_lot = int(min(_SAMPLE / len(self), 1) * (2**32 - 1))
        drawn = joined(taken(block, np.flatnonzero(block["lot"] <= highest_lot)) for block in self._blocks)
        return to_signs(_bits_of(taken(drawn, np.argsort(drawn["lot"]))))


def _bits_of(columns: Columns) -> NDArray[np.uint8]:
    return np.ascontiguousarray(columns["bits"].T).view(np.uint8)
