"""The do-not-contact list."""

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.http.dependencies import Guard
from recado_console.http.page_context import Page, PageContext, View
from recado_core.api.guard import BlockReport, BlockRequest
from recado_core.i18n import N_
from recado_core.people.do_not_contact import MAX_LIST_BYTES
from recado_core.text.folding import fold
from recado_core.text.words import digits_of

LISTED = 100
LINES_TOLD = 50

router = APIRouter(prefix="/blocked")
PAGE = Page(router, "/blocked", N_("Do not contact"), "block", "agent", N_("People no agent may write to"))


@router.get("")
def show(view: View, guard: Guard, q: str = "") -> Response:
    entries, words, digits = sending.blocked(guard), fold(q.strip()), digits_of(q)
    found = [e for e in entries if not words or words in fold(f"{e.who} {e.reason}") or (digits and digits in e.entry)]
    found.sort(key=lambda entry: entry.added_at, reverse=True)
    return view.render("blocked.html", entries=found[:LISTED], more=len(found[LISTED:]), q=q)


@router.post("")
def add(view: View, guard: Guard) -> Response:
    return _tell(view, sending.block(BlockRequest(who=view.text("who"), reason=view.text("reason")), guard))


@router.post("/list")
def add_list(view: View, guard: Guard) -> Response:
    _name, file = view.file("file")
    return _tell(view, sending.block_list(file.read(MAX_LIST_BYTES + 1), guard))


@router.post("/remove")
def remove(view: View, guard: Guard) -> Response:
    return _tell(view, sending.unblock(BlockRequest(who=view.text("entry")), guard))


def _tell(view: PageContext, report: BlockReport) -> Response:
    lines = [report.sentence, *report.unread, *report.notes[:LINES_TOLD]]
    return view.done("\n".join(lines), tone="warn" if report.unread else "good")
