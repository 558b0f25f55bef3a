import re
from io import StringIO

import pytest

from recado_cli.console import agrees
from recado_core.i18n import use_locale
from tests.support.console import Visitor
from tests.support.stack import OWNER_TOKEN, running_demo

pytestmark = pytest.mark.slow

BRAZILIAN_TIME = r"\d\d/\d\d/\d{4} às \d\d:\d\d"
REPLY = "Combinado, Ana!"


def test_a_brazilian_number_makes_every_interface_speak_portuguese():
    with running_demo(locale=None, transcription="off") as stack, stack.agent() as agent:
        chat = stack.wait_to_read("[áudio 0:05 · não transcrito", chat="Ana Souza")
        assert re.search(r"^\[\d{4}-\d\d-\d\d \d\d:\d\d\] #\d+ eu: ", chat, re.MULTILINE)
        assert agent.refusal("list_chats", limit="dez") == "`limit` não é válido: deve ser um número inteiro."

        preview = agent.call("prepare_message", chat="Ana Souza", text=REPLY)
        assert re.search(f"Esta prévia vale até {BRAZILIAN_TIME}", preview)
        code = re.search(r"^code: (\w+)$", preview, re.MULTILINE)[1]
        assert "aguarda a aprovação do dono" in agent.call("send_message", code=code, chat="Ana Souza", text=REPLY)
        with Visitor(stack.console_url) as owner:
            assert "Aprovar e enviar" in owner.sign_in(OWNER_TOKEN).read(f"/waiting/{code}")

        assert re.match(f"Conectado ao WhatsApp desde {BRAZILIAN_TIME}.\nConta:", stack.run("status").stdout)
        assert stack.run("pair").stdout.startswith("Pareado e conectado.")
        asked = stack.run("approve", code, check=False)
        assert asked.stdout.startswith("Para: Ana Souza")
        assert asked.stderr.startswith("Só o dono pode fazer isto")


@pytest.mark.parametrize(("typed", "is_yes"), [("s", True), (" Sim", True), ("y", True), ("não", False), ("", False)])
def test_a_commands_question_takes_a_portuguese_yes(monkeypatch, typed, is_yes):
    monkeypatch.setattr("sys.stdin", StringIO(f"{typed}\n"))
    with use_locale("pt_BR"):
        assert agrees("Enviar?") is is_yes
