"""The pages, over plain HTTP."""

import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from recado_cli.main import app
from recado_console.conversation import PAGE_SIZE
from recado_console.pages import all_pages
from recado_console.pages.chats import LISTED
from recado_core import archive
from recado_core.archive import files
from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import choose_preferences, load_preferences, pin_preferences
from recado_core.events import ChatInfo, Contact, Quote, Reaction
from recado_core.identifiers import phone_jid, region_and_zone
from tests.support.console import Visitor, words_on
from tests.support.forms import open_page
from tests.support.samples import ACCOUNT, ANA, BRUNO, GROUP, attachment, message, voice_note

HOSTILE = "\"'><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"
SOUND = b"OggS" + bytes(range(200))


def meet_ana(db):
    db.store(ACCOUNT, Contact(jid=ANA, at=0, saved_name="Ana Souza"), message(ANA, "pode ser amanhã?"))


def keep_file(db, settings, content, transcript=None):
    with files.draft_file(settings) as path, archive.writing(db.admin):
        path.write_bytes(content)
        draft = files.describe(path)
        if transcript:
            files.store_transcript(db.admin, draft.sha256, transcript, transcript, "pt", "local", "tiny")
        files.add_file(db.admin, settings, draft)


def link_labelled(label, response):
    found = re.search(rf'href="([^"]*)">{label}<', response.text)
    return found and response.url.join(found[1].replace("&amp;", "&"))


def settings_form(**changes):
    defaults = Preferences().model_dump()
    return {
        name: "on" if value is True else value for name, value in (defaults | changes).items() if value is not False
    }


def test_every_page_opens_on_an_empty_archive_under_a_strict_policy(owner, guard):
    for path in [page.path for page in all_pages()] + ["/more", "/pair/place", "/pair/history", "/connect?first_run=1"]:
        response = owner.get(path)
        assert response.status_code == 200, path
        assert response.text.count("<h1") == 1, path
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert response.headers["cache-control"] == "no-store"
        assert not re.search(r'src="(?!/\w|data:image/png)| style=| on\w+=', response.text), path


def test_other_peoples_text_stays_text_on_every_page(db, owner, guard):
    original = message(ANA, f"calhas {HOSTILE}")
    db.store(
        ACCOUNT.model_copy(update={"name": HOSTILE}),
        Contact(jid=ANA, at=0, saved_name=HOSTILE),
        ChatInfo(jid=GROUP, at=1, subject=HOSTILE),
        original,
        message(GROUP, HOSTILE, sender=ANA, quote=Quote(id="absent", text=HOSTILE)),
        message(ANA, kind="document", attachment=attachment(b"x", "document", file_name=HOSTILE)),
        Reaction(chat=ANA, at=original.at, target=original.id, emoji=HOSTILE),
    )
    guard.confirm(guard.prepare(ANA, HOSTILE))
    guard.waiting(ANA, f"{HOSTILE}!")
    guard.owner.block(BRUNO, HOSTILE)
    owner.submit("/hidden", chat=GROUP)
    paths = ["/", "/chats", f"/chats/{ANA}", f"/chats/{GROUP}", "/waiting", "/audit", "/blocked", "/hidden"]
    for response in [*map(owner.get, paths), owner.get("/chats/search", params={"q": f"calhas {HOSTILE}"})]:
        assert "alert" in words_on(response), response.url
        assert not re.search("<script>|<img src=x", response.text), response.url


def test_home_tells_the_state_the_volume_and_the_outages(db, owner):
    meet_ana(db)
    db.store(*(message(ANA, at=int(time.time()) - days * 86400) for days in (3, 3, 60)), voice_note())
    db.admin.execute("UPDATE bridge SET state = 'logged_out', beat_at = now()")
    db.admin.execute("INSERT INTO outage VALUES (now() - interval '5 h', now() - interval '2 h', 'network_down')")
    home = owner.read("/")
    for words in ("Hello, Marina", "Logged out", "Put it right", "Messages 5 Chats 1 Voice notes waiting 1"):
        assert words in home
    assert "The last 30 days 4 messages" in home
    assert "No internet · 3 hours" in home


def test_the_first_run_leads_from_pairing_to_the_agents_set_up(db, console, owner, guard):
    db.admin.execute("UPDATE bridge SET state = 'unpaired', beat_at = now()")
    guard.gateway.head.state = "unpaired"
    assert "Show a QR code" in owner.read("/")
    assert "Your WhatsApp number" in words_on(owner.get("/", headers={"User-Agent": "Android Mobile Safari"}))
    assert "not a whole phone number" in owner.submit("/pair", phone="123")

    db.store(ACCOUNT)
    db.admin.execute("UPDATE bridge SET state = 'connected'")
    assert '<option value="America/Sao_Paulo" selected' in owner.get("/pair/place").text
    assert 'href="/pair/place"' in owner.get("/").text
    owner.submit("/pair/place", timezone="America/Manaus", locale="en")
    assert load_preferences(db.admin).timezone == "America/Manaus"
    assert 'href="/pair/place"' not in owner.get("/").text
    assert console.settings.agent_token in owner.read("/connect")


