import itertools
import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recado_core.db.connection import scalar
from recado_core.events import MAX_TEXT, Contact, Edit, Revoke
from recado_core.people.lookup import find_chat
from recado_core.search import engine
from recado_core.search.query import Query
from recado_core.search.timeline import MessageFilter
from tests.support.reading import at, notes, numbers, pages, said, transcribe
from tests.support.samples import ANA, BRUNO, CARLA, GROUP, message, voice_note

# Each text, and the searches that find it and no other.
FINDS = {
    "falei com a Ana": ["ana", "ANA"],
    "semana que vem": ["semana"],
    "mandei o orçamento": ["orcamento", "orçamentos", "orc\u0327amento"],
    "veio a cotacao": ["cotação", "cotações"],
    "o pagamento do boleto": ["boleto pagamento", '"pagamento do boleto"', "“do boleto”"],
    "duas reuniões": ["reunião", "reuniao"],
    "limpar as calhas": ["calha"],
    "imóveis com garagens e pães": ["imóvel", "garagem", "pão"],
    "las luces de las habitaciones": ["luz", "habitación"],
    "three cities, two boxes, one child": ["city", "box", "children"],
    "Não posso": ["não", "nao"],
    "fica R$1.500,00": ["1500", "1.500", "R$ 1.500,00", "1,500.00"],
    "são 2.300 reais": ["R$ 2300", "r$2.300,00"],
    "Rua XV, 1234 apto302, CEP 80020-310": ["rua xv 1234", "302", "apto 302", "80020310", "80020-310"],
    "liga (41) 98888-7777": ["98888-7777", "41988887777", "+55 41 98888-7777", "988887777"],
    "zap 5511977776666": ["(11) 97777-6666", "97777-6666"],
    "https://www.exemplo.com.br/casa-azul?id=77": ["exemplo.com.br", "casa-azul", "http://exemplo.com.br/casa"],
    "escreve pra joao_silva@correio.net": ["joao_silva@correio.net", "correio.net"],
    "fechado 👍🏽 ❤️ 🇧🇷": ["👍", "👍🏿", "❤", "🇧🇷"],
    "我们明天开会": ["明天", "开会"],
    "東京タワーに行く": ["タワー"],
    "พรุ่งนี้ประชุม": ["ประชุม"],
    "내일 회의가 있어요": ["회의"],
    "Встреча завтра": ["встреча"],
    "𝐏𝐫𝐨𝐦𝐨çã𝐨 rel\u200bâmpago": ["promoção", "relampago"],
    "quero mais": ["mais"],
    "muito muito obrigado": ['"muito muito"', '"muito muito obrigado"'],
}


def test_each_search_finds_its_message_and_no_other(mcp_service, db):
    db.store(*(message(text=text) for text in FINDS))
    for text, queries in FINDS.items():
        for query in queries:
            answer = mcp_service.json("search_messages", query=query)
            assert [line["text"] for line in answer["messages"]] == [text], query
            assert "near spellings" not in answer["text"], query
    for query in ('"boleto pagamento"', '"orçamentos"', "500", "天明", "mal", "(11) 98888-7777", "🇦🇷"):
        assert numbers(mcp_service.text("search_messages", query=query)) == [], query


def test_or_takes_either_of_two_words_or_phrases(mcp_service, db):
    db.store(*(message(text=text, at=1) for text in ("as calhas hoje", "o telhado novo", "rufo hoje", "this or that")))
    for query, expected in (("calha OR telhado", [1, 2]), ('hoje rufo OR "o telhado"', [3]), ("this or", [4])):
        assert numbers(mcp_service.text("search_messages", query=query)) == expected, query
    assert numbers(mcp_service.text("search_messages", query="OR")) == [4]


@pytest.mark.parametrize("filler", [0, 1100])
def test_with_no_hit_near_spellings_are_tried_and_named(mcp_service, db, filler):
    db.store(message(text="o orçamento das calhas", at=1), message(text="uma falha", at=2))
    db.store(*(message(text="bom dia") for _ in range(filler)))
    for typed in ("orsamento", "orçamneto", "orssamento", "orçament", "orçam", "calhas orcamemto"):
        answer = mcp_service.text("search_messages", query=typed)
        assert numbers(answer) == [1] and "near spellings" in notes(answer), typed
    assert numbers(mcp_service.text("search_messages", query="calha")) == [1]
    assert "No message matches" in mcp_service.text("search_messages", query="orçamento falha")


def test_near_spellings_page_like_any_search(mcp_service, db):
    db.store(*(message(text="contrato", at=index) for index in range(3)))
    assert [numbers(page) for page in pages(mcp_service, "search_messages", query="contarto", limit=2)] == [[2, 3], [1]]


