"""search_by_meaning, with the real model, in its own process."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.events import Alias, Contact, Edit, Quote, Revoke
from recado_mcp.question_dates import split_off_period
from recado_semantic.indexing import PASSAGE_LENGTH, passages_of
from tests.support.embeddings import embed_all, real_encoder
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import at, hide, notes, numbers, transcribe
from tests.support.samples import ANA, BRUNO, BRUNO_LID, CARLA, GROUP, message, voice_note
from tests.support.waiting import wait_for

DAY = 86_400
START = at("2026-09-01 10:00")
SMALL_TALK = [
    "bom dia, tudo bem por aí",
    "o trânsito hoje está impossível",
    "amanhã te mando a planilha",
    "que jogo foi aquele ontem",
    "a reunião mudou de sala",
    "comprei um sofá novo",
    "preciso trocar o óleo do carro",
    "feliz aniversário, tudo de bom",
    "vai chover a semana toda",
    "o elevador parou de novo",
]
DOG = "tenho um cachorro pequeno, será que pode morar junto"


def small_talk(chat, **fields):
    """A day apart, so that none is another's neighbour."""
    return [message(chat, text, at=START + (index + 1) * DAY, **fields) for index, text in enumerate(SMALL_TALK)]


def texts(mcp_service, question, **arguments):
    lines = mcp_service.json("search_by_meaning", question=question, **arguments)["messages"]
    return [line["text"] or line["transcript"] for line in lines]


def test_it_finds_other_words_and_other_languages_and_says_when_the_index_is_behind(mcp_service, db):
    real_encoder()
    db.store(message(ANA, DOG, at=START), *small_talk(ANA), *small_talk(BRUNO))
    answer = mcp_service.text("search_by_meaning", question="quem tem cachorrinhos?")
    assert numbers(answer) == [1] and "21 messages were searched by words alone" in notes(answer)
    assert texts(mcp_service, "animal de estimação") == []
    embed_all(db)
    for question in ("animal de estimação", "who has a dog?", "¿quién tiene un perro?"):
        assert texts(mcp_service, question)[0] == DOG, question
    answer = mcp_service.text("search_by_meaning", question="animal de estimação", limit=5)
    assert len(numbers(answer)) == 5 and not notes(answer)
    assert "search_by_meaning" in mcp_service.text("search_messages", query="estimação")


def test_short_questions_on_the_subject_come_before_long_lines_with_numbers(mcp_service, db):
    asked = ["o apto aceita pet?", "tenho 2 gatinhos, tem problema no prédio?", "pode cachorro? tenho um golden"]
    for index in range(30):
        jid = f"55419910000{index:02}@s.whatsapp.net"
        db.store(Contact(jid=jid, at=0, saved_name=f"Inquilino {index}"), *small_talk(jid)[index % 8 :][:3])
        db.store(message(jid, f"Oi! Segue o boleto do aluguel, R$ 1.{index}0,00, vence dia 10", from_me=True, at=START))
        db.store(*(message(jid, text, at=START + 20 * DAY) for text in asked[index : index + 1]))
    embed_all(db)
    for question in ("Quem perguntou sobre animais de estimação?", "Who asked about pets?"):
        assert set(texts(mcp_service, question, limit=5)) >= set(asked), question


def test_names_dates_and_filters_choose_among_equal_answers(mcp_service, db):
    for day, (chat, sender) in enumerate([(ANA, None), (BRUNO, None), (GROUP, ANA), (GROUP, BRUNO)]):
        db.store(message(chat, f"fechamos em {day + 4}00 mil", sender=sender, at=START + day * 30 * DAY))
    db.store(*small_talk(ANA, from_me=True))
    embed_all(db)
    for question, filters, best in (
        ("Qual o preço fechado com o Bruno?", {"before": "2026-11-01"}, 2),
        ("Qual o preço que a Ana fechou na Obra?", {}, 3),
        ("preço fechado em 1 de outubro de 2026", {}, 2),
        ("preço fechado em novembro de 2026", {"chat": "obra"}, 4),
        ("700k", {}, 4),
    ):
        assert numbers(mcp_service.text("search_by_meaning", question=question, **filters))[0] == best, question
    for filters, expected in (
        ({"sender": "bruno"}, {2, 4}),
        ({"chat": "obra", "sender": "ana"}, {3}),
        ({"after": "2026-10-15"}, {3, 4}),
        ({"sender": "me"}, set(range(5, 15))),
    ):
        assert set(numbers(mcp_service.text("search_by_meaning", question="preço", **filters))) == expected, filters


