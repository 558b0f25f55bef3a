import re

import pytest

from tests.support.documents import pdf
from tests.support.media import GARDEN, TRAIN
from tests.support.stack import running_stack

pytestmark = pytest.mark.slow

ANA = "5541990000001"


@pytest.fixture(scope="module")
def stack():
    with running_stack() as stack:
        yield stack


def number_of(stack, words):
    line = next(line for line in stack.wait_to_read(words).splitlines() if words in line)
    return int(re.search(r"#(\d+)", line)[1])


def test_a_word_added_by_command_corrects_an_old_transcript_its_search_and_the_command_line(stack):
    stack.wa.deliver(ANA, stack.wa.voice_note(GARDEN, 4))
    stack.wait_to_read("yellow flowers")
    stack.run("vocabulary", "add", "Ipês: flowers")
    stack.wait_to_read("yellow Ipês")
    assert "yellow Ipês" in stack.call("search_messages", query="ipes")
    assert "yellow Ipês" in stack.run("transcribe", "-", input=GARDEN, text=False).stdout.decode()


def test_an_agent_gets_a_documents_text_and_a_group_notes_transcript_on_demand(stack):
    wa = stack.wa
    wa.deliver(ANA, wa.media("document", pdf("Prazo de dez dias"), fileName="a/b.pdf"))
    wa.deliver(ANA, wa.voice_note(TRAIN, 44), group=str(wa.group("Obra", [ANA])))
    assert "Prazo de dez dias" in stack.call("get_media", message=number_of(stack, "b.pdf"))
    assert "train" in stack.call("get_media", message=number_of(stack, "0:44"))


def test_the_doctor_finds_every_part_sound(stack):
    findings = stack.run("doctor").stdout
    assert all(re.search(f"^ok +{part}", findings, re.MULTILINE) for part in ("Redis", "Worker", "Flower", "Engine"))
