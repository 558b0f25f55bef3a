"""Plain `docker compose up`: the real neonize library in the real image, against the loopback WhatsApp."""

import shutil

import pytest

from tests.compose.project import fresh_project
from tests.fake_whatsapp import FakeWhatsApp
from tests.support.conversation import LIVE_TEXT, OLD_TEXT, SPOKEN, play_conversation, scan_whatsapp_code

pytestmark = pytest.mark.compose


def lead_to(wa, project, folder):
    """Give the containers what `wa.env()` gives a process."""
    variables = wa.env()
    shutil.copytree(variables["PYTHONPATH"].partition(":")[0], folder)
    shutil.copy(variables["SSL_CERT_FILE"], folder / "authority.pem")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    mounted = {"PYTHONPATH": "/loopback", "SSL_CERT_FILE": "/loopback/authority.pem"}
    additions = {"environment": mounted, "volumes": [f"{folder}:/loopback:ro"]}
    project.override({"gateway": additions, "worker": additions})
    project.environment["RECADO_PROXY"] = variables["RECADO_PROXY"]


def test_a_phone_pairs_from_the_log_and_its_messages_are_read_as_text_even_after_a_restart(engine, tmp_path):
    with (
        fresh_project(tmp_path / "checkout", engine) as project,
        FakeWhatsApp(tmp_path, address=project.host_address(), timeout=120) as wa,
    ):
        lead_to(wa, project, tmp_path / "loopback")
        project.up()
        wa.scan(project.wait_for(lambda: scan_whatsapp_code(project.log("gateway")), "a QR in the log"))
        play_conversation(wa)
        project.wait_to_read(OLD_TEXT, chat="Ana Souza")
        assert LIVE_TEXT in project.wait_to_read(SPOKEN, chat="Ana Souza")
        assert not [words for words in (OLD_TEXT, LIVE_TEXT, SPOKEN) if words in project.log()]

        project.compose("down")
        wa.deliver("5541990000001", "enquanto estava desligado", wait=False)
        project.up()
        assert SPOKEN in project.wait_to_read("enquanto estava desligado", chat="Ana Souza")
        project.recado("status")