def test_a_question_comes_with_its_answer_even_a_quoted_one_days_later(mcp_service, db):
    db.store(
        message(ANA, "o prédio aceita animais?", from_me=True, at=START),
        message(ANA, "aceita sim", at=START + 60),
        message(GROUP, "alguém sabe o telefone da van escolar?", from_me=True, at=START, id="VAN"),
        message(GROUP, "é com o Gilmar", sender=ANA, at=START + 20 * DAY, quote=Quote(id="VAN")),
        *small_talk(GROUP, sender=BRUNO),
    )
    embed_all(db)
    assert numbers(mcp_service.text("search_by_meaning", question="pode ter pet no prédio?", limit=2)) == [1, 2]
    assert numbers(mcp_service.text("search_by_meaning", question="contato da van", limit=2)) == [3, 4]


def test_a_long_voice_note_is_found_by_its_middle_and_shown_there(mcp_service, db):
    db.store(voice_note(at=START), *small_talk(BRUNO))
    embed_all(db)
    talk = ". ".join(SMALL_TALK * 4)
    transcribe(db, f"{talk}. {'Ah, e tenho um cachorro e dois gatos, que adotei de um abrigo. ' * 4}{talk}")
    embed_all(db)
    best = texts(mcp_service, "does she own pets?")[0]
    assert "cachorro" in best and len(best) < 600


def test_one_stranger_cannot_fill_the_answer(mcp_service, db):
    db.store(message(ANA, DOG, at=START), *small_talk(BRUNO))
    db.store(*(message(CARLA, "cachorro cachorro pet", at=START + index) for index in range(3200)))
    embed_all(db)
    for question in ("cachorro", "cachorro ou pet", "animal de estimação"):
        assert DOG in texts(mcp_service, question), question


def test_what_a_token_cannot_see_is_not_found_and_sways_nothing(mcp_service, db):
    db.store(message(ANA, DOG, at=START), *small_talk(ANA), *small_talk(BRUNO))
    embed_all(db)
    questions = ("animal de estimação da Carla", "cachorro no elevador")
    before = [mcp_service.text("search_by_meaning", question=question) for question in questions]
    db.store(Contact(jid=CARLA, at=1, saved_name="Carla Cachorro"))
    db.store(*(message(CARLA, f"meu cachorro {index} late no elevador", at=START + index) for index in range(60)))
    embed_all(db)
    assert any("late" in text for text in texts(mcp_service, questions[1]))
    scoped = mcp_service.new_token(reads=[ANA, BRUNO])
    assert [mcp_service.json("search_by_meaning", token=scoped, question=it)["text"] for it in questions] == before
    db.store(message(CARLA, "ainda sem vetor"))
    hide(db, CARLA)
    assert [mcp_service.text("search_by_meaning", question=question) for question in questions] == before


def test_edits_deletions_and_merges_reach_the_embeddings(mcp_service, db):
    db.store(message(ANA, DOG, id="A", at=START), message(BRUNO_LID, "adotei um gato", id="B", at=START))
    db.store(*small_talk(ANA))
    embed_all(db)
    assert set(texts(mcp_service, "pets", limit=2)) == {DOG, "adotei um gato"}
    db.store(Alias(phone=BRUNO, lid=BRUNO_LID))
    assert texts(mcp_service, "pets", chat="bruno") == ["adotei um gato"]
    db.store(
        Edit(chat=ANA, at=START + 1, target="A", text="vou de avião"), Revoke(chat=BRUNO, at=START + 1, target="B")
    )
    assert db.rows("SELECT * FROM embedding WHERE message_id <= 2") == []
    assert not {1, 2} & set(numbers(mcp_service.text("search_by_meaning", question="pets")))
    embed_all(db)
    assert db.rows("SELECT message_id FROM embedding WHERE message_id <= 2") == [(1,)]
    assert texts(mcp_service, "flight")[0] == "vou de avião"


