"""Attachments and reactions."""

import pytest

from recado_core.api.outgoing import ContactCard, OutgoingLocation
from recado_core.errors import Refusal
from recado_core.events import Revoke
from tests.support.samples import ANA, BRUNO, CARLA, GROUP, attachment

HIDE_BRUNO = f"UPDATE chat SET hidden = true WHERE jid = '{BRUNO}'"


def test_the_preview_says_what_the_file_is_and_which_chat_it_came_from(guard):
    number = guard.hears_file(BRUNO, name="planta\u202efdp.exe")
    preview = guard.prepare("Ana", "segue", attach=number)
    question = guard.question(preview)
    assert 'Attached: document · "planta⟨U+202E⟩fdp.exe" · 1.2 MB' in question
    assert f"the chat with Bruno Lima · +55 41 99000-0002 (#{number}," in question
    assert guard.send(preview, reply="yes").state == "sent"
    (sent,) = guard.gateway.sent
    assert (sent.text, sent.attachment.upload) == ("segue", f"uploaded {sent.attachment.sha256}")
    assert bytes.fromhex(sent.attachment.sha256) == guard.db.value("SELECT sha256 FROM file")
    assert f"document from #{number}" in guard.owner.audit()[0].summary


@pytest.mark.parametrize("waiver", ["relay", "automatic"])
def test_a_person_must_approve_an_attachment_in_every_mode(guard, waiver):
    token, number = guard.token("helper"), guard.hears_file(BRUNO)
    if waiver == "relay":
        guard.choose(approval="relay")
    else:
        guard.db.admin.execute("INSERT INTO automatic_reply SELECT id, %s FROM token WHERE name = 'helper'", [ANA])
    preview, plain = guard.prepare("Ana", "", token, attach=number), guard.prepare("Ana", token=token)
    guard.clock.skip(5)
    assert guard.confirm(preview).state == "waiting" and guard.gateway.uploaded == []
    assert guard.send(plain).state == guard.owner.approve(preview.code).state == "sent"


def test_hidden_out_of_scope_and_missing_messages_get_one_answer(guard, refused):
    number, answers = guard.hears_file(BRUNO), set()
    for statement, token in (
        (None, guard.token("helper", reads=[ANA])),
        (HIDE_BRUNO, None),
        ("DELETE FROM message", None),
    ):
        guard.db.admin.execute(statement or "SELECT")
        with refused("bad_attachment") as caught:
            guard.prepare("Ana", "", attach=number, **{"token": token} if token else {})
        answers.add(str(caught.value))
    assert len(answers) == 1


def test_what_cannot_be_attached_is_refused_with_the_reason(guard, refused):
    lost = guard.hears_file(BRUNO)
    guard.db.admin.execute("UPDATE file SET on_disk = false")
    for number, reason in [
        (lost, "not on the server"),
        (guard.hears_file(BRUNO, expires_in=86_400), "disappearing"),
        (guard.hears(BRUNO, "", kind="view_once"), "view-once"),
        (guard.hears(BRUNO), "not a photo"),
        (guard.hears_file(BRUNO, "sticker"), "not a photo"),
        (guard.hears_file(BRUNO, size=10**9), "over 100 MB"),
        (guard.hears(BRUNO, "Casa", kind="location"), "coordinates"),
        (guard.hears(BRUNO, "Zé", kind="contact"), "a name and a number"),
        (2**70, "does not exist"),
    ]:
        with refused("bad_attachment", reason):
            guard.prepare("Ana", "", attach=number)
    with refused("bad_text", "no text"):
        guard.prepare("Ana", "ouça", attach=guard.hears_file(BRUNO, "voice"))
    with refused("file_not_ready"):
        guard.prepare("Ana", "", attach=guard.hears(BRUNO, "", kind="voice", attachment=attachment()))


@pytest.mark.parametrize("when", ["before approval", "during the upload"])
@pytest.mark.parametrize("change", ["hidden", "deleted", "disappearing", "another file"])
def test_the_source_is_checked_again_at_send(guard, refused, change, when):
    number, other = guard.hears_file(BRUNO, id="FILE"), guard.hears_file(CARLA)
    statements = {
        "hidden": HIDE_BRUNO,
        "disappearing": "UPDATE message SET expires_at = now() + interval '1 day'",
        "another file": f"UPDATE attachment SET sha256 = (SELECT sha256 FROM attachment WHERE message_id = {other})",
    }

    def apply():
        if change == "deleted":
            guard.db.store(Revoke(chat=BRUNO, at=int(guard.clock.now().timestamp()), target="FILE"))
        else:
            guard.db.admin.execute(statements[change])

    preview = guard.send(guard.prepare("Ana", "", attach=number))
    guard.gateway.on_upload = apply
    if when == "before approval":
        apply()
        assert "will be refused" in guard.owner.preview(preview.code).warnings[-1]
    with refused("bad_attachment"):
        guard.owner.approve(preview.code)


