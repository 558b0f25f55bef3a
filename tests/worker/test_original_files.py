"""`GET /api/files/NUMBER`, with real downloads."""

import pytest

from recado_core.events import Revoke
from recado_mcp import files
from tests.support.mcp_service import running_mcp_service
from tests.support.media import GARDEN, hosted
from tests.support.reading import days_ago
from tests.support.samples import ANA, BRUNO, message


@pytest.fixture
def mcp_service(db, pipeline, monkeypatch):
    monkeypatch.setattr(files, "WAIT_SECONDS", 0)
    with running_mcp_service(db, home=pipeline.settings.home) as mcp_service:
        yield mcp_service


def test_a_file_is_fetched_and_comes_whole_as_a_download_that_cannot_run(mcp_service, db, wa, pipeline):
    page = b"<script>alert(1)</script>"
    claims = {"mime": "text/html\r\nSet-Cookie: a=b", "file_name": '../"planta"\r\n.html'}
    db.store(
        hosted(wa, page, "document", claims=claims),
        hosted(wa, GARDEN, at=days_ago(90), claims={"mime": "audio/ogg; codecs=opus"}),
    )
    assert [mcp_service.rest.get(f"files/{number}").status_code for number in (1, 2)] == [202, 202]
    pipeline.work()
    document, note = (mcp_service.rest.get(f"files/{number}") for number in (1, 2))
    assert (document.content, note.content, note.headers["content-type"]) == (page, GARDEN, "audio/ogg")
    assert note.headers["content-disposition"] == 'attachment; filename="audio-2.ogg"'
    assert "set-cookie" not in document.headers and "sandbox" in document.headers["content-security-policy"]
    assert (
        document.headers["content-disposition"].startswith("attachment")
        and "/" not in document.headers["content-disposition"]
    )


def test_only_what_the_token_may_read_and_still_exists_is_served(mcp_service, db, wa, pipeline):
    db.store(
        hosted(wa, GARDEN, chat=BRUNO),
        hosted(wa, b"a", "document", id="A"),
        hosted(wa, b"b", "document", status=410),
        message(),
    )
    for number in (1, 2, 3):
        mcp_service.rest.get(f"files/{number}")
    pipeline.work()
    db.store(Revoke(chat=ANA, at=1, target="A"))
    scoped = {"Authorization": f"Bearer {mcp_service.new_token(reads=[ANA])}"}
    answers = [mcp_service.rest.get(f"files/{number}", headers=scoped) for number in (1, 2, 3, 4, 99, "x", 10**30)]
    assert [answer.status_code for answer in answers] == [404, 410, 410, 404, 404, 404, 404]
    assert mcp_service.rest.get("files/1").content == GARDEN
    db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [BRUNO])
    assert mcp_service.rest.get("files/1").status_code == 404
