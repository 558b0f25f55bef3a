"""Routes for the transcription vocabulary: the owner's words and the packs."""

from fastapi import APIRouter

from recado_console.http.dependencies import Database, Prefs
from recado_core.api.console import ActionResult, PackInfo, PackRequest, VocabularyOverview, WordsRequest
from recado_core.i18n import _, ngettext
from recado_core.people.lookup import find_chat
from recado_core.vocabulary import stored
from recado_core.vocabulary.entries import parse
from recado_core.vocabulary.lists import base_list, built_in_packs

router = APIRouter()


@router.get("/vocabulary")
def overview(connection: Database, preferences: Prefs, chat: str = "") -> VocabularyOverview:
    vocabulary = stored.load(connection)
    party = find_chat(connection, chat, preferences.region) if chat else None
    installed = vocabulary.packs.keys() | ({stored.BASE} if vocabulary.base else set())
    known = {stored.BASE: base_list(preferences.locale)} | built_in_packs() | vocabulary.packs
    return VocabularyOverview(
        own=vocabulary.own,
        packs=[
            PackInfo(name=name, words=len(parse(text)), is_installed=name in installed) for name, text in known.items()
        ],
        chat=party.title if party else "",
        hint=vocabulary.hint([party.name] if party and party.name else []),
    )


@router.post("/vocabulary/words")
def add(words: WordsRequest, connection: Database) -> ActionResult:
    count = len(stored.add(connection, words.text))
    return _changed(ngettext("{count} word was added.", "{count} words were added.", count).format(count=count))


@router.put("/vocabulary/words")
def replace(words: WordsRequest, connection: Database) -> ActionResult:
    stored.replace_own(connection, words.text)
    return _changed(_("Your list was saved."))


@router.post("/vocabulary/packs")
def install(pack: PackRequest, connection: Database) -> ActionResult:
    name = stored.install(connection, pack.name, pack.text)
    return _changed(_("The pack {name} is installed.").format(name=name))


@router.delete("/vocabulary")
def remove(name: str, connection: Database) -> ActionResult:
    stored.remove(connection, name)
    return _changed(_("{name} was removed.").format(name=name))


@router.delete("/vocabulary/packs")
def remove_pack(name: str, connection: Database) -> ActionResult:
    stored.remove_pack(connection, name)
    return _changed(_("{name} was removed.").format(name=name))


def _changed(sentence: str) -> ActionResult:
    return ActionResult(sentence=f"{sentence} {_('Old transcripts follow in a moment.')}")