def test_a_failed_upload_is_no_attempt_and_can_be_approved_again(guard, refused):
    def fail():
        raise Refusal("The file could not be uploaded.", 503)

    preview, guard.gateway.on_upload = guard.send(guard.prepare("Ana", "", attach=guard.hears_file(BRUNO))), fail
    with refused("upload_failed", "Nothing was sent. The file"):
        guard.owner.approve(preview.code)
    guard.gateway.on_upload = lambda: None
    assert guard.owner.approve(preview.code).state == "sent"


def test_the_same_file_again_is_a_repeat_and_another_is_not(guard, refused):
    first, second = guard.hears_file(BRUNO), guard.hears_file(BRUNO)
    assert [guard.confirm(guard.prepare("Ana", "segue", attach=n)).state for n in (first, second)] == ["sent"] * 2
    with refused("duplicate"):
        guard.confirm(guard.prepare("Ana", "", attach=first))
    assert "same attachment already went to 1 other chat" in guard.prepare("Bruno", "", attach=first).warnings[-1]


def test_a_location_and_a_card_go_as_the_archive_shows_them(guard):
    place = guard.hears(BRUNO, "Casa\nRua A, 1", kind="location", detail={"latitude": "-25.4", "longitude": "-49.2"})
    card = guard.hears(BRUNO, "Zé: pintor: +55 41 99000-0009, ze@example.com, Tintas, Ltda", kind="contact")
    for number in (place, card):
        guard.confirm(guard.prepare("Ana", "", attach=number))
    location, contacts = (sent.attachment for sent in guard.gateway.sent)
    assert location == OutgoingLocation(latitude=-25.4, longitude=-49.2, name="Casa", address="Rua A, 1")
    assert contacts.cards == [
        ContactCard(
            name="Zé: pintor", phones=["+55 41 99000-0009"], emails=["ze@example.com"], organization="Tintas, Ltda"
        )
    ]


def test_only_the_owners_own_recording_goes_as_a_voice_note(guard):
    for from_me in (True, False):
        guard.confirm(guard.prepare("Ana", "", attach=guard.hears_file(BRUNO, "voice", from_me=from_me)))
    assert [sent.attachment.is_voice_note for sent in guard.gateway.sent] == [True, False]


def test_a_reaction_names_its_message_and_shows_no_typing(guard, refused):
    first, second = guard.hears(ANA, "fechado?", id="ASKED"), guard.hears(ANA)
    preview = guard.prepare("Ana", "👍", react_to=first)
    assert "Reaction to: " in guard.question(preview) and "fechado?" in preview.quoted
    guard.send(preview, reply="yes")
    (sent,) = guard.gateway.sent
    assert (sent.is_reaction, sent.text, sent.quote.id, guard.gateway.typing) == (True, "👍", "ASKED", [])
    assert guard.confirm(guard.prepare("Ana", "👍", react_to=second)).state == "sent"
    with refused("duplicate"):
        guard.confirm(guard.prepare("Ana", "👍", react_to=first))


def test_a_reaction_is_one_emoji_on_one_message_of_that_chat(guard, refused):
    number = guard.hears(ANA)
    for emoji in ("👍🏽", "❤️", "❤", "🇧🇷", "👨‍👩‍👧‍👦", "1️⃣", "🏳️‍🌈", "🧑🏽‍💻"):
        assert guard.prepare("Ana", emoji, react_to=number).text == emoji
    for text in ("", "ok", "1", "👍👍", "👍 ", "👍\u200d", "🇧", "👍\U000e0041", ":)"):
        with refused("bad_text", "one emoji"):
            guard.prepare("Ana", text, react_to=number)
    for elsewhere in (guard.hears(BRUNO), guard.hears(GROUP, sender=ANA), -1, 2**70):
        with refused("bad_quote"):
            guard.prepare("Ana", "👍", react_to=elsewhere)
    with refused("bad_combination"):
        guard.prepare("Ana", "👍", react_to=number, reply_to=number)
    with refused("bad_text"):
        guard.owner.approve(guard.prepare("Ana", "👍", react_to=number).code, "obrigado")
