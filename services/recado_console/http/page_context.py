"""What a page works with: the signed-in owner, the form that they sent, and the ways to answer."""

import hmac
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from tempfile import gettempdir
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from recado_console.http.dependencies import Config, Database, Prefs
from recado_console.http.sessions import SignIns
from recado_console.rendering import render
from recado_core.archive.sending_records import waiting_since
from recado_core.config.preferences import Preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.storage.disk_space import check_room

Tone = Literal["good", "warn", "bad"]
_OUR_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


@dataclass(frozen=True)
class Page:
    """A topic's routes, and its place in the menu. Mark the words with `N_`."""

    router: APIRouter
    path: str
    label: str
    icon: str  # a name in static/icons.svg
    group: Literal["main", "agent", "archive", "setup"]
    about: str = ""


class Answer(Exception):
    """Ends a request early with this response."""

    def __init__(self, response: Response) -> None:
        self.response = response


def redirect(to: str) -> Response:
    """Never to another site, whatever a link asked for."""
    return RedirectResponse(to if _OUR_OWN_ADDRESS.fullmatch(to) else "/", HTTPStatus.SEE_OTHER)


def address_asked(request: Request) -> str:
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else str(path)


@dataclass(frozen=True)
class PageContext:
    request: Request
    sign_ins: SignIns
    session: str
    preferences: Preferences
    form: FormData

    def text(self, name: str) -> str:
        """A field of the form."""
        value = self.form.get(name)
        return value.replace("\0", "").replace("\r\n", "\n").strip() if isinstance(value, str) else ""

    def file(self, name: str) -> tuple[str, BinaryIO]:
        value = self.form.get(name)
        if not isinstance(value, UploadFile) or not value.filename:
            raise Refusal(_("Choose a file first."))
        return value.filename.replace("\0", ""), value.file

    def render(self, template: str, status: int = 200, /, **context: Any) -> Response:
        is_poll = "x-recado-live" in self.request.headers  # it must not swallow a notice meant for a person
        notice = {} if is_poll else self.sign_ins.take_notice(self.session)
        shell = {
            "menu": self.request.app.state.menu,
            "path": self.request.scope["path"],
            "here": address_asked(self.request),
            "csrf": self.sign_ins.csrf_token(self.session),
            "notice": notice,
            "typed": notice.get("typed", {}),
            "zone": self.preferences.zone,
            "is_demo": self.sign_ins.settings.backend == "demo",
            "waiting_count": len(waiting_since(self.sign_ins.connection)),
        }
        return render(template, status, **shell | context)

    def done(self, sentence: str, to: str = "", tone: Tone = "good", **more: Any) -> Response:
        """Tell a form's outcome on the next page, by default the one that it was on."""
        self.sign_ins.leave_notice(self.session, {"sentence": sentence, "tone": tone, **more})
        return redirect(to or self.text("back"))

    def ask_again(self, title: str, sentence: str, button: str, **more: str) -> None:
        """Before what cannot be undone. It returns once the same form has come back confirmed."""
        if not self.text("confirmed"):
            fields = [(name, value) for name, value in self.form.multi_items() if isinstance(value, str)]
            back = redirect(self.text("back")).headers["location"]
            context = {
                "title": title,
                "sentence": sentence,
                "button": button,
                "fields": [*fields, *more.items()],
                "back": back,
            }
            raise Answer(self.render("confirm.html", **context))

    def refuse(self, refusal: Refusal) -> Response:
        if self.request.method != "POST":
            return self.render("refused.html", refusal.status, sentence=str(refusal))
        return self.done(
            str(refusal), tone="bad", typed={name: self.text(name) for name in self.form if "\0" not in name}
        )


def _sign_ins(connection: Database, settings: Config) -> SignIns:
    return SignIns(connection, settings)


SignInStore = Annotated[SignIns, Depends(_sign_ins)]


def require_session(request: Request, sign_ins: SignInStore) -> str:
    session = request.cookies.get(sign_ins.cookie_name, "")
    if sign_ins.is_valid("session", session):
        return session
    wanted = address_asked(request) if request.method == "GET" else "/"
    raise Answer(redirect("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}"))


_Session = Annotated[str, Depends(require_session)]


async def require_own_form(request: Request, sign_ins: SignInStore, session: _Session) -> AsyncIterator[FormData]:
    """Pages declare no form fields, or FastAPI would read a stranger's upload before the session is checked."""
    if request.headers.get("content-type", "").startswith("multipart/"):  # an upload waits in a temporary file
        check_room(Path(gettempdir()), int(request.headers.get("content-length", 0)), sign_ins.settings.min_free_mb)
    async with request.form(max_files=1) as form:
        offered = str(form.get("csrf", "")).encode(errors="replace")
        if request.method == "POST" and not hmac.compare_digest(offered, sign_ins.csrf_token(session).encode()):
            sentence = _("This form is out of date, so nothing was done. Load the page again and repeat it.")
            raise Refusal(sentence, HTTPStatus.FORBIDDEN)
        yield form


def _visit(
    request: Request,
    sign_ins: SignInStore,
    session: _Session,
    preferences: Prefs,
    form: Annotated[FormData, Depends(require_own_form, scope="function")],
) -> Iterator[PageContext]:
    visit = PageContext(request, sign_ins, session, preferences, form)
    try:
        yield visit
    except Refusal as refusal:
        raise Answer(visit.refuse(refusal)) from None


View = Annotated[PageContext, Depends(_visit, scope="function")]
