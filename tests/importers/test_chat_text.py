"""The pure reading of exported chats. All samples are invented."""

import io
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.errors import Refusal
from recado_worker.importers.batch import NeedsAnswer
from recado_worker.importers.bundle import Bundle
from recado_worker.importers.chat_export.dates import read_date
from recado_worker.importers.chat_export.lines import ParseWarnings, read_entries
from recado_worker.importers.chat_export.markers import ParsedBody, read_body
from recado_worker.importers.chat_export.prescan import prescan


def entries(text):
    return list(read_entries(io.StringIO(text, newline=None), ParseWarnings()))


def order_of(text, given=None):
    return scanned(text).dates.decide(given)


def scanned(text, name="chat.txt"):
    return prescan(Bundle(name, {name: len(text)}, lambda path: io.BytesIO(text.encode()), 0), name)


@pytest.mark.parametrize(
    "header",
    [
        "13/03/2025 14:30 - ",
        "13/03/2025, 14:30 - ",
        "[13/03/2025, 14:30:00] ",
        "\u200e[13/03/2025 14:30:00] ",
        "3/13/25, 2:30\u202fPM - ",
        "[3/13/25, 2:30:00\u202fPM] ",
        "13/03/2025, 2:30 pm - ",
        "13.03.25, 14:30 - ",
        "13.03.25, 2:30 nachm. - ",
        "13/3/25, 2:30 p.\u00a0m. - ",
        "13/03/2025 2:30 da tarde - ",
        "13/03/2025 às 14:30 - ",
        "13-03-2025 14:30 - ",
        "2025-03-13 14:30 - ",
        "13.3.2025 klo 14.30 - ",
        "13/03/25 14.30 - ",
        "2025/3/13 下午2:30 - ",
        "2025. 3. 13. 오후 2:30 - ",
        "13.03.2025 ÖS 2:30 - ",
        "13/3/2568 14:30 - ",
        "13/3/68 14:30 - ",
        "[3/13/2568 BE, 2:30:00 PM] ",
        "[3/13/R7, 14:30:00] ",
        "[令和7/03/13 14:30:00] ",
        "13/03/25 14:30:00: ",
        "3/13/25, 2:30:00 PM: ",
        "13.03.25 14.30.00: ",
        "13. 3. 2025. 14:30:00 ",
        "13,03,2025, 14:30 - ",
        "[03/2025/13, 14:30:00] ",
        "[14:30:00, 13/03/2025] ",
        "[2:30 PM, 3/13/2025] ",
        "14:30 13/03/2025 - ",
        "14:30, 13 Mar 2025 - ",
        "Mar 13, 2025, 2:30 PM - ",
        "13 de mar. de 2025 14:30 - ",
        "١٣\u200f/٣\u200f/٢٠٢٥، ٢:٣٠ م - ",
    ],
)
def test_each_locale_gives_the_same_moment(header):
    (entry,) = entries(text := f"{header}Ana: oi: tudo bem?")
    assert (read_date(entry.date, order_of(text)), entry.seconds) == (date(2025, 3, 13), 14 * 3600 + 30 * 60)
    assert (entry.author, entry.body) == ("Ana", "oi: tudo bem?")


@pytest.mark.parametrize(
    ("clock", "hour"),
    [
        ("12:05 AM", 0),
        ("12:05 PM", 12),
        ("1:05 a. m.", 1),
        ("12:05 da madrugada", 0),
        ("11:05 da noite", 23),
        ("12:05 meio-dia", 12),
        ("12:05 meia-noite", 0),
        ("2:05 de l’après-midi", 14),
    ],
)
def test_twelve_hour_clocks(clock, hour):
    assert entries(f"3/13/25, {clock} - Ana: hi")[0].seconds == hour * 3600 + 300


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_without_a_header_or_with_another_styles_continue_the_message(end):
    lines = ["13/03/2025 14:30 - Ana: olha", "", "[12/03/2025, 10:00:00] Bruno: oi", "13/03/2025 14:31 - Marina: vi"]
    assert [entry.body for entry in entries(end.join(lines))] == ["olha\n\n[12/03/2025, 10:00:00] Bruno: oi", "vi"]


@pytest.mark.parametrize("line", ['Ana criou o grupo "Obra: fase 2"', "Ana changed the group name to: Obra"])
def test_a_colon_in_a_system_line_makes_no_author(line):
    assert entries(f"13/03/2025 14:30 - {line}")[0].author is None


