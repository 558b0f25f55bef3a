"""Attachments, edits, scheduled messages and groups, as the owner meets them."""

import pytest

from recado_core.events import ChatInfo, Contact
from recado_core.storage.paths import file_path
from tests.support.forms import open_page
from tests.support.samples import ANA, BRUNO, GROUP


@pytest.fixture(autouse=True)
def people(db, guard):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=BRUNO, at=0, saved_name="Bruno Lima"))
    guard.hears(ANA)


def test_the_card_shows_the_photo_itself_and_where_it_came_from(db, console, guard, owner):
    number = guard.hears_file(BRUNO, "photo")
    (path := file_path(console.settings, db.value("SELECT sha256 FROM file"))).parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(b"the photo")
    guard.send(guard.prepare(ANA, "", attach=number))
    assert "It comes from the chat with Bruno Lima" in owner.read("/waiting")
    assert f'<img src="/media/{number}"' in owner.get("/waiting").text
    assert owner.get(f"/media/{number}?copy=original").content == b"the photo"


def test_what_is_typed_on_the_card_is_what_goes_and_an_untouched_text_goes_exactly(guard, owner):
    exact = "\n  duas\r\nlinhas <b> \u200b "
    untouched = guard.waiting(ANA, exact)
    open_page(owner, "/waiting").press("Approve and send")
    edited = guard.waiting(ANA, "as 16h")
    refused = open_page(owner, "/waiting").press("Approve and send", text="a" * 5000)
    assert refused.value("text") == "a" * 5000
    refused.press("Approve and send", text="às 16h\r\naté lá")
    assert [sent.text for sent in guard.gateway.sent] == [exact, "às 16h\naté lá"]
    assert [guard.send(preview).edited for preview in (untouched, edited)] == [False, True]


def test_an_edit_outlasts_the_previews_expiry_and_a_stale_card_sends_what_it_showed(guard, owner):
    preview = guard.waiting(ANA, "as 16h")
    page = open_page(owner, "/waiting")
    guard.clock.skip(600)
    page = page.press("Approve and send", text="às 17h").press("Renew")
    guard.owner.edit(preview.code, "de outro aparelho")
    page.press("Approve and send")
    assert [sent.text for sent in guard.gateway.sent] == ["às 17h"]


def test_scheduled_messages_are_listed_and_cancelled_and_a_lost_one_is_shown(db, guard, owner):
    guard.send(guard.prepare(ANA, "parabéns", send_in=3600))
    open_page(owner, "/waiting").press("Approve and schedule")
    assert "Approved for later" in (page := owner.read("/waiting")) and "parabéns" in page
    open_page(owner, "/waiting").press("Cancel")
    assert "parabéns" not in owner.read("/waiting") and guard.owner.scheduled() == []
    guard.confirm(guard.prepare(ANA, send_in=3600))
    db.admin.execute("DELETE FROM preview")
    assert "not known to be sent" in owner.read("/waiting")


def test_a_group_is_allowed_by_name_and_removed_again(db, guard, owner):
    db.store(ChatInfo(jid=GROUP, at=1, subject="Família"))
    guard.hears(GROUP, sender=ANA)
    open_page(owner, "/groups").press("Allow this group", chat="Ana")
    assert guard.owner.allowed_groups() == []
    open_page(owner, "/groups").press("Allow this group", chat="familia")
    guard.waiting(GROUP)
    assert "its 12 members will see it" in owner.read("/waiting")
    open_page(owner, "/groups").press("Remove")
    assert guard.owner.allowed_groups() == []
