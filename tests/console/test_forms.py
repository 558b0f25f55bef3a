"""Forms keep what was typed, and save only what was changed."""

import random
import re

from recado_console.forms import merge_lines
from recado_core.config.stored_preferences import choose_preferences, load_preferences
from recado_core.vocabulary import stored
from tests.support.console import Visitor, words_on
from tests.support.forms import open_page
from tests.support.stack import free_ports


def chosen(db):
    return db.value("SELECT chosen FROM preference")


def test_a_stale_settings_page_saves_only_its_own_changes(db, owner):
    choose_preferences(db.admin, {"approval": "relay"})
    stale = open_page(owner, "/settings")
    open_page(owner, "/settings").press("Save changes", approval="owner", transcribe_groups=None, base_vocabulary=None)
    stale.press("Save changes", max_sends_per_hour=12)
    assert chosen(db) == {
        "approval": "owner",
        "transcribe_groups": False,
        "base_vocabulary": False,
        "max_sends_per_hour": 12,
    }


def test_a_setting_changed_in_two_places_is_a_conflict_that_a_second_save_settles(db, owner):
    stale = open_page(owner, "/settings")
    choose_preferences(db.admin, {"approval": "owner", "max_chats_per_hour": 3})
    back = stale.press("Save changes", approval="relay", max_sends_per_hour=12)
    assert "“Who approves a message” was changed elsewhere" in words_on(back.response)
    assert "It is now: I confirm here" in words_on(back.response)
    assert chosen(db) == {"approval": "owner", "max_chats_per_hour": 3}
    back.press("Save changes")
    assert chosen(db) == {"approval": "relay", "max_chats_per_hour": 3, "max_sends_per_hour": 12}


def test_a_failed_test_alert_keeps_what_was_typed_and_resets_nothing(db, owner):
    choose_preferences(db.admin, {"timezone": "America/Manaus", "transcribe_groups": True})
    url = f"http://127.0.0.1:{free_ports(1)[0]}/topic"
    back = open_page(owner, "/settings").press("Send a test alert", alert_url=url, base_vocabulary=None)
    assert "could not be reached" in words_on(back.response)
    assert "Not saved yet" in words_on(back.response)
    assert load_preferences(db.admin).alert_url == ""
    back.press("Save changes")
    assert chosen(db) == {
        "timezone": "America/Manaus",
        "transcribe_groups": True,
        "alert_url": url,
        "base_vocabulary": False,
    }


def test_a_refusal_of_one_form_leaves_the_others_on_its_page_alone(db, owner):
    open_page(owner, "/assistant").press("Save changes", instructions="Seja breve.\nSem preços.")
    back = open_page(owner, "/assistant").press("Add", chat="Nobody", automatic="on")
    assert "No chat or contact matches" in words_on(back.response)
    assert [back.value(name) for name in ("instructions", "chat", "automatic")] == [
        "Seja breve.\nSem preços.",
        "Nobody",
        "on",
    ]


def test_a_question_can_be_reloaded_and_cancelled_without_loss_and_is_gone_once_answered(db, owner):
    question = open_page(owner, "/settings").press("Save changes", message_retention_days=30, max_sends_per_hour=12)
    assert "Delete what is older?" in owner.read(question.response.url)
    cancelled = open_page(owner, re.search(r'href="([^"]*)">Cancel', question.response.text)[1])
    assert (cancelled.value("message_retention_days"), cancelled.value("max_sends_per_hour")) == ("30", "12")
    assert chosen(db) == {}

    question = cancelled.press("Save changes")
    saved = question.press("Save and delete")
    assert chosen(db) == {"message_retention_days": 30, "max_sends_per_hour": 12}
    assert "Not saved yet" not in words_on(saved.response)
    assert owner.get(question.response.url).url.path == "/settings"


def test_a_new_token_survives_a_reload_and_only_in_the_browser_that_made_it(console, owner):
    created = open_page(owner, "/tokens").press("Create the token", name="notes").response
    secret = re.search(r"\b[0-9a-f]{48}\b", created.text)[0]
    assert created.request.method == "GET"
    assert secret in owner.read(created.url)
    with Visitor(console.url) as other:
        assert secret not in other.sign_in().read(created.url)


def test_a_stale_vocabulary_page_keeps_words_added_elsewhere_and_says_so(db, owner):
    stored.replace_own(db.admin, "Batel\nCabral\nJuvevê")
    stale = open_page(owner, "/vocabulary")
    stored.replace_own(db.admin, "ITBI\nBatel\nCabral")
    back = stale.press("Save changes", words="Batel\nJuvevê\nMercês")
    assert stored.load(db.admin).own.split() == ["ITBI", "Batel", "Mercês"]
    assert "changed elsewhere" in words_on(back.response)


def test_a_packs_buttons_keep_the_typed_words_and_a_word_of_the_same_name(db, owner):
    stored.replace_own(db.admin, "obras-br")
    page = open_page(owner, "/vocabulary").press("Use obras-br", words="obras-br\nBatel")
    assert list(stored.load(db.admin).packs) == ["obras-br"]
    page = page.press("Remove obras-br")
    assert page.value("words") == "obras-br\nBatel"
    assert (stored.load(db.admin).own, stored.load(db.admin).packs) == ("obras-br", {})


def test_merging_lists_keeps_each_sides_additions_and_removals():
    rng = random.Random(7)
    for _case in range(200):
        original, mine, theirs = (set(rng.sample("abcdefgh", rng.randrange(9))) for _list in range(3))
        merged = merge_lines(*("\n".join(sorted(lines)) for lines in (original, mine, theirs))).splitlines()
        assert sorted(merged) == sorted((mine & theirs) | ((mine | theirs) - original))


def test_a_stale_assistant_page_leaves_newer_instructions_alone(db, owner):
    stale = open_page(owner, "/assistant")
    open_page(owner, "/assistant").press("Save changes", instructions="Seja breve.")
    stale.press("Save changes", model="small")
    assert "changed elsewhere" in words_on(stale.press("Save changes", instructions="Outra coisa.").response)
    assert db.rows("SELECT instructions, model FROM assistant") == [("Seja breve.", "small")]