@pytest.mark.parametrize(
    ("dates", "order"),
    [
        (["01/02/25", "13/02/25"], "day-first"),
        (["02/01/25", "02/13/25"], "month-first"),
        (["10/01/25", "02/02/25"], "day-first"),
        (["01/10/25", "02/02/25"], "month-first"),
        (["03.04.25"], "day-first"),
        (["04/04/25"], "day-first"),
        (["25/03/28", "25/04/01"], "year-first"),
        (["20/03/25", "25/02/25", "26/03/25"], "day-first"),
    ],
)
def test_the_order_of_day_and_month_is_decided_for_the_whole_file(dates, order):
    assert order_of("\n".join(f"{day} 10:00 - Ana: oi" for day in dates)) == order


def test_an_attachments_name_settles_the_order():
    assert order_of("03/04/25 10:00 - Ana: PTT-20250304-WA0001.opus (file attached)") == "month-first"


def test_an_order_that_cannot_be_known_is_asked_and_a_wrong_one_refused():
    with pytest.raises(NeedsAnswer) as asked:
        order_of("03/04/2025 10:00 - Ana: oi\n04/04/2025 10:00 - Ana: oi")
    assert [choice.label for choice in asked.value.question.choices] == ["April 3, 2025", "March 4, 2025"]
    with pytest.raises(Refusal, match="line 2"):
        order_of("03/04/2025 10:00 - Ana: oi\n13/04/2025 10:00 - Ana: oi", "month-first")


PTT, IOS_AUDIO = "PTT-20250313-WA0001.opus", "00000012-AUDIO-2025-03-13-14-30-05.opus"


@pytest.mark.parametrize(
    ("written", "body"),
    [
        (f"\u200e{PTT} (arquivo anexado)", ParsedBody("voice", "", PTT)),
        (f"{PTT} (fișier atașat)", ParsedBody("voice", "", PTT)),
        (f"\u200e<attached: {IOS_AUDIO}>", ParsedBody("voice", "", IOS_AUDIO)),
        ("IMG-20250313-WA0002.jpg (Datei angehängt)\nDach", ParsedBody("photo", "Dach", "IMG-20250313-WA0002.jpg")),
        ("olha \u200e<anexado: foto.jpg>", ParsedBody("photo", "olha", "foto.jpg")),
        ("planta (1).pdf (file attached)\nplanta (1).pdf", ParsedBody("document", "", "planta (1).pdf")),
        ("came along. (dosya ekli)", ParsedBody("document", "", "came along.")),
        ("old.jpg <attached>", ParsedBody("photo", "", "old.jpg")),
        ("veja planta.pdf (urgente)", ParsedBody("text", "veja planta.pdf (urgente)")),
        ("<Mídia oculta>", ParsedBody("unknown")),
        ("<Media omitted>\nthe roof", ParsedBody("unknown", "the roof")),
        ("null", ParsedBody("unknown")),
        ("\u200eáudio ocultado", ParsedBody("voice")),
        ("the roof \u200eimage omitted", ParsedBody("photo", "the roof")),
        ("\u200eimagem não revelada", ParsedBody("photo")),
        ("\u200eficheiro de áudio não revelado", ParsedBody("voice")),
        ("\u200eCartão do contato omitido", ParsedBody("contact")),
        ("<\u200eimage omitted>", ParsedBody("photo")),
        ("<Média vynechány>", ParsedBody("unknown")),
        ("\u200e音声は含まれていません", ParsedBody("voice")),
        ("\u200fلم يتم إدراج الصورة", ParsedBody("photo")),
        ("\u200eこのメッセージは削除されました。", ParsedBody("deleted")),
        ("planta.pdf • \u200e2 páginas \u200edocumento não revelado", ParsedBody("document", "", "planta.pdf")),
        ("a.pdf • \u200e2 strany \u200e<příloha: 00000047-a.pdf>", ParsedBody("document", "", "00000047-a.pdf")),
        ("\u200eRui.vcf (dosya ekli)", ParsedBody("contact", "", "Rui.vcf")),
        ("o teto \u200eimagem ocultada \u200e<Mensagem editada>", ParsedBody("photo", "o teto", edited=True)),
        ("\u200eAna adicionou você", ParsedBody("notice", "Ana adicionou você")),
        ("\u200eVoice call. \u200e2 min", ParsedBody("call", "Voice call. 2 min")),
        ("image omitted", ParsedBody("text", "image omitted")),
        ("às 16h \u200e<Mensagem editada>", ParsedBody("text", "às 16h", edited=True)),
        ("\u200eThis message was deleted.", ParsedBody("deleted")),
        ("Você apagou esta mensagem", ParsedBody("deleted_by_owner")),
        ("\u200eMessages and calls are end-to-end encrypted.", ParsedBody("system")),
        ("Missed voice call", ParsedBody("missed_call")),
        ("POLL:\nWhen?\nOPTION: now", ParsedBody("poll", "When?\nOPTION: now")),
        ("👨\u200d👩\u200d👧", ParsedBody("text", "👨\u200d👩\u200d👧")),
    ],
)
def test_markers(written, body):
    assert read_body(written, {"came along."}) == body


