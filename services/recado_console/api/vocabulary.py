"""The words that transcription should get right."""

from fastapi import APIRouter
from pydantic import BaseModel

from recado_console.api.hiding import Done
from recado_console.http.dependencies import Database, Prefs
from recado_core.i18n import _, ngettext
from recado_core.people.lookup import find_chat
from recado_core.vocabulary import stored
from recado_core.vocabulary.entries import parse
from recado_core.vocabulary.lists import base_list, built_in_packs

router = APIRouter()


class Words(BaseModel):
    text: str  # as a file would hold it


class NewPack(BaseModel):
    name: str
    text: str | None = None  # None: a built-in one


class Pack(BaseModel):
    name: str
    words: int
    is_installed: bool


class Overview(BaseModel):
    own: str
    packs: list[Pack]  # the base first, then the installed and the built-in ones
    chat: str  # whose hint this is, if anyone's
    hint: str


@router.get("/vocabulary")
def overview(connection: Database, preferences: Prefs, chat: str = "") -> Overview:
    vocabulary = stored.load(connection)
    party = find_chat(connection, chat, preferences.region) if chat else None
    installed = vocabulary.packs.keys() | ({stored.BASE} if vocabulary.base else set())
    known = {stored.BASE: base_list(preferences.locale)} | built_in_packs() | vocabulary.packs
    return Overview(
        own=vocabulary.own,
        packs=[Pack(name=name, words=len(parse(text)), is_installed=name in installed) for name, text in known.items()],
        chat=party.title if party else "",
        hint=vocabulary.hint([party.name] if party and party.name else []),
    )


@router.post("/vocabulary/words")
def add(words: Words, connection: Database) -> Done:
    count = len(stored.add(connection, words.text))
    return _done(ngettext("{count} word was added.", "{count} words were added.", count).format(count=count))


@router.put("/vocabulary/words")
def replace(words: Words, connection: Database) -> Done:
    stored.replace_own(connection, words.text)
    return _done(_("Your list was saved."))


@router.post("/vocabulary/packs")
def install(pack: NewPack, connection: Database) -> Done:
    name = stored.install(connection, pack.name, pack.text)
    return _done(_("The pack {name} is installed.").format(name=name))


@router.delete("/vocabulary")
def remove(name: str, connection: Database) -> Done:
    stored.remove(connection, name)
    return _done(_("{name} was removed.").format(name=name))


def _done(sentence: str) -> Done:
    return Done(sentence=f"{sentence} {_('Old transcripts follow in a moment.')}")
