from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.errors import Refusal
from recado_mcp.dates import read_date, read_future_date

ZONE = ZoneInfo("America/Sao_Paulo")
NOW = datetime(2026, 9, 17, 10, 20, tzinfo=ZONE)  # a Thursday
SPELLINGS = {
    "2026-09-15 00:00": "2026-09-15|2026/9/15|15/09/2026|15/9|15.09.26|9/15/2026|15 de setembro de 2026|15 set|15/set"
    "|September 15th, 2026|sep 15|15 Sept. 2026|terça-feira|na terça|Tuesday|last tuesday|anteontem",
    "2026-09-15 14:30": "2026-09-15 14:30|2026-09-15T14:30:00|2026-09-15T17:30Z|2026-09-15 18:30 +01:00"
    "|15/09 às 14h30|tuesday at 2:30pm|Sep 15, 2026 2:30 PM",
    "2026-09-16 00:00": "yesterday| Ontem ",
    "2026-09-16 18:00": "ontem às 18h|yesterday 6pm",
    "2026-09-17 00:00": "today|hoje|thursday",
    "2026-09-17 08:00": "08:00|hoje 8h|8am|às 8h",
    "2026-09-17 10:20": "now|agora",
    "2026-09-17 08:20": "2h|2 hours ago|há 2 horas|120min|duas horas atrás",
    "2026-09-10 10:20": "7d|1w|7 days ago|há 7 dias|a week ago|últimos 7 dias|the last 7 days|há uma semana",
    "2026-08-17 10:20": "1mo|há um mês|1 month ago",
    "2026-09-14 00:00": "this week|esta semana|segunda",
    "2026-09-07 00:00": "last week|semana passada",
    "2026-08-01 00:00": "last month|mês passado|agosto|2026-08|08/2026|August 2026",
    "2025-12-25 00:00": "25/12|dec 25",
    "2026-03-01 00:00": "março|march",
    "2026-01-01 00:00": "2026|this year",
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_dates_are_read_as_people_write_them(meant):
    spellings = SPELLINGS[meant].split("|")
    read = {typed: f"{read_date(typed, NOW, 'BR').astimezone(ZONE):%Y-%m-%d %H:%M}" for typed in spellings}
    assert read == dict.fromkeys(spellings, meant)


def test_the_region_says_whether_the_day_comes_first():
    assert [read_date("03/04/2026", NOW, region).month for region in ("BR", "US")] == [4, 3]
    with pytest.raises(Refusal, match="day or with the month"):
        read_date("03/04/2026", NOW, "")


@pytest.mark.parametrize("typed", ["soon", "2026-13-01", "31/02/2026", "15", "25:00", "de", "0001-01-01", "999999y"])
def test_a_wrong_date_is_refused(typed):
    with pytest.raises(Refusal, match="not a date"):
        read_date(typed, NOW, "BR")


@given(st.lists(st.sampled_from([*"0129-/:. TZh+", "2026", "9999", "há", "set", "pm", "dias"]) | st.text(max_size=2)))
def test_any_text_is_a_date_or_a_refusal(pieces):
    with suppress(Refusal):
        assert read_date("".join(pieces), NOW, "BR").tzinfo


FUTURE_SPELLINGS = {
    "09-17 10:40": [
        "in 20 minutes",
        "em 20 minutos",
        "daqui a 20 min",
        "+20m",
        "20 minutes from now",
        "10:40",
        "hoje 10h40",
    ],
    "09-17 10:50": ["in half an hour", "daqui a meia hora", "in 1800 seconds"],
    "09-17 11:50": ["in 1 hour and 30 minutes", "em 1h30", "in 1h 30m", "em uma hora e 30 minutos"],
    "09-17 15:00": ["às 15h", "3pm", "hoje às 3 da tarde", "Thursday 15:00", "17/09 15:00", "2026-09-17T18:00Z"],
    "09-18 09:00": [
        "tomorrow 9:00",
        "tomorrow at 9",
        "amanhã às 9h",
        "amanhã às 9 horas",
        "9:00",
        "às 9",
        "sexta-feira às 9",
    ],
    "09-18 00:00": ["tomorrow", "2026-09-18"],
    "09-19 12:00": ["depois de amanhã ao meio-dia", "in 2 days at 12:00", "Saturday at noon", "19 de setembro às 12h"],
    "09-21 08:30": ["segunda 8h30", "next Monday at 8:30am", "segunda que vem às 8:30", "próxima segunda, 8h30"],
    "09-24 09:00": ["quinta 9h", "next thursday 9am", "24/09/2026 09:00", "sep 24 9:00"],
}


@pytest.mark.parametrize(("expected", "spellings"), FUTURE_SPELLINGS.items())
def test_a_time_to_send_means_the_next_such_moment(expected, spellings):
    read = {typed: f"{read_future_date(typed, NOW, 'BR').astimezone(ZONE):%Y-%m-%d %H:%M}" for typed in spellings}
    assert read == dict.fromkeys(spellings, f"2026-{expected}")


@pytest.mark.parametrize("typed", ["2h", "20m", "soon", "in a while", "next week", "in 99999999 days", "at", "25:00"])
def test_an_unclear_time_to_send_is_refused(typed):
    with pytest.raises(Refusal, match="in 20 minutes"):
        read_future_date(typed, NOW, "BR")


@given(st.lists(st.sampled_from(["in", "em", "às", "9", "9h", "999999", "days", "mes", "next", "sexta", "31/02", "+"])))
def test_a_time_to_send_is_read_or_refused(words):
    with suppress(Refusal):
        assert read_future_date(" ".join(words), NOW, "BR").tzinfo
