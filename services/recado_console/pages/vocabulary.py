"""The page that edits the transcription vocabulary."""

from pathlib import PurePath

from fastapi import APIRouter, Response

from recado_console.api import vocabulary
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Context, Page
from recado_core.api.console import PackRequest, WordsRequest
from recado_core.i18n import N_
from recado_core.vocabulary.entries import MAX_BYTES, decode

router = APIRouter(prefix="/vocabulary")
PAGE = Page(router, "/vocabulary", N_("Vocabulary"), "voice", "archive", N_("Spellings for transcripts"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("vocabulary.html", vocabulary=vocabulary.overview(connection, ctx.preferences))


@router.post("")
def save(ctx: Context, connection: Database) -> Response:
    return ctx.flash(vocabulary.replace(WordsRequest(text=ctx.text("words")), connection).sentence)


@router.post("/install")
def install(ctx: Context, connection: Database) -> Response:
    return ctx.flash(vocabulary.install(PackRequest(name=ctx.text("name")), connection).sentence)


@router.post("/upload")
def upload(ctx: Context, connection: Database) -> Response:
    name, file = ctx.file("file")
    pack = PackRequest(name=PurePath(name).stem, text=decode(file.read(MAX_BYTES + 1)))
    return ctx.flash(vocabulary.install(pack, connection).sentence)


@router.post("/remove")
def remove(ctx: Context, connection: Database) -> Response:
    return ctx.flash(vocabulary.remove(ctx.text("name"), connection).sentence)