def test_filters_narrow_a_search(mcp_service, db):
    db.store(
        Contact(jid=CARLA, at=1, push_name="Carla"),
        message(ANA, "chave", at=at("2026-09-01 10:00")),
        message(ANA, "chave", from_me=True, at=at("2026-09-02 10:00")),
        message(GROUP, "chave", sender=ANA, at=at("2026-09-03 10:00")),
        message(GROUP, "chave", sender=CARLA, at=at("2026-09-04 10:00")),
        voice_note(BRUNO, at=at("2026-09-05 10:00")),
    )
    transcribe(db, "deixei as chaves")
    for filters, expected in (
        ({"chat": "ana"}, [1, 2]),
        ({"sender": "ana"}, [1, 3]),
        ({"sender": "me"}, [2]),
        ({"sender": "carla"}, [4]),
        ({"sender": "ana", "chat": "obra"}, [3]),
        ({"kind": "voice"}, [5]),
        ({"kind": "voice", "chat": "bruno"}, [5]),
        ({"kind": "voice", "sender": "ana"}, []),
        ({"after": "2026-09-02", "before": "2026-09-04"}, [2, 3]),
    ):
        answers = pages(mcp_service, "search_messages", query="chave", limit=1, **filters)
        assert sorted(number for answer in answers for number in numbers(answer)) == expected, filters
    assert "one of: text, voice" in mcp_service.refusal("search_messages", query="chave", kind="carta")


def test_what_was_edited_away_or_deleted_is_not_found_nor_suggested(mcp_service, db):
    db.store(message(text="senha antiga", id="A", at=1), message(text="segredo", id="B", at=1))
    db.store(Edit(chat=ANA, at=2, target="A", text="senha nova"), Revoke(chat=ANA, at=2, target="B"))
    hits = [
        numbers(mcp_service.text("search_messages", query=query)) for query in ("antiga", "segredo", "segredu", "nova")
    ]
    assert hits == [[], [], [], [1]]


def test_a_hit_in_a_long_transcript_shows_the_matching_part(mcp_service, db):
    db.store(voice_note())
    transcribe(db, "então é isso " * 9000 + "as calhas estão furadas " + "pois é " * 500)
    (line,) = said(mcp_service.text("search_messages", query="calha"))
    assert "as calhas estão furadas" in line and len(line) < 700
    for phrase, hits in (('"isso as calhas estão"', [1]), ('"pois é"', [1]), ('"calhas furadas"', [])):
        assert numbers(mcp_service.text("search_messages", query=phrase)) == hits


@pytest.mark.parametrize("alphabet", ["abcdefghij  ", "".join(map(chr, range(0x4E00, 0x5E00))), "𐐨𐐩𐐪𐐫𐐬𐐭𐐮𐐯𐐰𐐱 "], ids=len)
def test_the_longest_text_is_stored_and_found(mcp_service, db, alphabet):
    text = "a " * 300 + "".join(random.Random(1).choices(alphabet, k=MAX_TEXT - 610)) + " calhas"
    assert db.store(message(text=text)) == 1
    assert numbers(mcp_service.text("search_messages", query="calha")) == [1]


def test_walking_and_looking_up_give_what_a_plain_scan_gives(db, monkeypatch):
    monkeypatch.setattr(engine, "_FIRST_WALK", 8)
    monkeypatch.setattr(engine, "_SECOND_WALK", 20)
    rng, words = random.Random(1), ["aa", "bb", "cc", "dd"]
    texts = (
        " ".join(word for word, share in zip(words, (0.8, 0.4, 0.1, 0.02), strict=True) if rng.random() < share)
        for _ in range(300)
    )
    chats = [ANA, BRUNO, GROUP]
    db.store(*(message(rng.choice(chats), text, sender=ANA, at=rng.randrange(99) * 864_000) for text in texts))
    rows = db.rows("SELECT id, text, chat_id, sender_id FROM message ORDER BY at DESC, id DESC")
    ana, bruno, group = (find_chat(db.admin, jid, "BR") for jid in chats)
    scopes = (None, [], [ana.id], [group.id], [ana.id, bruno.id], [bruno.id, group.id], [ana.id, group.id])
    for query, sender, scope in itertools.product((*words, "aa cc", "bb dd"), (None, ana), scopes):
        places = []
        while page := engine.search(db.admin, query, MessageFilter(scope, sender), 17, *places[-1:]).positions:
            places += page
        assert [place.id for place in places] == [
            row.id
            for row in rows
            if set(query.split()) <= set(row.text.split())
            and (not sender or row.sender_id == sender.id)
            and (scope is None or row.chat_id in scope)
        ], (query, sender, scope)


def test_any_text_can_be_stored_and_is_found_by_itself(mcp_service, db):
    pieces = st.sampled_from([*"'\"\\&|!():*<->@.,+ \0\n", "1.000", "ß", "ǆ", "ﬁ", "é", "你"]) | st.text(max_size=6)

    @settings(max_examples=120)
    @example("1.000\x001.000")
    @example("@\x1bA")
    @given(st.lists(pieces, max_size=12).map("".join))
    def check(text):
        assert db.store(message(text=text)) == 1
        response = mcp_service.post("search_messages", query=text)
        if response.status_code != 200:
            assert any(reason in response.text for reason in ("nothing to search for", "at most", "at least"))
        elif not any(clause.excluded for clause in Query.parse(text).clauses):
            assert db.value("SELECT max(id) FROM message") in numbers(response.json()["text"])

    check()
    assert "500 characters" in mcp_service.refusal("search_messages", query="a" * 501)


def test_ingest_can_flush_gin_pending_list_and_they_stay_found(mcp_service, db):
    db.store(message(text="calhas", at=1), *(message() for _ in range(400)))
    with db.connect("ingest") as ingest:
        scalar(ingest, "SELECT flush_gin_pending_list()")
        assert scalar(ingest, "SELECT flush_gin_pending_list()") == 0
    assert numbers(mcp_service.text("search_messages", query="calha")) == [1]
