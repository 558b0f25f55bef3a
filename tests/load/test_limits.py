"""Input far past a limit is refused, and no service's memory ever rises by much to find that out."""

import re
import zipfile
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from recado_core.db.connection import connect, scalar
from tests.support.console import Visitor
from tests.support.documents import encoded
from tests.support.probes import rest_of
from tests.support.stack import OWNER_TOKEN, running_stack

pytestmark = pytest.mark.load

MB = 1 << 20
FLOOD_MB, MOST_GROWTH_MB = 300, 60
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=cut"}


@pytest.fixture(scope="module")
def stack():
    with running_stack(transcription="off") as stack:
        yield stack


@contextmanager
def in_little_memory(stack):
    pids = {name: stack.pid(name) for name in ("mcp", "console", "guard", "worker")}
    for pid in pids.values():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak starts again from here
    before = {name: peak_mb(pid) for name, pid in pids.items()}
    yield
    growth = {name: peak_mb(pid) - before[name] for name, pid in pids.items()}
    assert {name: size for name, size in growth.items() if size > MOST_GROWTH_MB} == {}
    assert "Traceback" not in stack.log()


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def flood(start):
    """With no length stated beforehand."""
    yield start
    yield from (b"x" * MB for _ in range(FLOOD_MB))


def is_refused(client, path, start, headers):
    with suppress(httpx2.WriteError, httpx2.ReadError):  # a server need not hear it out
        return client.post(path, content=flood(start), headers=headers, follow_redirects=False).is_client_error
    return True


@pytest.mark.parametrize("path", ["/mcp", "/api/search_messages", "/api/prepare_message"])
def test_an_endless_body_at_the_mcp_port(stack, path):
    with rest_of(stack) as rest, in_little_memory(stack):
        assert is_refused(rest, stack.mcp_url + path, b'{"query": "', JSON)


def test_an_endless_body_in_an_sse_session(stack):
    with rest_of(stack) as rest, rest.stream("GET", f"{stack.mcp_url}/sse") as events, in_little_memory(stack):
        lines = events.iter_lines()
        address = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")
        assert is_refused(rest, stack.mcp_url + address, b'{"method": "', JSON)


@pytest.mark.parametrize("path", ["/hide", "/blocked", "/blocked/list", "/vocabulary/words", "/tokens", "/restore"])
def test_an_endless_body_at_an_owners_route(stack, path):
    with stack.owner() as api, in_little_memory(stack):
        assert is_refused(api, path, b'{"text": "', JSON)


@pytest.mark.parametrize(
    ("path", "start", "headers"),
    [
        ("/sign-in", b"password=", FORM),
        ("/vocabulary", b"words=", FORM),
        ("/vocabulary", b'--cut\r\nContent-Disposition: form-data; name="words"\r\n\r\n', MULTIPART),
        ("/vocabulary", b'--cut\r\nContent-Disposition: form-data; name="', MULTIPART),
    ],
)
def test_an_endless_form_in_the_console(stack, path, start, headers):
    with Visitor(stack.console_url) as browser, in_little_memory(stack):
        assert is_refused(browser.sign_in(OWNER_TOKEN), path, start, headers)


@pytest.mark.parametrize("path", ["/vocabulary/upload", "/blocked/list"])
def test_a_huge_file_where_a_short_list_belongs(stack, path):
    with Visitor(stack.console_url) as browser, in_little_memory(stack):
        page = browser.sign_in(OWNER_TOKEN).submit(path, files={"file": ("list.txt", b"x" * FLOOD_MB * MB)})
        assert re.search("at most|limit|too (large|long)", page), page


def test_json_nested_without_end(stack):
    nested = b'{"query": ' + b"[" * 400_000
    with rest_of(stack) as rest, stack.owner() as api, in_little_memory(stack):
        for client, path in ((rest, f"{stack.mcp_url}/mcp"), (rest, "/search_messages"), (api, "/hide")):
            assert client.post(path, content=nested, headers=JSON).is_client_error


@pytest.mark.parametrize("command", [("import", "--chat", "5541990000001"), ("restore", "--yes")])
def test_a_zip_bomb(stack, tmp_path, command):
    bomb = tmp_path / "bomb.zip"
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("_chat.txt", "w") as member:
        member.writelines(flood(b""))
    with in_little_memory(stack):
        assert re.search("unpack|backup", stack.run(*command, bomb, check=False).stderr)


def pdf_bomb():
    packer = zlib.compressobj()
    stream = b"".join([*(packer.compress(b" " * MB) for _ in range(1000)), packer.flush()])
    return (
        b"%%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n"
        b"3 0 obj <</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<<>>>>>> endobj\n"
        b"4 0 obj <</Filter/FlateDecode/Length %d>> stream\n%b\nendstream endobj\n"
        b"trailer <</Root 1 0 R/Size 5>>\nstartxref\n0\n%%%%EOF" % (len(stream), stream)
    )


@pytest.mark.parametrize(
    ("kind", "make"), [("document", pdf_bomb), ("image", lambda: encoded(Image.new("1", (30_000, 30_000)), "PNG"))]
)
def test_a_bomb_sent_by_a_stranger(stack, kind, make):
    id = stack.wa.deliver("5541990000001", stack.wa.media(kind, make()))
    with connect(stack.database_url()) as connection, in_little_memory(stack):
        number = stack.wait_for(lambda: scalar(connection, "SELECT id FROM message WHERE wa_id = %s", [id]))
        with stack.agent() as agent:
            agent.result("get_media", message=number)
        assert scalar(connection, "SELECT status FROM media WHERE message_id = %s", [number]) == "failed"
