"""search_messages on the ways people write, its operators, its filters without a query, and its totals."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recado_core.events import Contact
from recado_core.search import engine
from recado_core.search.amounts import amount_spellings
from recado_core.search.word_forms import forms_of
from tests.support.reading import cursor_in, hide, numbers
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, CARLA, GROUP, message

# Any of a row's spellings finds all of them, and nothing in another row.
ALIKE = [
    ("apartamento", "apto", "aptos", "apê"),
    ("quando", "qdo", "qnd"),
    ("2 quartos", "2 qtos"),
    ("você", "vc"),
    ("fim de semana", "fds"),
    ("gato", "gatinhos", "gatito"),
    ("chave", "chavinha"),
    ("café", "cafezinho"),
    ("pouco", "pouquinho"),
    ("pagar", "pago", "paguei", "pagou", "pagamos"),
    ("vender", "vendi", "vendido"),
    ("fazer", "fiz", "feito"),
    ("grafitar", "grafitou", "grafitando"),
    ("rent", "rented", "renting"),
    ("plan", "planned"),
    ("buy", "bought"),
    ("alquilar", "alquilaron"),
    ("495 mil", "495k", "495.000", "R$ 495.000,00", "495mil"),
    ("1,2 mi", "1.200.000", "1,2 milhão", "1.2M"),
    ("3,5 mil", "3500", "3.5k"),
]
UNLIKE = [
    ("casa", "casou"),
    ("casar", "casa"),
    ("sala", "salada"),
    ("caro", "carinho"),
    ("sobra", "sobrinha"),
    ("visa", "visita"),
    ("banco", "bancada"),
    ("entrada", "entrar"),
    ("evening", "even"),
    ("car", "caring"),
]


def found(mcp_service, **arguments):
    answer = mcp_service.json("search_messages", limit=200, **arguments)
    assert "near spellings" not in answer["text"], arguments
    return [line["text"] for line in answer["messages"]]


def test_a_word_or_amount_is_found_however_it_is_written(mcp_service, db):
    db.store(*(message(text=text, at=1) for row in ALIKE for text in row))
    for row in ALIKE:
        for query in row:
            assert found(mcp_service, query=query) == list(row), query
    for exact in ("apto", "gato", "pago", "495 mil"):
        assert [text for text in found(mcp_service, query=f'"{exact}"') if text != "495mil"] == [exact]


@pytest.mark.parametrize(("word", "other"), UNLIKE)
def test_a_word_is_not_taken_for_one_that_only_looks_related(word, other):
    assert other not in forms_of(word)


@given(st.integers(1, 999))
def test_every_spelling_of_an_amount_gives_the_same_ones(thousands):
    spellings = [amount_spellings(form.format(thousands)) for form in ("{}k", "{} mil", "{}.000", "{}000")]
    assert (f"{thousands}000",) in spellings[0] and all(other == spellings[0] for other in spellings)


def test_operators_are_honoured(mcp_service, db):
    texts = ["apto no Batel", "apto no Centro", "cachorro", "gatinhos", "financiamento", "faz -5 graus"]
    db.store(*(message(text=text, at=1) for text in texts))
    for query, expected in {
        "apto -Batel": [2],
        "-batel apartamento": [2],
        "apto NOT Batel": [2],
        "apto AND NOT Batel": [2],
        'apto -"no centro"': [1],
        "apto -(batel OR centro)": [],
        "apto AND Batel": [1],
        "cachorro OU gato": [3, 4],
        "(batel OR centro) apto": [1, 2],
        "financ* OR gat*": [4, 5],
        "apto -bat*": [2],
        "apto - Batel": [1],
        "*cachorro*": [3],
        "-5": [6],
    }.items():
        assert numbers(mcp_service.text("search_messages", query=query)) == expected, query
    assert numbers(mcp_service.text("search_messages", query="-apto -gato", chat="ana")) == [3, 5, 6]
    for query in ("", "*", "-apto"):
        assert "or a filter" in mcp_service.refusal("search_messages", query=query)
    assert "at least 2 letters" in mcp_service.refusal("search_messages", query="a*")


def mention(jid):
    return message(GROUP, f"@{jid.partition('@')[0]} falta o pix", sender=BRUNO, mentions=[jid], at=1)


def test_a_mention_is_found_as_it_is_shown_unless_the_person_is_hidden(mcp_service, db):
    db.store(mention(ACCOUNT.phone), mention(ACCOUNT.lid), mention(ANA_LID), message(BRUNO, "a Ana vem, eu não", at=1))
    for arguments, expected in (
        ({"mentions_me": True}, [1, 2]),
        ({"mentions_me": True, "query": "pix", "chat": "obra"}, [1, 2]),
        ({"mentions_me": True, "query": "boleto"}, []),
        ({"query": "@me"}, [1, 2]),
        ({"query": "@eu"}, [1, 2]),
        ({"query": "@Ana Souza"}, [3]),
        ({"query": "ana"}, [3, 4]),
        ({"query": "pix -@ana"}, [1, 2]),
        ({"query": ANA.partition("@")[0]}, [3]),
    ):
        assert numbers(mcp_service.text("search_messages", **arguments)) == expected, arguments
    hide(db, ANA)
    for query in ("@ana", "souza", *(sign + jid.partition("@")[0] for jid in (ANA, ANA_LID) for sign in ("", "@"))):
        assert numbers(mcp_service.text("search_messages", query=query)) == [], query


def test_a_filter_needs_no_query_and_a_cursor_needs_nothing_else(mcp_service, db):
    db.store(
        message(ANA, "", kind="call", detail={"outcome": "missed"}, at=1),
        message(GROUP, "Reunião", kind="event", sender=ANA, at=2),
        message(GROUP, "Pizza?", kind="poll", sender=BRUNO, at=3),
        message(BRUNO, "veja https://exemplo.org/casa", at=4),
        message(GROUP, "veja exemplo.com.br", sender=BRUNO, at=5),
        message(BRUNO, "veja com joao@exemplo.com.br", at=6),
        message(BRUNO, "veja você", from_me=True, at=7),
        message(ANA, "", kind="call", detail={"outcome": "answered"}, at=900),
    )
    for arguments, expected in (
        ({"kind": "call"}, [1, 8]),
        ({"kind": "call", "query": "ligações perdidas"}, [1]),
        ({"kind": "event"}, [2]),
        ({"kind": "poll", "query": "*"}, [3]),
        ({"kind": "link"}, [4, 5]),
        ({"kind": "link", "chats": "direct"}, [4]),
        ({"sender": "bruno"}, [3, 4, 5, 6]),
        ({"chats": "groups"}, [2, 3, 5]),
        ({"chats": "direct", "query": "veja -você"}, [4, 6]),
        ({"query": "veja", "sender": "me"}, [7]),
    ):
        answer = mcp_service.json("search_messages", limit=1, **arguments)
        seen = numbers(answer["text"])
        while cursor := cursor_in(answer["text"]):
            answer = mcp_service.json("search_messages", limit=1, cursor=cursor)
            seen = numbers(answer["text"]) + seen
        assert (seen, answer["total"]) == (expected, len(expected)), arguments


@pytest.mark.parametrize("small_archive", [0, 1000])
def test_the_total_counts_only_what_the_token_sees(mcp_service, db, monkeypatch, small_archive):
    monkeypatch.setattr(engine, "_SMALL_ARCHIVE", small_archive)
    db.store(Contact(jid=CARLA, at=1, saved_name="Carla"))
    db.store(*(message(chat, "financiamento") for chat in [ANA] * 5 + [BRUNO] * 3 + [CARLA] * 300))
    answer = mcp_service.json("search_messages", query="financiamento", limit=2)
    assert (answer["total"], answer["total_is_exact"]) == ((308, True) if small_archive else (250, False))
    hide(db, CARLA)
    answer = mcp_service.text("search_messages", query="financiamento", limit=2)
    assert "8 messages match. They are in 2 chats: Ana Souza ×5; Bruno Lima ×3\n" in answer
    assert (
        mcp_service.json("search_messages", token=mcp_service.new_token(reads=[BRUNO]), query="financiamento")["total"]
        == 3
    )
