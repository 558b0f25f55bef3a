import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.errors import Refusal
from recado_core.people.do_not_contact import MAX_LINES, read_list
from tests.support.samples import ANA, BRUNO


def entries(content):
    reading = read_list(content, "BR")
    assert reading.unread == []
    return [(entry.entry, entry.reason.strip()) for entry in reading.entries]


@pytest.mark.parametrize("separator", "·|#,;\t")
def test_a_reason_follows_any_separator(separator):
    content = f"\ufeff# invented\r\n\r\n+55 41 99000-0001 {separator} pediu, em 2026; sem volta\r\n(41) 99000-0002\r\n"
    assert entries(content) == [(ANA, "pediu, em 2026; sem volta"), (BRUNO, "")]


@pytest.mark.parametrize(
    "content",
    [
        'telefone,motivo\n5541990000001,"pediu, sim"\n,\n41990000002,',
        'Nome;Celular;Data;Motivo\nAna;"(41) 99000-0001";15/09/2026;pediu, sim\nBruno;41990000002.0;2026-09-15;',
        'id\tphone_number\treason\n20260001\t\'+5541990000001\tpediu, sim\n20260002\t="041990000002"\t',
        '"+55 41 99000-0001","pediu, sim"\n"\u202a+55 41 99000\u20110002\u202c",""',
        '"pediu, sim",5541990000001\n,5541990000002@s.whatsapp.net',
    ],
)
def test_a_spreadsheets_csv_works(content):
    assert entries(content) == [(ANA, "pediu, sim"), (BRUNO, "")]


def test_every_number_in_a_row_is_taken():
    for content in ("nome,tel 1,tel 2\nAna,41990000001,41990000002", "41 99000-0001, 41 99000-0002"):
        assert [entry for entry, _reason in entries(content)] == [ANA, BRUNO]


@pytest.mark.parametrize(
    "line", ["not a number", "fulano, pediu", "123", "5.54199E+12", "15/09/2026", "+99 1", "120363000000000001@g.us"]
)
def test_a_line_that_cannot_be_read_is_named(line):
    for content, number in ((f"{line}\n41990000001", 1), (f"41990000001\n\n{line}", 3)):
        reading = read_list(content, "BR")
        assert len(reading.entries) == 1 and reading.unread == [f"Line {number} holds no whole phone number: {line}"]


def test_a_list_past_the_limit_is_refused():
    with pytest.raises(Refusal, match="Split it"):
        read_list("1\n" * (MAX_LINES + 1), "BR")


@given(st.text(st.sampled_from('41990+-() ,;|#·\t"\0=a@.é٣²'), max_size=40) | st.text(max_size=20))
def test_no_line_is_skipped_silently(line):
    reading = read_list(line, "BR")
    if (
        re.search(r"\w", line)
        and not line.lstrip().removeprefix("\ufeff").startswith("#")
        and len(line.splitlines()) == 1
    ):
        assert reading.entries or reading.notes or reading.unread


@pytest.mark.parametrize("gap", [" ", " - ", ": ", " \u2013 "])
def test_a_whole_number_needs_no_separator_before_its_reason(gap):
    reading = read_list(f"sep=;\n(41) 99000-0001{gap}não quer, 2 vezes\n99000-0002{gap}sem DDD", "BR")
    assert [(entry.entry, entry.reason) for entry in reading.entries] == [(ANA, "não quer, 2 vezes")]
    assert len(reading.unread) == 1 and "Line 3" in reading.unread[0]
