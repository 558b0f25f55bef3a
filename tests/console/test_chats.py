"""Searching and reading chats, and their files."""

import re
from datetime import UTC, datetime

import pytest

from recado_console.highlighting import Highlighter
from recado_core.storage.paths import file_path, scaled_image_path
from tests.support.console import words_on
from tests.support.forms import open_page
from tests.support.samples import ACCOUNT, ANA, attachment, message

PICTURE = b"the picture as it was sent"


def with_file(db, settings, kind, media_type, outcome=None, **details):
    """Stores a message whose file is on the server, and returns its number."""
    db.store(message(ANA, kind=kind, attachment=attachment(PICTURE, media_type, **details)))
    number, sha256 = db.rows("SELECT message_id, sha256 FROM attachment")[0]
    db.admin.execute(
        """INSERT INTO file (sha256, size, on_disk, has_sound, outcome) VALUES (%s, 1, true, false, %s)""",
        [sha256, outcome],
    )
    file_path(settings, sha256).parent.mkdir(parents=True, exist_ok=True)
    file_path(settings, sha256).write_bytes(PICTURE)
    if outcome == "image":
        scaled_image_path(settings, sha256).write_bytes(b"scaled")
    return number


def picture_and_download(owner):
    page = owner.get(f"/chats/{ANA}").text
    return [
        owner.get(re.search(pattern, page)[1]) for pattern in ('<img src="(/media[^"]*)', 'href="([^"]*)" download')
    ]


def test_an_image_sent_as_a_document_is_shown_and_downloads_whole(db, console, owner):
    with_file(db, console.settings, "document", "document", "image", mime="image/png", file_name="planta v1.2")
    picture, download = picture_and_download(owner)
    assert (picture.content, download.content) == (b"scaled", PICTURE)
    assert download.headers["content-disposition"].endswith("planta%20v1.2.png")


def test_a_photo_with_no_scaled_copy_is_shown_and_downloads_with_an_extension(db, console, owner):
    number = with_file(db, console.settings, "photo", "image", mime="")
    picture, download = picture_and_download(owner)
    assert (picture.content, picture.headers["content-type"]) == (PICTURE, "image/jpeg")
    assert download.headers["content-disposition"] == f'attachment; filename="image-{number}.jpg"'
    db.admin.execute("UPDATE attachment SET mime = 'image/svg+xml'")
    assert owner.get(f"/media/{number}").headers["content-type"] == "image/jpeg"


def test_fetching_shows_progress_and_an_expired_file_says_why(db, owner):
    db.store(message(ANA, kind="video", attachment=attachment(PICTURE, "video")))
    fetching = open_page(owner, f"/chats/{ANA}").press("Fetch it").response
    assert "Fetching it from WhatsApp" in words_on(fetching)
    assert "data-live=fast" in fetching.text
    db.admin.execute("UPDATE attachment SET state = 'expired', given_up_at = now()")
    expired = open_page(owner, f"/chats/{ANA}")
    assert "has expired on WhatsApp" in words_on(expired.response)
    assert "less than a day ago" in words_on(expired.press("Try again").response)


def test_a_hit_is_one_link_with_its_word_marked_here_and_in_the_chat(db, owner):
    db.store(message(ANA, "bom dia " * 200 + "as <b>Reuniões</b> mudaram"))
    link, hit = re.search(
        r'<a class="hit" href="([^"]*)">(.*?)</a>', owner.get("/chats/search?q=reuniao").text, re.S
    ).groups()
    assert "&lt;b&gt;<mark>Reuniões</mark>&lt;/b&gt; mudaram" in hit
    assert "<mark>Reuniões</mark>" in owner.get(link.replace("&amp;", "&")).text


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("302", "no apto302, não 3021", ["302"]),
        ("1500", "R$ 1.500,00", ["1.500"]),
        ("cão OR gato", "or Cães", ["Cães"]),
    ],
)
def test_words_are_marked_as_the_search_reads_them(query, text, marked):
    pairs = Highlighter.of([query]).split(text)
    assert [word for _plain, word in pairs if word] == marked
    assert "".join(map("".join, pairs)) == text


def test_a_date_leads_to_that_days_first_message_in_the_owners_zone(db, owner):
    hours = [datetime(2025, 3, day, hour, tzinfo=UTC) for day, hour in ((10, 2), (10, 4), (20, 12))]
    db.store(ACCOUNT, *(message(ANA, at=int(at.timestamp())) for at in hours))
    numbers = [row[0] for row in db.rows("SELECT id FROM message ORDER BY at")]
    for day, number in zip(
        ("0001-01-01", "2025-03-10", "2025-03-11", "9999-12-31"), [*numbers, numbers[-1]], strict=True
    ):
        assert owner.get(f"/chats/{ANA}?day={day}").url.params["at"] == str(number)
    assert "not a date" in words_on(owner.get(f"/chats/{ANA}?day=ontem"))


def test_a_person_is_blocked_from_their_chats_menu(db, owner, guard):
    db.store(ACCOUNT, message(ANA))
    page = open_page(owner, f"/chats/{ANA}").press("Do not contact").response
    assert [entry.entry for entry in guard.owner.blocked()] == [ANA]
    assert "On the do-not-contact list" in words_on(page)


def test_a_cancelled_event_does_not_look_live_in_the_list_of_chats(db, owner):
    db.store(message(ANA, "Vistoria", kind="event", detail={"start": 1_800_000_000, "cancelled": 1}))
    assert re.search("cancelled.*Vistoria", owner.read("/chats"))
