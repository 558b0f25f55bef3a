"""The context of a page's request: its session, its form, and helpers that build the response."""

import hmac
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from tempfile import gettempdir
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from recado_console.forms import EditConflict, Field, FormState, as_posted, changed_fields
from recado_console.http.dependencies import Config, Database, Prefs
from recado_console.http.results import ResultPage, ResultStore
from recado_console.http.sessions import BrowserSessions
from recado_console.rendering import render
from recado_core.archive.sending_records import waiting_since
from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import choose_preferences, load_preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.lookup import AmbiguousChat
from recado_core.people.names import ChatRef
from recado_core.storage.disk_space import check_room
from recado_core.text.characters import storable

Tone = Literal["good", "warn", "bad"]
MAX_CHOICES = 200  # of chats that match a name
SECRET_FIELD = "secret"  # what is typed into it is never kept, not even to fill the form in again
_CHAT_FIELDS = {"chat", "chats", "who"}
_NOT_KEPT = ("result_key", SECRET_FIELD)
_LOCAL_URL = re.compile(r"/(?![/\\])[!-~]*")


@dataclass(frozen=True)
class Page:
    """A topic's routes, and its place in the menu. Mark the words with `N_`."""

    router: APIRouter
    path: str
    label: str
    icon: str  # a name in static/icons.svg
    group: Literal["main", "agent", "archive", "setup"]
    about: str = ""


class EarlyResponse(Exception):
    """Ends a request early with this response."""

    def __init__(self, response: Response) -> None:
        self.response = response


def local_url(url: str) -> str:
    """Return a path on this site as it is, and the home page's for anything else."""
    return url if _LOCAL_URL.fullmatch(url) else "/"


def redirect(to: str) -> Response:
    return RedirectResponse(local_url(to), HTTPStatus.SEE_OTHER)


def requested_url(request: Request) -> str:
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else str(path)


@dataclass(frozen=True)
class PageContext:
    request: Request
    sessions: BrowserSessions
    session: str
    preferences: Preferences
    form: FormData

    @property
    def posted(self) -> dict[str, str]:
        """The form's text fields, trimmed."""
        fields = {name: as_posted(value) for name, value in self.form.items() if isinstance(value, str)}
        kept = {name: value for name, value in fields.items() if "\0" not in name and name not in _NOT_KEPT}
        return {"form_id": self.request.scope["path"]} | kept

    @property
    def results(self) -> ResultStore:
        results: ResultStore = self.request.app.state.results
        return results

    def text(self, name: str) -> str:
        """Return a field of the form, trimmed."""
        value = self.form.get(name)
        return as_posted(value) if isinstance(value, str) else ""

    def changes(self, fields: Iterable[Field]) -> dict[str, Any]:
        """Return only the fields that the owner changed. One changed elsewhere too raises `EditConflict`."""
        return changed_fields(self.posted, fields)

    def file(self, name: str) -> tuple[str, BinaryIO]:
        value = self.form.get(name)
        if not isinstance(value, UploadFile) or not value.filename:
            raise Refusal(_("Choose a file first."))
        return storable(value.filename), value.file

    def render(self, template: str, status: int = 200, /, **context: Any) -> Response:
        # A poll or a result must not swallow what is meant for the form's own page.
        keeps_flash = "x-recado-live" in self.request.headers or "result_key" in context
        flash = {} if keeps_flash else self.sessions.pop_flash(self.session)
        shell = {
            "menu": self.request.app.state.menu,
            "path": self.request.scope["path"],
            "here": requested_url(self.request),
            "csrf": self.sessions.csrf_token(self.session),
            "notice": flash if flash.get("sentence") else {},
            "typed": FormState(flash.get("typed", {})),
            "zone": self.preferences.zone,
            "is_demo": self.sessions.settings.backend == "demo",
            "waiting_count": len(waiting_since(self.sessions.connection)),
        }
        return render(template, status, **shell | context)

    def flash(self, sentence: str, to: str = "", tone: Tone = "good", *, keep_typed: bool = False) -> Response:
        """Redirect, by default to the form's page, and show this sentence there once."""
        self._set_flash(sentence, tone, self.posted if keep_typed else {})
        return redirect(to or self.text("back"))

    def show_result(self, template: str, /, **context: Any) -> Response:
        """Answer a form with a page of its own, by a redirect, so that reloading it posts nothing again."""
        context = {"path": self.request.scope["path"], "back": local_url(self.text("back"))} | context
        key = self.results.add(ResultPage(self.session, template, context))
        return redirect(f"/result/{key}?{urlencode({'back': context['back']})}")

    def confirm(self, title: str, sentence: str, button: str, **more: str) -> None:
        """Ask for confirmation on a page of its own. It returns once the same form has come back confirmed."""
        if self.text("confirmed"):
            return
        self._set_flash("", "warn", self.posted)  # for Cancel, and for the browser's Back
        question = {"title": title, "sentence": sentence, "button": button, "action": requested_url(self.request)}
        raise EarlyResponse(self.show_result("confirm.html", fields=self.posted | more, **question))

    def refuse(self, refusal: Refusal) -> Response:
        if self.request.method != "POST":
            return self.render("refused.html", refusal.status, sentence=str(refusal))
        if isinstance(refusal, AmbiguousChat) and (choices := self._choices_of_chat(refusal)):
            self._set_flash("", "warn", self.posted)
            action = requested_url(self.request)
            return self.show_result("choose_chat.html", name=refusal.typed, choices=choices, action=action)
        originals = refusal.originals if isinstance(refusal, EditConflict) else {}
        self._set_flash(str(refusal), "bad", self.posted | originals)
        return redirect(self.text("back"))

    def _choices_of_chat(self, ambiguous: AmbiguousChat) -> list[tuple[ChatRef, Any, dict[str, str]]]:
        """Return each candidate with its row of `chat`, and this form with its address in place of the name."""
        for name in self.posted.keys() & _CHAT_FIELDS:
            lines = [" ".join(line.split()) for line in self.posted[name].splitlines()]
            if ambiguous.typed not in lines or len(ambiguous.candidates) > MAX_CHOICES:
                continue
            query, at = "SELECT message_count, last_at FROM chat WHERE id = %s", lines.index(ambiguous.typed)
            return [
                (
                    chat,
                    self.sessions.connection.execute(query, [chat.id]).fetchone(),
                    self.posted | {name: "\n".join([*lines[:at], chat.jid, *lines[at + 1 :]])},
                )
                for chat in ambiguous.candidates
            ]
        return []

    def _set_flash(self, sentence: str, tone: Tone, typed: dict[str, str]) -> None:
        self.sessions.set_flash(self.session, {"sentence": sentence, "tone": tone, "typed": typed})