@pytest.mark.parametrize("mark", "\u200e\u200f")
@pytest.mark.parametrize(
    "text",
    [
        "مرحبا، كيف حالك؟",
        "pode ser amanhã",
        "qual é o código de segurança do cartão?",
        "o valor foi omitido",
        "Chamada de vídeo às 15h?",
        "I left",
        "we need an end-to-end test",
    ],
)
def test_text_that_starts_with_a_direction_mark_is_text(mark, text):
    assert read_body(mark + text, ()) == ParsedBody("text", text)


def test_a_groups_name_over_notices_in_an_unknown_language_is_no_author():
    lines = ["Obra: \u200eAna grubu oluşturdu", "Ana: oi", "Obra: \u200eAna sizi ekledi", "Rui: \u200eolá"]
    found = scanned("".join(f"[13/03/25, 14:30:00] {line}\n" for line in lines))
    assert (found.title, set(found.authors)) == ("Obra", {"Ana", "Rui"})


@pytest.mark.parametrize(
    "lines",
    [
        "01/05/22 10:00 - As mensagens são protegidas.|10/02/22 10:00 - Ana criou o grupo|11/05/22 10:00 - Ana: oi",
        "[01/05/22 10:00:00] Obra: \u200eAviso|[10/02/22 10:00:00] Obra: \u200eAna saiu|[11/05/22 10:00:00] A: oi",
        "01/05/22 10:00 - Ana: oi|10/04/22 10:00 - Ana: oi|11/05/22 10:00 - Ana: oi",
    ],
)
def test_a_first_line_dated_after_the_second_does_not_swap_day_and_month(lines):
    last = lines.split("|")[-1].replace("11/05", "12/05")
    with pytest.raises(NeedsAnswer):
        order_of("\n".join([*lines.split("|"), last]))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("[12/27/1400 AP, 14:30:00] ", "Persian calendar"),
        ("15/8/1443 14:30 - ", "Islamic calendar"),
        ("111/3/18 14:30 - ", "Minguo calendar"),
        ("15/8/43 14:30 - ", "another calendar"),
        ("Mar 5, 8:11 PM - ", "no year"),
    ],
)
def test_dates_that_cannot_be_placed_are_refused_with_the_cause(header, cause):
    with pytest.raises(Refusal, match=cause):
        order_of(f"{header}Ana: oi")


@pytest.mark.parametrize(
    "name",
    [
        "WhatsApp Chat - Ana Souza (2).zip",
        "WhatsApp%20Chat%20with%20Ana%20Souza.txt",
        "WhatsApp_Chat_with_Ana_Souza.txt",
        "WhatsApp-chat met Ana Souza.txt",
        "Chat WhatsApp s uživatelem Ana Souza.txt",
        "Чат WhatsApp с контактом Ana Souza.txt",
        "Ana Souza ile WhatsApp Sohbeti.txt",
    ],
)
def test_a_files_name_gives_the_chats(name):
    assert scanned("", name).title == "Ana Souza"


PIECES = [*"[]:/.-<>()\n\r \0\u200e٣²", "13/03/25", ", 14:30", " - ", "99", "Ana: ", "PM", "attached", ".opus", "null"]


@given(st.lists(st.sampled_from(PIECES) | st.just("13/03/25, 14:30 - "), max_size=60).map("".join))
def test_no_text_crashes_the_readers(text):
    for entry in entries(text):
        assert 0 <= entry.seconds < 86_400
        assert "\0" not in read_body(entry.body, ()).text
    with suppress(Refusal, NeedsAnswer):
        order_of(text)


@given(st.lists(st.text(st.characters(categories=["L", "P", "Zs"]), min_size=1).map("a{}z".format), max_size=8))
def test_what_was_written_is_what_is_read(texts):
    assert [it.body for it in entries("".join(f"[13/03/25, 14:30:05] Ana: {text}\n" for text in texts))] == texts


@pytest.mark.parametrize(
    ("body", "meaning"),
    [
        ("\u200eEsta mensagem foi eliminada.", "deleted"),
        ("Eliminou esta mensagem.", "deleted_by_owner"),
        ("\u200eficheiro de vídeo não revelado", "video"),
    ],
)
def test_portugals_wording(body, meaning):
    assert read_body(body, ()).meaning == meaning
