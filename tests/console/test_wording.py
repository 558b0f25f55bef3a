"""The Portuguese pages hold nothing that was written for a terminal or an agent, and no English."""

import re
from html import unescape
from typing import get_args

import pytest
from psycopg.types.json import Jsonb

from recado_console.pages import all_pages
from recado_console.wording import split_technical
from recado_core.api.assistant import Problem
from recado_core.api.heartbeat import State
from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import load_preferences, pin_preferences
from recado_core.events import ChatInfo, Contact
from tests.support.console import Visitor, words_on
from tests.support.forms import OpenPage, open_page
from tests.support.samples import ACCOUNT, ANA, BRUNO, GROUP, attachment, message, voice_note

OUT_OF_PLACE = re.compile(
    r"`|(?<!\w)--[a-z]|RECADO_[A-Z]|\b[a-z]+_[a-z_]+\b|@(g\.us|lid|s\.whatsapp\.net)|\bJID\b|127\.0\.0\.1|\{\w*\}"
    r"|(?i:\b(the|and|is|are|was|not|your|you|of|with|this|that|it|to|from|should|again)\b)"
    r"|(?i:\b(ao|pelo|que o|só o|aprovação do) dono\b)"
)
# Set-up to paste, the names of time zones and countries, and what is there for whoever runs the server.
NOT_PROSE = re.compile(r'<(pre|select)\b.*?</\1>|<details class="technical.*?</details>|"fixed">.*?</span>', re.S)
PATHS = [page.path for page in all_pages()] + ["/more", "/pair/place", "/pair/history", "/connect?first_run=1"]


def assert_plain(response):
    html = NOT_PROSE.sub("", response.text)
    labels = re.findall(r'(?:aria-label|alt|data-busy)="([^"]*)"', html)
    words = " ".join(unescape(" ".join([re.sub(r"<[^>]*>", " ", html), *labels])).split())
    faults = [words[max(found.start() - 60, 0) : found.end() + 40] for found in OUT_OF_PLACE.finditer(words)]
    assert faults == [], response.url


@pytest.fixture
def dona(db, owner, guard):
    """The owner's browser, in Portuguese, over a small archive."""
    pin_preferences(db.admin, Preferences(locale="pt_BR"))
    db.store(
        ACCOUNT,
        Contact(jid=ANA, at=0, saved_name="Ana Souza"),
        Contact(jid=BRUNO, at=0, saved_name="Ana Lima"),
        ChatInfo(jid=GROUP, at=1, subject="Obra"),
        message(ANA, "pode ser amanhã?"),
        message(BRUNO, "bom dia", kind="document", attachment=attachment(b"x", "document")),
        message(GROUP, "chegou a areia", sender=ANA),
        voice_note(),
    )
    return owner


def test_every_page_is_plain_portuguese(dona, guard):
    sent, declined, waiting = (guard.waiting(ANA, text).code for text in ("sim", "talvez", "amanhã"))
    for code, decision in ((declined, "decline"), (declined, "approve"), (sent, "approve"), ("XXXX", "renew")):
        assert_plain(dona.post(f"/waiting/{code}/{decision}", data={"csrf": dona.csrf}))
    guard.clock.skip(11 * 60)
    assert_plain(dona.get("/waiting"))
    assert_plain(dona.post(f"/waiting/{waiting}/renew", data={"csrf": dona.csrf}))
    searches = [f"/chats/search?q={q}" for q in ("areia", "xyzxyz", "...", "a*")]
    for path in [
        *PATHS,
        *searches,
        *(f"/chats/{jid}" for jid in (ANA, BRUNO, GROUP, "zz")),
        "/audit?before=x",
        "/nada",
    ]:
        assert_plain(dona.get(path))


@pytest.mark.parametrize("typed", ["", "zzz", "Ana", "Obra"])
def test_every_form_answers_in_plain_portuguese(dona, typed):
    for path in [page.path for page in all_pages()]:
        page = open_page(dona, path)
        for button in page.buttons:
            action, fields = button.get("formaction") or button["form"]["action"], button["form"]["fields"]
            if action and not re.search("sign-out|backup|export", action) and button.get("type") != "button":
                filled = {name: typed for name in fields if f"original:{name}" in fields}
                assert_plain(dona.post(action, data=fields | filled))


def test_every_state_of_the_services_is_told_in_plain_portuguese(db, console, dona, guard):
    console.settings.assistant_url = "http://127.0.0.1:9/v1"
    engines = ["off", "paused", "starting", "downloading", "ready"]
    for index, state in enumerate(get_args(State)):
        detail = "RECADO_PROXY must be an http, https or socks5 address." if state == "misconfigured" else ""
        problems = get_args(Problem)
        db.admin.execute("UPDATE bridge SET state = %s, detail = %s, beat_at = now()", [state, detail])
        db.admin.execute("UPDATE speech_engine SET state = %s, beat_at = now()", [engines[index % len(engines)]])
        report = Jsonb({"problem": problems[index % len(problems)]})
        db.admin.execute("UPDATE assistant SET seen_at = now(), report = %s", [report])
        guard.gateway.head.state = state
        for path in ("/", "/pair", "/pair/history", "/assistant"):
            assert_plain(dona.get(path))


def test_a_setting_at_fault_is_still_named_for_whoever_runs_the_server():
    status = "Not connected since 10:30. Correct it. (Evolution API refuses RECADO_EVOLUTION_KEY.) Run `recado doctor`."
    assert split_technical(status) == (
        "Not connected since 10:30. Correct it.",
        "(Evolution API refuses RECADO_EVOLUTION_KEY.) Run recado doctor.",
    )


def test_a_name_that_fits_two_chats_is_a_choice_which_finishes_the_form(dona, guard):
    choice = open_page(dona, "/blocked").press("Adicionar", who="Ana", reason="pediu")
    assert guard.owner.blocked() == []
    assert "+55 41 99000-0002" in words_on(choice.response)
    OpenPage(dona, dona.get(choice.response.url)).press("Escolher Ana Lima")
    assert [(entry.entry, entry.reason) for entry in guard.owner.blocked()] == [(BRUNO, "pediu")]


def test_before_pairing_other_services_report_in_the_browsers_language(db, console, guard):
    pin_preferences(db.admin, Preferences())
    with Visitor(console.url, headers={"Accept-Language": "pt-BR"}) as visitor:
        assert "está na lista" in visitor.sign_in().submit("/blocked", who="+55 41 99000-0001")
    assert load_preferences(db.admin).locale == "pt_BR"
