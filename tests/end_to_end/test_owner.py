"""The owner's commands and pages under `recado up`, on the loopback WhatsApp. Each test goes on from the one before."""

import re
import subprocess
import zipfile
from contextlib import contextmanager
from io import BytesIO

import pytest

from tests.support.console import Visitor, finished, words_on
from tests.support.conversation import ANA, scan_whatsapp_code
from tests.support.stack import OWNER_TOKEN, new_stack

pytestmark = pytest.mark.slow

EXPORT = "25/12/2020 10:00 - Ana: feliz natal\n25/12/2020 10:01 - Marina: para você também\n"


@pytest.fixture(scope="module")
def stack():
    with new_stack(transcription="off") as stack:
        stack.start()
        stack.wait_until_open()
        stack.wait_for_state("unpaired")
        yield stack


@pytest.fixture
def owner(stack):
    with Visitor(stack.console_url) as visitor:
        yield visitor.sign_in(OWNER_TOKEN)
    print(stack.log()[-4000:])  # shown if the test failed


@contextmanager
def pairing(stack, output, *arguments):
    """`recado pair`, which must end well once the block has played the phone's part."""
    with output.open("w") as file:
        process = subprocess.Popen([stack.recado, "pair", *arguments], env=stack.environment, stdout=file, stderr=file)
    try:
        yield
        assert process.wait(60) == 0, output.read_text()
    finally:
        process.kill()


def test_the_link_in_the_start_up_log_leads_a_first_time_owner_to_pairing(stack):
    key = stack.wait_for(lambda: re.search(rf"{stack.console_url}/sign-in\?key=(\S+)", stack.log()), "the link")[1]
    with Visitor(stack.console_url) as visitor:
        assert visitor.post("/sign-in", data={"key": key}).url.path == "/pair"


def test_pair_prints_a_code_that_scans(stack, tmp_path):
    with pairing(stack, output := tmp_path / "output"):
        stack.wa.scan(stack.wait_for(lambda: scan_whatsapp_code(output.read_text()), "a QR"))
    stack.wa.save_contacts({ANA: "Ana Souza"})
    stack.wa.deliver(ANA, "antes de sair")
    stack.wait_to_read("antes de sair", chat="Ana Souza")
    assert "Paired and connected" in stack.run("pair").stdout


def test_after_a_logout_a_typed_code_pairs_again_and_the_archive_is_kept(stack, owner, tmp_path):
    stack.wa.log_out()
    stack.wait_for_state("logged_out")
    assert "Your archive is kept" in owner.read("/pair")
    with pairing(stack, output := tmp_path / "output", "--phone", f"+{stack.wa.owner.phone}"):
        stack.wa.type_code(stack.wait_for(lambda: re.search(r"\w{4}-\w{4}", output.read_text()), "a code")[0])
    assert "The code is for +55 41 99000 0000." in output.read_text()
    assert "antes de sair" in owner.read("/chats")


def test_an_uploaded_export_is_imported_once_its_questions_are_answered(stack, owner):
    page = finished(stack, owner, "/import", {"file": ("chat.txt", EXPORT.encode())})
    for _question in range(2):
        if "<fieldset" in page.text:
            page = finished(stack, owner, page.url.path, other="Marina" if 'value="Marina"' in page.text else f"+{ANA}")
    assert "Done" in words_on(page)
    assert "feliz natal" in stack.call("read_messages", chat="Ana Souza")


def test_a_person_is_exported_and_then_forgotten_and_a_restore_does_not_bring_them_back(stack, owner):
    backup = owner.post("/keeping/backup", data={"csrf": owner.csrf}).content
    with zipfile.ZipFile(
        BytesIO(owner.post("/keeping/export", data={"csrf": owner.csrf, "chat": "Ana"}).content)
    ) as export:
        assert any(b"antes de sair" in export.read(name) for name in export.namelist())

    assert "Forget for good? Messages stored for Ana Souza" in owner.submit("/keeping/forget", chat="Ana")
    assert "antes de sair" in owner.read("/chats")
    assert "Done" in words_on(finished(stack, owner, "/keeping/forget", jid=f"{ANA}@s.whatsapp.net", confirmed="yes"))

    upload = {"file": ("backup.zip", backup)}
    assert "Tick the box" in owner.submit("/keeping/restore", files=upload)
    assert "restored" in owner.submit("/keeping/restore", files=upload, confirmed="on").lower()
    assert "No chats yet" in owner.read("/chats")


def test_a_different_number_waits_until_the_owner_accepts_it(stack, owner):
    stack.wa.log_out()
    stack.wait_for_state("logged_out")
    stack.wa.owner.phone, stack.wa.owner.lid = "5541990000099", "100000000000099"
    owner.submit("/pair")
    with stack.owner() as routes:
        stack.wa.scan(routes.get("/pairing").json()["qr"])
    stack.wait_for_state("other_account")
    assert "belongs to +55 41 99000-0000, but +55 41 99000-0099 was paired" in owner.read("/pair")
    owner.submit("/pair", accept="yes")
    stack.wait_for(lambda: stack.status()["account"] == "+55 41 99000-0099", "the new account")
