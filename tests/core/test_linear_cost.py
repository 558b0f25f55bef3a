"""Whatever someone sends, the work on it grows no faster than its size. CPU time is compared with itself only."""

import random
import time
import unicodedata

import pytest

from recado_core.events import MAX_TEXT, Contact, Edit
from recado_core.render import lines
from recado_core.search.query import Query
from recado_core.search.terms import index_terms
from recado_core.text.characters import normalize
from recado_core.text.escaping import escape_text, plain_name
from recado_core.text.folding import fold
from recado_core.vocabulary.corrections import Corrections
from recado_core.vocabulary.entries import parse
from recado_gateway.convert.native_flow import words_in
from recado_guard.invisible_chars import visible
from recado_guard.opt_outs import asks_for_no_contact
from tests.gateway.protobufs import live
from tests.support.samples import ANA, message

PIECES = [
    *"a1 .,-@([\n\u0301\u0316\u05b0\u0f73\uff9e\u200d\ufdfa😀字",
    *("(edit", "nao me ", "pare de ", "@123456", "www.", "TEL", "item1", "ana "),
]
KNOWN_WORST = [("\u0301", "\u0316"), ("\u0301\u200d", "\u0316\u200d"), ("\u0f74", "\u0f73"), ("😀", "😀"), ("a", " ")]
QUERIES = [Query.parse(typed) for typed in ("😀😀😀🎉", '"ana a b"', "an*", "111112")]
PATHS = {
    "folding": fold,
    "indexing": index_terms,
    "finding the match": lambda text: [query.first_match(text) for query in QUERIES],
    "escaping": lambda text: (escape_text(text), plain_name(text), lines._words(f"{text})"), visible(text)),
    "opt-outs": asks_for_no_contact,
    "corrections": Corrections(parse("Ana Souza: ana sousa, ana ana x")).apply,
    "converting": lambda text: (live({"contactMessage": {"vcard": text}}), words_in(f'{{"{text}": "{text}"}}')),
}


def shapes(count):
    chance = random.Random(11)
    return KNOWN_WORST + [
        tuple("".join(chance.sample(PIECES, chance.randint(1, 2))) for _ in "ab") for _ in range(count)
    ]


def text_of(shape, size):
    return "a" + "".join(piece * (size // 2 // len(piece)) for piece in shape)


def assert_linear(work, shape, size=2000):
    """Eight times the size may cost 24 times as much; a quadratic path costs 64 times."""

    def cost(length):
        text, start = text_of(shape, length), time.thread_time()
        work(text)
        return time.thread_time() - start

    assert any(cost(8 * size) < 24 * cost(size) + 0.01 for _ in range(3)), ascii(shape)


@pytest.mark.parametrize("path", PATHS)
def test_the_work_on_a_text_is_linear(path):
    for shape in shapes(20):
        assert_linear(PATHS[path], shape)


def test_the_check_catches_plain_normalisation():
    with pytest.raises(AssertionError):
        assert_linear(lambda text: unicodedata.normalize("NFKD", text), KNOWN_WORST[0])


def test_every_character_that_normalisation_sorts_counts_as_a_mark():
    for character in map(chr, range(0x20000)):
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            assert len(normalize("NFKD", character * 200)) <= 60, ascii(character)


def test_sql_folds_a_long_run_of_marks_by_pieces(db):
    db.admin.execute("SET statement_timeout = '20s'")  # whole, it would take minutes
    assert db.value("SELECT length(folded(%s))", [text_of(("\u0591", "\u05b0"), 400_000)]) == 400_001
    assert db.value("SELECT folded(%s)", ["Ação\n" * 200]) == "acao\n" * 200


def test_the_longest_texts_are_stored_and_their_words_found(db):
    chance = random.Random(11)
    distinct = [
        " ".join(f"{chance.getrandbits(60)}" for _ in range(7000)),
        "".join(map(chr, range(0x20000, 0x2A000))) * 3,
    ]
    texts = ["\ufdfa" * 65_536, "\u3316" * MAX_TEXT, text_of(KNOWN_WORST[0], 65_000), *distinct]
    db.store(*(message(text=f"fiador {text}") for text in texts), Contact(jid=ANA, at=0, push_name=texts[0]))
    assert db.value("SELECT count(*) FROM message WHERE terms @@ 'fiador'") == len(texts)


def test_a_message_does_not_revisit_the_edits_that_wait_for_others(db):
    def rows_read():
        db._ingest.execute("SELECT pg_stat_force_next_flush()")
        return db.value("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'amendment'")

    db.store(*(Edit(chat=ANA, target=f"absent{n}", text="x", at=1) for n in range(3000)))
    db.admin.execute("ANALYZE amendment")
    before = rows_read()
    db.store(message())
    assert rows_read() - before < 100