def test_before_pairing_a_brazilian_browser_sets_the_language_and_the_country(db, console, guard):
    pin_preferences(db.admin, Preferences())
    with Visitor(console.url, headers={"Accept-Language": "pt-BR,pt;q=0.9"}) as visitor:
        assert '<html lang="pt-BR">' in visitor.get("/sign-in").text
        assert "+55 41 99000-0000" in visitor.sign_in().submit("/pair", phone="(41) 99000-0000").partition(".")[0]


def test_a_different_number_is_a_question_and_never_a_code_to_scan(db, console, owner, guard):
    guard.gateway.head.state = "other_account"
    page = owner.read("/pair")
    assert "mixed in one archive" in page
    assert "Accept the new number" in page
    assert "QR" not in page
    refused = console.run(app, "pair")
    assert (refused.exit_code, "decide in the console" in refused.stderr) == (1, True)


def test_a_waiting_message_is_shown_in_its_chat_and_sent_once_by_one_tap(db, owner, guard):
    meet_ana(db)
    code = guard.waiting(ANA, "sim,\u202e às 16h").code
    page = owner.read(f"/waiting/{code}")
    for words in ("Ana Souza", "+55 41 99000-0001", "pode ser amanhã?", "sim,⟨U+202E⟩ às 16h", "Approve and send"):
        assert words in page
    assert guard.gateway.sent == []

    assert "Nothing is waiting" in owner.submit(f"/waiting/{code}/approve")
    owner.submit(f"/waiting/{code}/approve")
    assert [sent.text for sent in guard.gateway.sent] == ["sim,\u202e às 16h"]
    assert code in owner.read("/audit")


def test_an_expired_message_is_renewed_against_the_chat_as_it_is_now_and_can_be_declined(db, owner, guard):
    meet_ana(db)
    code = guard.waiting(ANA).code
    guard.clock.skip(11 * 60)
    guard.hears(ANA, "mudei de ideia")
    assert "Approve and send" not in owner.read("/waiting")
    renewed = owner.submit(f"/waiting/{code}/renew")
    assert "mudei de ideia" in renewed
    assert "Approve and send" in renewed
    assert "Nothing is waiting" in owner.submit(f"/waiting/{code}/decline")
    assert guard.gateway.sent == []


def test_pages_say_so_when_the_guard_is_down(owner):
    response = owner.get("/waiting")
    assert response.status_code == 503
    assert "not answering" in words_on(response)
    assert "not answering" in owner.read("/pair")


def test_the_do_not_contact_list_takes_numbers_and_files_and_names_a_bad_line(db, owner, guard):
    meet_ana(db)
    assert "asked to stop" in owner.submit("/blocked", "/blocked", who="41 99000-0001", reason="asked to stop")
    report = owner.submit("/blocked/list", files={"file": ("list.txt", b"41 99000-0002; moved\nnot a number\n")})
    assert "not a number" in report
    assert "Ana Souza" not in owner.read("/blocked", q="moved")
    owner.submit("/blocked/remove", entry=ANA)
    assert [entry.entry for entry in guard.owner.blocked()] == [BRUNO]


def test_the_settings_page_offers_every_preference_and_stores_only_what_changed(db, owner):
    assert set(re.findall(r' name="(\w+)"', owner.get("/settings").text)) >= Preferences.model_fields.keys()
    owner.submit("/settings", **settings_form(approval="owner", max_sends_per_hour=12, base_vocabulary=False))
    assert db.value("SELECT chosen FROM preference") == {
        "approval": "owner",
        "max_sends_per_hour": 12,
        "base_vocabulary": False,
    }


def test_a_wrong_setting_changes_nothing_and_what_was_typed_is_kept(db, owner):
    form = settings_form(max_sends_per_hour=5000, alert_url="https://alerts.invalid/x")
    response = owner.post("/settings", data=form | {"csrf": owner.csrf, "back": "/settings"})
    assert "“Messages an hour” should be a whole number from 1 to 300" in words_on(response)
    assert 'value="https://alerts.invalid/x"' in response.text
    assert db.value("SELECT chosen FROM preference") == {}


