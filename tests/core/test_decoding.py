"""Text files as Windows saves them."""

import random

import pytest

from recado_core.people.do_not_contact import read_list
from recado_core.text.decoding import MixedEncodings, NotText, decode_text
from tests.support.samples import ANA

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16"]
WORDS = "é à às pão avô Ahú João Mercês reclamação ÇÃO SÃO JOSÉ Água 1ª nº “não” € R$ m² ok 41 ; ,".split()  # noqa: SIM905


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_short_portuguese_files_read_right(encoding):
    chance = random.Random(1)
    for text in [*WORDS, *(" ".join(chance.sample(WORDS, chance.randint(1, 4))) for _ in range(200))]:
        assert decode_text(text.encode(encoding)) == text
        assert decode_text(f"{text}\r\n".encode(encoding)) == f"{text}\n"


@pytest.mark.parametrize("encoding", [*ENCODINGS, "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("number", ["+55\xa041\xa099000-0001", "(41)\xa099000\xa00001\xa0"])
def test_a_block_list_keeps_its_accents_and_its_numbers_with_no_break_spaces(encoding, number):
    parsed = read_list(decode_text(f"{number};reclamação\r\n".encode(encoding)), "BR")
    assert [(it.entry, it.reason) for it in parsed.entries] == [(ANA, "reclamação")]


@pytest.mark.parametrize("space", "\u202f\u2007\u2009\u3000")
def test_any_space_may_stand_in_a_number(space):
    (entry,) = read_list(f"+55{space}41{space}99000-0001{space}pediu", "BR").entries
    assert (entry.entry, entry.reason) == (ANA, "pediu")


def test_an_accent_far_into_a_file_is_read_right():
    assert decode_text(("5541990000001\n" * 50_000 + "não").encode("cp1252")).endswith("não")


@pytest.mark.parametrize(
    "data", [b"PK\3\4\x14\0\0\0", b"SQLite format 3\0" + bytes(99), random.Random(1).randbytes(999)]
)
def test_other_files_are_refused(data):
    with pytest.raises(NotText):
        decode_text(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ["não", "SÃO JOSÉ", "ok 👍", "“ok”", "привет", "开会"])
@pytest.mark.parametrize("stray", ["café", "1º", "\xa0"])
def test_utf_8_with_a_stray_byte_is_refused_with_its_line(encoding, text, stray):
    with pytest.raises(MixedEncodings, match="line 301 "):
        decode_text((f"{text}\n" * 300).encode(encoding) + f"{stray}\n{text.encode().hex()}".encode("cp1252"))


@pytest.mark.parametrize("text", ["“IRMÃ” não", "«AMANHÃ» às 9", "“até…” não", "JOSÉ\xa0SILVA, avô\n"])
def test_a_letter_before_punctuation_is_not_taken_for_utf_8(text):
    assert decode_text(text.encode("cp1252")) == text
