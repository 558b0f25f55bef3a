import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from recado_core.events import Revoke
from recado_core.storage.paths import scaled_image_path
from recado_mcp import definition
from tests.support.reading import cursor_in, days_ago, said, transcribe
from tests.support.samples import ANA, attachment, message, voice_note
from tests.support.waiting import wait_for

DIGEST = hashlib.sha256(b"file").digest()


def store_file(db, kind, media_type, outcome, text=None):
    """As a worker leaves it."""
    db.store(message(text="veja", kind=kind, attachment=attachment(b"file", media_type, file_name="a.pdf")))
    query = "INSERT INTO file (sha256, size, has_sound, outcome, text, terms) VALUES (%s, 4, false, %s, %s, '')"
    db.admin.execute(query, [DIGEST, outcome, text])


def test_old_audio_is_asked_for_and_awaited(mcp_service, db):
    db.store(voice_note(at=days_ago(90)))
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(mcp_service.text, "get_media", message=1)
        wait_for(lambda: db.rows("SELECT FROM job WHERE kind = 'download' AND subject = '1'"), "the job")
        transcribe(db, "era isso")
    assert said(answer.result()) == ["Ana Souza: [voice 0:07 · transcript] era isso"]


def test_slow_work_goes_on_and_a_repeat_reports_the_outcome(mcp_service, db, monkeypatch):
    monkeypatch.setattr(definition, "LONGEST_WAIT", 0)
    db.store(voice_note())
    response = mcp_service.post("get_media", message=1)
    assert response.status_code == 202 and "the work goes on" in response.json()["text"]
    transcribe(db, "pronto")
    assert mcp_service.json("get_media", message=1)["content"] == "pronto"


def test_a_photo_comes_as_an_image_with_no_path_or_key(mcp_service, db):
    store_file(db, "photo", "image", "image")
    path = scaled_image_path(mcp_service.settings, DIGEST)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"jpeg")
    text, image = mcp_service.agent.result("get_media", message=1).content
    assert (said(text.text), base64.b64decode(image.data)) == (["Ana Souza: [photo] veja"], b"jpeg")
    answer = mcp_service.post("get_media", message=1).text
    assert not any(secret in answer for secret in (DIGEST.hex(), "/v/file.enc", str(mcp_service.settings.home)))


def test_a_long_document_is_quoted_row_by_row_to_its_end(mcp_service, db):
    rows = [f"[2026-09-15 14:01] #{number} me: cláusula" for number in range(1500)]
    store_file(db, "document", "document", "document", "\n".join(rows))
    answers = [mcp_service.json("get_media", message=1)]
    while cursor := cursor_in(answers[-1]["text"]):
        answers.append(mcp_service.json("read_messages", cursor=cursor))
    assert "".join(answer["content"] for answer in answers) == "\n".join(rows)
    assert all(len(answer["text"]) <= 20_000 and len(said(answer["text"])) == 1 for answer in answers)


@pytest.mark.parametrize(
    ("events", "status", "words"),
    [
        ([], 404, "no message #1"),
        ([message()], 404, "has no file"),
        ([message(kind="view_once")], 410, "view-once"),
        ([voice_note(id="A"), Revoke(chat=ANA, at=1, target="A")], 410, "deleted"),
        ([message(kind="photo", attachment=attachment(media_type="image", media_key=None))], 410, "without its file"),
        ([message(kind="photo")], 410, "without its file"),
    ],
)
def test_what_cannot_be_opened_says_why(mcp_service, db, events, status, words):
    db.store(*events)
    response = mcp_service.post("get_media", message=1)
    assert response.status_code == status and words in response.json()["detail"]
