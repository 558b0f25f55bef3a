"""The translations against the source. When one of these fails, run `make catalogue` and fill in what it lists."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from babel.messages import Catalog

from deploy.catalogue import CATALOGUES, extract, read, unfinished, update
from recado_core.i18n import _, ngettext, use_locale
from recado_core.text.formatting import format_number, format_time

# Placeholders, tags, line breaks, commands and arguments, options, settings, and the names of tools.
KEPT = re.compile(r"\{[^{}]*\}|[{}]|</?\w+>|\n|`recado [^`]*`|`\w+`|`|--[a-z]+|\b[A-Za-z]+(?:_[A-Za-z]+)+\b")


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def faults(catalogue, source):
    wanted, held = ({message.id for message in each if message.id} for each in (source, catalogue))
    empty = unfinished(catalogue)
    altered = [
        message.id
        for message in catalogue
        if message.id
        and message.id not in empty
        and [sorted(KEPT.findall(text)) for text in forms(message.id)]
        != [sorted(KEPT.findall(text)) for text in forms(message.string)]
    ]
    found = {
        "missing": list(wanted - held),
        "obsolete": [*held - wanted, *catalogue.obsolete],
        "unfinished": empty,
        "altered": altered,
    }
    return {kind: messages for kind, messages in found.items() if messages}


def catalogue_of(translations, **options):
    catalogue = Catalog(locale="pt_BR")
    for message, translation in translations.items():
        catalogue.add(message, translation, **options)
    return catalogue


def test_every_message_is_translated_and_keeps_its_placeholders():
    source = extract()
    assert {path.stem: faults(read(path), source) for path in CATALOGUES} == {"pt_BR": {}}


@pytest.mark.parametrize(
    ("message", "translation", "fault"),
    [
        ("Hello", "", "unfinished"),
        (("{count} day", "{count} days"), ("{count} dia", ""), "unfinished"),
        (("{count} day", "{count} days"), ("{count} dia", "dias"), "altered"),
        ("Hello, {name}", "Olá, {nome}", "altered"),
        ("Hello", "Olá }", "altered"),
        ("Hello", "<b>Olá</b>", "altered"),
        ("Label\nHint", "Rótulo. Dica", "altered"),
        ("Run `recado pair`.", "Execute `recado parear`.", "altered"),
        ("Set RECADO_HOST.", "Defina RECADO_SERVIDOR.", "altered"),
        ("Call get_media.", "Chame obter_midia.", "altered"),
        ("Add --yes.", "Acrescente --sim.", "altered"),
    ],
)
def test_a_bad_translation_is_caught(message, translation, fault):
    catalogue = catalogue_of({message: translation})
    assert faults(catalogue, catalogue) == {fault: [message]}


def test_a_missing_obsolete_or_fuzzy_translation_is_caught():
    catalogue, source = catalogue_of({"Old": "Velho"}, flags=["fuzzy"]), catalogue_of({"New": ""})
    assert faults(catalogue, source) == {"missing": ["New"], "obsolete": ["Old"], "unfinished": ["Old"]}


def test_an_update_finds_every_kind_of_mark_keeps_translations_and_ignores_moved_lines(tmp_path):
    code = """_("Plain"), N_("In a table"), ngettext("One", "Many", n), _(variable), f"[{_('In an f-string')}]" """
    (tmp_path / "code.py").write_text(code)
    (tmp_path / "page.html").write_text("""{{ _("On a page") }}""")
    path = tmp_path / "pt_BR.po"
    path.write_text('msgid "Plain"\nmsgstr "Simples"\n\nmsgid "Dropped"\nmsgstr "Removido"\n')
    update(path, extract([tmp_path]))
    assert faults(read(path), extract([tmp_path])) == {
        "unfinished": ["In a table", ("One", "Many"), "In an f-string", "On a page"]
    }

    before = path.read_text()
    (tmp_path / "code.py").write_text(f"\n\n{code}")
    update(path, extract([tmp_path]))
    assert path.read_text() == before


def test_an_empty_or_unknown_message_comes_back_as_it_is():
    with use_locale("pt_BR"):
        assert [_(""), _("Not in any catalogue"), _("me")] == ["", "Not in any catalogue", "eu"]


def test_in_portuguese_only_one_is_singular():
    with use_locale("pt_BR"):
        counted = [ngettext("{count} message", "{count} messages", count).format(count=count) for count in range(3)]
    assert counted == ["0 mensagens", "1 mensagem", "2 mensagens"]


@pytest.mark.parametrize(
    ("locale", "number", "time"), [("en", "12,345.6", "2026-09-05 14:01"), ("pt_BR", "12.345,6", "05/09/2026 às 14:01")]
)
def test_numbers_and_times_are_spelled_as_the_owner_writes_them(locale, number, time):
    with use_locale(locale):
        assert format_number(12345.6) == number
        assert format_time(datetime(2026, 9, 5, 17, 1, tzinfo=UTC), ZoneInfo("America/Sao_Paulo")) == time