def _session_store(connection: Database, settings: Config) -> BrowserSessions:
    return BrowserSessions(connection, settings)


Sessions = Annotated[BrowserSessions, Depends(_session_store)]


def require_session(request: Request, sessions: Sessions) -> str:
    session = request.cookies.get(sessions.cookie_name, "")
    if sessions.is_valid("session", session):
        return session
    wanted = requested_url(request) if request.method == "GET" else "/"
    raise EarlyResponse(redirect("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}"))


_SessionId = Annotated[str, Depends(require_session)]


async def require_csrf_token(request: Request, sessions: Sessions, session: _SessionId) -> AsyncIterator[FormData]:
    """Read the form and check its CSRF token. A declared field would be read before the session is checked."""
    if request.headers.get("content-type", "").startswith("multipart/"):  # an upload waits in a temporary file
        check_room(Path(gettempdir()), int(request.headers.get("content-length", 0)), sessions.settings.min_free_mb)
    async with request.form(max_files=1) as form:
        offered = str(form.get("csrf", "")).encode(errors="replace")
        if request.method == "POST" and not hmac.compare_digest(offered, sessions.csrf_token(session).encode()):
            sentence = _("This form is out of date, so nothing was done. Load the page again and repeat it.")
            raise Refusal(sentence, HTTPStatus.FORBIDDEN)
        yield form


def _page_context(
    request: Request,
    sessions: Sessions,
    session: _SessionId,
    preferences: Prefs,
    form: Annotated[FormData, Depends(require_csrf_token, scope="function")],
) -> Iterator[PageContext]:
    ctx = PageContext(request, sessions, session, preferences, form)
    if key := ctx.text("result_key"):  # a question is answered: Back must not ask it again
        ctx.results.discard(key)
        sessions.pop_flash(session)
    is_guess = request.method == "POST" and not preferences.region
    if is_guess and preferences.locale != load_preferences(sessions.connection).locale:
        # So far only the browser has said so. The services that write a form's reports must know too.
        choose_preferences(sessions.connection, {"locale": preferences.locale})
    try:
        yield ctx
    except Refusal as refusal:
        raise EarlyResponse(ctx.refuse(refusal)) from None


Context = Annotated[PageContext, Depends(_page_context, scope="function")]
