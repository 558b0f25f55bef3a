import re

from tests.support.embeddings import embed_all
from tests.support.samples import ANA, message

DAY = 86_400
TEXTS = ["adotei um cachorro", "a reunião mudou de sala", "vai chover a semana toda", "alugo apto no centro"]


def hits(page):
    return [int(number) for number in re.findall(r'<li id="m(\d+)"', page)]


def test_the_search_turns_to_meaning_when_asked_or_when_no_word_matches(db, owner):
    db.store(*(message(ANA, text, at=index * DAY) for index, text in enumerate(TEXTS)))
    embed_all(db)
    exact = owner.get("/chats/search?q=apartamento").text
    assert hits(exact) == [4] and "<mark>apto</mark>" in exact
    assert len(hits(owner.get("/chats/search?q=apartamento&by=meaning").text)) == len(TEXTS)
    page = owner.get("/chats/search?q=animal de estimação").text
    assert hits(page)[0] == 1 and "closest in meaning" in page
    assert hits(owner.get("/chats/search?q=animal de estimação&by=words").text) == []
