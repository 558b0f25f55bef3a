"""The page that edits the transcription vocabulary, and has old audio transcribed again."""

from pathlib import PurePath

from fastapi import APIRouter, Response

from recado_console.api import transcripts, vocabulary
from recado_console.forms import ORIGINAL, as_posted, merge_lines
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Context, Page
from recado_core.api.console import PackRequest, WordsRequest
from recado_core.i18n import N_, _
from recado_core.status.speech import speech_status
from recado_core.vocabulary.entries import MAX_BYTES, decode

router = APIRouter(prefix="/vocabulary")
PAGE = Page(router, "/vocabulary", N_("Vocabulary"), "voice", "archive", N_("Spellings for transcripts"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    overview = vocabulary.overview(connection, ctx.preferences)
    return ctx.render("vocabulary.html", vocabulary=overview, transcripts=transcripts.counts(connection))


@router.post("")
def save(ctx: Context, connection: Database) -> Response:
    """Save the lines that were added or removed on this form, and keep what was changed elsewhere meanwhile."""
    stored = as_posted(vocabulary.overview(connection, ctx.preferences).own)
    original = ctx.posted.get(f"{ORIGINAL}words", stored)
    saved = vocabulary.replace(WordsRequest(text=merge_lines(original, ctx.text("words"), stored)), connection)
    if original == stored:
        return ctx.flash(saved.sentence)
    conflict = _("The list had also been changed elsewhere. Both sets of changes were kept: check it below.")
    return ctx.flash(f"{saved.sentence} {conflict}", tone="warn")


@router.post("/install")
def install(ctx: Context, connection: Database) -> Response:
    return ctx.flash(vocabulary.install(PackRequest(name=ctx.text("name")), connection).sentence, keep_typed=True)


@router.post("/upload")
def upload(ctx: Context, connection: Database) -> Response:
    name, file = ctx.file("file")
    pack = PackRequest(name=PurePath(name).stem, text=decode(file.read(MAX_BYTES + 1)))
    return ctx.flash(vocabulary.install(pack, connection).sentence)


@router.post("/remove")
def remove(ctx: Context, connection: Database) -> Response:
    return ctx.flash(vocabulary.remove_pack(ctx.text("name"), connection).sentence, keep_typed=True)


@router.post("/retranscribe")
def retranscribe(ctx: Context, connection: Database) -> Response:
    if speech_status(connection).engine == "api":
        warning = _("These recordings will be sent to the outside transcription service, which may charge for them.")
        ctx.confirm(_("Transcribe them again?"), warning, _("Transcribe again"))
    return ctx.flash(transcripts.start(connection).sentence, keep_typed=True)


@router.post("/retranscribe/stop")
def stop_retranscribing(ctx: Context, connection: Database) -> Response:
    return ctx.flash(transcripts.stop(connection).sentence, keep_typed=True)
