"""The words that transcription should get right."""

from pathlib import PurePath

from fastapi import APIRouter, Response

from recado_console.api import vocabulary
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Page, View
from recado_core.i18n import N_
from recado_core.vocabulary.entries import MAX_BYTES, decode

router = APIRouter(prefix="/vocabulary")
PAGE = Page(router, "/vocabulary", N_("Vocabulary"), "voice", "archive", N_("Spellings for transcripts"))


@router.get("")
def show(view: View, connection: Database) -> Response:
    return view.render("vocabulary.html", vocabulary=vocabulary.overview(connection, view.preferences))


@router.post("")
def save(view: View, connection: Database) -> Response:
    return view.done(vocabulary.replace(vocabulary.Words(text=view.text("words")), connection).sentence)


@router.post("/install")
def install(view: View, connection: Database) -> Response:
    return view.done(vocabulary.install(vocabulary.NewPack(name=view.text("name")), connection).sentence)


@router.post("/upload")
def upload(view: View, connection: Database) -> Response:
    name, file = view.file("file")
    pack = vocabulary.NewPack(name=PurePath(name).stem, text=decode(file.read(MAX_BYTES + 1)))
    return view.done(vocabulary.install(pack, connection).sentence)


@router.post("/remove")
def remove(view: View, connection: Database) -> Response:
    return view.done(vocabulary.remove(view.text("name"), connection).sentence)