def test_a_pinned_setting_is_shown_as_fixed_and_cannot_be_changed(db, console, owner):
    pin_preferences(db.admin, Preferences(approval="owner", locale="en"))
    assert "Fixed by RECADO_APPROVAL" in owner.read("/settings")
    owner.submit("/settings", **settings_form(approval="relay"))
    assert console.api.patch("/preferences", json={"approval": "relay"}).status_code == 409
    assert db.value("SELECT chosen FROM preference") == {}


def test_a_setting_that_deletes_messages_asks_first(db, owner):
    form = settings_form(message_retention_days=30, media_retention_days=7)
    question = owner.submit("/settings", **form)
    assert "more than 30 days old will be deleted" in question
    assert "more than 7 days ago will be deleted" in question
    assert load_preferences(db.admin).message_retention_days == 0
    owner.submit("/settings", **form, confirmed="yes")
    assert load_preferences(db.admin).message_retention_days == 30


def test_paging_through_a_chat_shows_every_message_once_in_both_directions(db, owner):
    texts = [f"line-{n}" for n in range(2 * PAGE_SIZE + 5)]
    db.store(*(message(ANA, text, at=1_800_000_000 + n // 7) for n, text in enumerate(texts)))
    response, seen = owner.get(f"/chats/{ANA}"), []
    while older := link_labelled("Older messages", response):
        seen[:0] = re.findall(r"line-\d+", response.text)
        response = owner.get(older)
    assert re.findall(r"line-\d+", response.text) + seen == texts

    seen = re.findall(r"line-\d+", response.text)
    while newer := link_labelled("Newer messages", response):
        seen += re.findall(r"line-\d+", (response := owner.get(newer)).text)
    assert seen == texts


def test_the_list_of_chats_and_the_search_both_page_to_their_end(db, owner):
    db.store(*(message(f"55419900011{n:02}@s.whatsapp.net", f"reunião line-{n}") for n in range(LISTED + 3)))
    for path, label in (("/chats", "Older chats"), ("/chats/search?q=reuniao", "Older results")):
        first = owner.get(path)
        second = owner.get(link_labelled(label, first))
        assert sorted(map(int, re.findall(r"line-(\d+)", first.text + second.text))) == list(range(LISTED + 3))
        assert not link_labelled(label, second)


def test_a_transcript_is_found_and_has_its_player_beside_it(db, console, owner):
    db.store(message(ANA, "", kind="voice", attachment=attachment(SOUND, mime="audio/ogg; codecs=opus")))
    keep_file(db, console.settings, SOUND, "amanhã eu passo para ver as calhas")
    for response in (owner.get(f"/chats/{ANA}"), owner.get("/chats/search?q=calhas")):
        assert "ver as calhas" in words_on(response)
        sound = owner.get(re.search(r'<audio [^>]*src="([^"]+)"', response.text)[1], headers={"Range": "bytes=4-9"})
        assert (sound.status_code, sound.headers["content-type"], sound.content) == (206, "audio/ogg", SOUND[4:10])


def test_a_file_that_claims_to_be_a_page_is_only_ever_a_download(db, console, owner):
    page = b"<script>alert(1)</script>"
    db.store(
        message(
            ANA, kind="document", attachment=attachment(page, "document", mime="text/html", file_name='a"\r\n.html')
        )
    )
    keep_file(db, console.settings, page)
    response = owner.get(f"/media/{db.value('SELECT id FROM message')}")
    assert response.content == page
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["content-disposition"].startswith("attachment")
    assert "sandbox" in response.headers["content-security-policy"]


def test_an_old_voice_note_is_transcribed_when_the_owner_asks(db, owner):
    choose_preferences(db.admin, {"transcribe_days": 7})
    db.store(voice_note(at=int(time.time()) - 90 * 86400))
    assert "Transcribe it" in owner.read(f"/chats/{ANA}")
    owner.submit(f"/media/{db.value('SELECT id FROM message')}")
    assert db.rows("SELECT kind, priority FROM job") == [("download", 0)]


def test_the_vocabulary_is_edited_and_takes_a_pack_from_a_file(owner):
    assert "Bigorrilho: bigo rilho" in owner.submit("/vocabulary", "/vocabulary", words="Bigorrilho: bigo rilho")
    assert "town In use 2 words" in owner.submit(
        "/vocabulary/upload", "/vocabulary", {"file": ("town.txt", b"Batel\nCabral")}
    )
    owner.submit("/vocabulary/remove", name="town")
    assert "town" not in owner.read("/vocabulary")


def test_a_token_is_shown_once_and_revoked_after_a_question(db, owner):
    meet_ana(db)
    created = owner.submit("/tokens", name="helper", chats="Ana Souza\r\n\r\n", read_only="on")
    secret = re.search(r"\b[0-9a-f]{48}\b", created)[0]
    assert "helper Only reads these chats Ana Souza" in owner.read("/tokens")
    assert secret not in owner.get("/tokens").text
    assert "Revoke helper?" in owner.submit("/tokens/revoke", name="helper")
    assert "is revoked" in owner.submit("/tokens/revoke", name="helper", confirmed="yes")


def test_the_badge_counts_what_the_waiting_page_lists(db, owner, guard):
    meet_ana(db)
    db.store(message(BRUNO))
    overtaken = guard.waiting(ANA).code
    guard.hears(ANA, "mudei de ideia")
    owner.submit(f"/waiting/{overtaken}/approve")
    guard.waiting(BRUNO)

    def counts():
        page = owner.get("/waiting").text
        return int(re.search(r'id="waiting-count" data-live>(\d*)', page)[1] or 0), page.count('id="card-')

    assert counts() == (2, 2)
    owner.submit("/hidden", chat=BRUNO)
    assert counts() == (1, 1)
    owner.submit("/tokens/replace", confirmed="yes")
    assert counts() == (0, 0)


def test_a_refused_approval_leads_to_that_message_alone(db, owner, guard):
    meet_ana(db)
    db.store(message(BRUNO))
    code = guard.waiting(ANA, "para a Ana").code
    guard.waiting(BRUNO, "para o Bruno")
    guard.owner.block(ANA)
    page = owner.submit(f"/waiting/{code}/approve", "/waiting")
    assert ("do-not-contact" in page, "para a Ana" in page, "para o Bruno" in page) == (True, True, False)


def test_do_not_contact_takes_a_name_and_a_new_reason_for_someone_listed(db, owner, guard):
    meet_ana(db)
    owner.submit("/blocked", who="ana souza", reason="mudou")
    assert "replaces this one: mudou" in owner.submit("/blocked", who="41 99000-0001", reason="pediu para parar")
    assert "already" in owner.submit("/blocked", who="Ana")
    assert [(entry.entry, entry.reason) for entry in guard.owner.blocked()] == [(ANA, "pediu para parar")]


def test_a_remove_that_would_lift_other_peoples_blocks_asks_first(db, owner, guard):
    meet_ana(db)
    guard.owner.block("99000-0001")
    guard.owner.block(ANA)
    question = open_page(owner, "/blocked").press("Remove Ana")
    assert "would be removed too: Any number ending in 990000001" in words_on(question.response)
    assert len(guard.owner.blocked()) == 2
    question.press("Remove them all")
    assert guard.owner.blocked() == []


@pytest.mark.parametrize(
    ("number", "hours"),
    [("5581990000000", -3), ("559190000000", -3), ("5594990000000", -3), ("5592990000000", -4), ("351912345678", 0)],
)
def test_a_number_suggests_its_own_time_zone(number, hours):
    _region, zone = region_and_zone(phone_jid(number))
    assert datetime(2026, 1, 15, tzinfo=ZoneInfo(zone)).utcoffset() == timedelta(hours=hours)


def test_a_zone_in_the_environment_skips_no_step_of_the_first_run(db, owner, guard):
    pin_preferences(db.admin, Preferences(timezone="America/Belem", locale="en"))
    db.store(ACCOUNT)
    db.admin.execute("UPDATE bridge SET state = 'connected', beat_at = now()")
    assert all('href="/pair/place"' in owner.get(path).text for path in ("/", "/pair"))
    assert open_page(owner, "/pair/place").press("Continue").response.url.path == "/pair/history"
    assert 'href="/pair/place"' not in owner.get("/").text


def test_a_national_number_in_an_english_browser_is_not_taken_for_another_countrys(console, guard):
    with Visitor(console.url, headers={"Accept-Language": "en-US,en;q=0.9"}) as visitor:
        for national in ("51 98765-4321", "(41) 99000-0000", "9120000000"):
            assert "with its country code" in visitor.sign_in().submit("/pair", phone=national)
        assert "for +55 51 98765-4321" in visitor.submit("/pair", phone="55 51 98765-4321")


def test_a_pairing_code_that_has_run_out_says_so(owner, guard):
    guard.gateway.head.state = "unpaired"
    assert "expired" not in owner.read("/pair", by="code")
    assert "The code expired" in owner.read("/pair", by="code", shown=1)


def test_history_has_arrived_only_when_nothing_of_it_is_outstanding(db, owner):
    meet_ana(db)
    whole = "state = 'connected', beat_at = now(), history_percent = 100"
    for column, pending, done in (("history_waiting", 1, 0), ("catching_up", True, False), ("history_missing", 1, 0)):
        db.admin.execute(f"UPDATE bridge SET {whole}, {column} = {pending}")
        assert not re.search("It has arrived|100%", owner.read("/pair/history")), column
        db.admin.execute(f"UPDATE bridge SET {column} = {done}")
    assert "It has arrived 100%" in owner.read("/pair/history")
