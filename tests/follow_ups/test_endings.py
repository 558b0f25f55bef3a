import random

import pytest

from tests.follow_ups.scoring import judge, read, score, split


def test_the_labelled_endings_reach_98_percent_recall_at_90_percent_precision():
    for endings in (*split(), read("later_endings.txt")):
        right, wanted, listed = score(endings)
        assert right / wanted >= 0.98 and right / listed >= 0.90


def test_a_request_stays_open_whatever_closings_stand_around_it():
    rng = random.Random(1)
    closings = [
        "ok",
        "obrigado",
        "blz",
        "valeu pela ajuda",
        "👍",
        "thanks",
        "see you",
        "gracias por todo",
        "vou pensar",
    ]
    requests = ["me manda o contrato", "qual o valor", "can you call me", "necesito la factura", "o portão não abre"]
    for _ in range(500):
        parts = [*rng.sample(closings, rng.randint(1, 3)), rng.choice(requests)]
        rng.shuffle(parts)
        chat = ">é isso | " + rng.choice([" ", ", ", "! ", "\n", " | "]).join(parts).replace("\n", ". ")
        assert judge(chat) == "waiting", chat


@pytest.mark.parametrize(
    "text", ["OBRIGADO", "obrigadooo!!!", "Obrigado.", " obrigado 🙏🏽 ", "ｏｋ", "👍🏿👍🏿", ":)"]
)
def test_a_closing_is_one_however_it_is_typed(text):
    assert judge(f">é isso | {text}") == "none"


@pytest.mark.parametrize("chat", ["tudo bem", ">até | +48h deu certo", "vc tá aí", ">is it fixed? | not at all"])
def test_words_that_close_elsewhere_can_ask_or_deny(chat):
    assert judge(chat) == "waiting"


def test_repetitive_text_does_not_make_the_rules_backtrack_for_ever():
    for unit in ("a", "ha", "sh", "hua", "ok ", "vou ", "seu codigo ", "me da um ", "sending ", "1 ", "Ab ", "ahu"):
        for length in (230, 100_000):
            text = (unit * length)[:length] + "z zz"
            assert judge(f">{text} | {text}") == "waiting"