def test_a_message_edited_while_it_is_embedded_keeps_no_old_embedding(db):
    class Interrupted:
        seen = ()

        def encode(self, passages):
            if not self.seen:
                db.store(Edit(chat=ANA, at=START + 1, target="A", text="senha nova"))
            self.seen = (*self.seen, *passages)
            return real_encoder().encode(passages)

    db.store(message(ANA, "senha antiga", id="A", at=START))
    embed_all(db, encoder := Interrupted())
    assert encoder.seen == ("senha antiga", "senha nova") and db.value("SELECT count(*) FROM embedding") == 1


def test_without_the_model_it_goes_by_words_and_its_process_ends_when_idle(db):
    def searchers():
        return {it.pid for it in psutil.Process().children() if "recado_semantic.server" in it.cmdline()}

    db.store(message(ANA, DOG, at=START), *small_talk(ANA))
    others = searchers()
    with running_mcp_service(db, search_model="off", model_idle_seconds=1) as mcp_service:
        for _ in range(2):
            answer = mcp_service.text("search_by_meaning", question="Quem mora com cachorros?")
            assert numbers(answer) == [1] and "words alone" in notes(answer)
            wait_for(lambda: searchers() <= others, "the search process to end")


def test_odd_questions_get_an_answer_or_a_reason(mcp_service, db):
    assert texts(mcp_service, "nada ainda") == []
    db.store(*small_talk(ANA))
    embed_all(db)
    for question in ("o que?", "Ana", "👍", "明天", "a' | !b & (c:*", "31/02/2026", "ontem", "x\0y", "palavra " * 60):
        assert mcp_service.post("search_by_meaning", question=question).is_success, question
    assert "nothing to search for" in mcp_service.refusal("search_by_meaning", question=" ?! ")
    assert "500 characters" in mcp_service.refusal("search_by_meaning", question="a" * 501)


@pytest.mark.parametrize(
    ("words", "start", "days", "is_kept"),
    [
        ("on 9 April, 2023", "2023-04-09", 1, False),
        ("on October 3rd,2023", "2023-10-03", 1, False),
        ("on 04.01.2024", "2024-01-04", 1, False),
        ("in May 2023", "2023-05-01", 31, False),
        ("ontem", "2026-09-15", 1, False),
        ("na semana passada", "2026-09-07", 7, False),
        ("neste mês", "2026-09-01", 30, False),
        ("em março", "2026-03-01", 31, True),
        ("dia 10/03", "2026-03-10", 1, True),
    ],
)
def test_a_date_in_a_question_becomes_a_period(words, start, days, is_kept):
    now = datetime(2026, 9, 16, 12, tzinfo=ZoneInfo("UTC"))
    rest, period = split_off_period(f"what happened {words}?", now, "BR")
    assert period.start == datetime.fromisoformat(start).replace(tzinfo=UTC)
    assert period.end - period.start == timedelta(days) and (words in rest) == is_kept
    assert split_off_period("may I pay 1.500 for the 3 flats?", now, "BR")[1] is None


@given(st.lists(st.sampled_from(["a", " ", "palavra ", "x" * 90]), max_size=300).map("".join))
def test_passages_cover_a_text_without_gaps(text):
    covered = 0
    for start, passage in passages_of(text).items():
        assert start <= covered and text[start:].startswith(passage) and len(passage) < 1.2 * PASSAGE_LENGTH
        covered = start + len(passage)
    assert covered == len(text)
