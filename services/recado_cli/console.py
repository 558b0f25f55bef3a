"""How commands reach the console."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote, urlencode

import typer

from recado_core.errors import Refusal
from recado_core.i18n import _, set_locale
from recado_core.storage.atomic_write import atomic_write
from recado_core.text.characters import TERMINAL_CONTROLS

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 3
ANSWER_SECONDS = 120
_BLOCK = 1 << 20
# Control characters but for line feed and tab, other line breaks, and the marks that reorder text.

OwnersYes = Annotated[bool, typer.Option("--yes", help="Do not ask. It needs RECADO_OWNER_TOKEN in the environment.")]
Query = Mapping[str, str | int | bool | None]


class Console:
    """A client of the owner's routes. Paths are relative to `/api`. Every failure is a `Refusal`.

    Each answer names the owner's language, which the command speaks from then on.
    """

    def __init__(self) -> None:
        from recado_core.config.settings import load_settings

        self.settings = load_settings("console")
        self._url = self.settings.inner_url("console")
        set_locale(self.settings.locale)

    def reached(self) -> Self:
        """Reach the console before a question, so that it is asked in the owner's language, and not in vain."""
        self.get("/preferences")
        return self

    def get(self, path: str, **query: str | int | bool | None) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, body: Any = None, **query: str | int | bool | None) -> Any:
        return self.call("POST", path, body, query)

    def call(
        self, method: str, path: str, body: Any = None, query: Query | None = None, seconds: float = ANSWER_SECONDS
    ) -> Any:
        return self._json(method, path, query, None if body is None else json.dumps(body), "application/json", seconds)

    def upload(self, path: str, source: Path | Iterable[bytes], **query: str | int | bool | None) -> Any:
        """POST a file, stdin for `-`, or blocks, as the body. It waits for the answer as long as that takes."""
        with ExitStack() as held:
            if isinstance(source, Path):
                source = iter(partial(held.enter_context(reading(source)).read, _BLOCK), b"")
            return self._json("POST", path, query, source, "application/octet-stream")

    def download(self, path: str, target: Path, method: str = "GET", **query: str | int | bool | None) -> None:
        """Save the answer: to stdout for `-`, else to a private file that appears whole or not at all."""
        with _writing(target) as file, self._request(method, path, query) as response:
            file.writelines(response.iter_bytes())

    def _json(self, *request: Any) -> Any:
        with self._request(*request) as response:
            return json.loads(response.read() or "null")

    @contextmanager
    def _request(
        self,
        method: str,
        path: str,
        query: Query | None,
        body: str | Iterable[bytes] | None = None,
        content_type: str = "application/json",
        seconds: float | None = None,
    ) -> Iterator["httpx2.Response"]:
        import httpx2

        given = {name: value for name, value in (query or {}).items() if value is not None}
        url = f"{self._url}/api{quote(path, errors='replace')}?{urlencode(given, errors='replace')}"
        headers = {
            b"Authorization": f"Bearer {self.settings.owner_token}".strip().encode(),
            b"Content-Type": content_type.encode(),
        }
        timeout = httpx2.Timeout(seconds, connect=CONNECT_SECONDS)
        try:
            # It is plain HTTP on this machine, so no certificates are loaded, and no proxy may see the token.
            with httpx2.stream(
                method, url, content=body, headers=headers, timeout=timeout, verify=False, trust_env=False
            ) as response:
                set_locale(response.headers.get("Content-Language", "").replace("-", "_"))
                if response.is_error:
                    raise self._refusal(response)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            sentence = _(
                "Recado is not running: nothing answers at {url}. Start it with `recado up` or `docker compose up -d`."
            )
            raise Refusal(sentence.format(url=self._url), HTTPStatus.SERVICE_UNAVAILABLE) from None
        except httpx2.TransportError:
            sentence = _(
                "The console stopped answering, so this may or may not have been done. Check before trying again."
            )
            raise Refusal(sentence, HTTPStatus.SERVICE_UNAVAILABLE) from None

    def _refusal(self, response: "httpx2.Response") -> Refusal:
        if response.status_code == HTTPStatus.UNAUTHORIZED and not self.settings.owner_token:
            sentence = f"There is no owner token under {self.settings.home}. Set RECADO_HOME or RECADO_OWNER_TOKEN."
        elif response.headers.get("Content-Type") == "application/json":
            sentence = for_terminal(str(json.loads(response.read()).get("detail")))
        else:
            sentence = f"The console at {self._url} failed (HTTP {response.status_code}). Its log says where."
        return Refusal(sentence, response.status_code)


def agrees(question: str) -> bool:
    """Ask a question. Anything but a yes, in English or in the owner's language, is a no."""
    word = _("yes")
    answer: str = typer.prompt(f"{question} [{word[0]}/N]", default="", show_default=False, err=True)
    return answer.strip().lower() in ("y", "yes", word[0], word)


def confirm(question: str, yes: bool) -> None:
    """Ask before something that loses data, and return only if the person agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Refusal(_("There is no terminal to ask on. Run this in one, or add --yes. Nothing was done."))
    if not agrees(question):
        raise Refusal(_("Nothing was done."))


def confirm_as_owner(question: str, yes: bool) -> None:
    """Ask before widening an agent's reach, for which being able to run a command is not enough."""
    if not (os.environ.get("RECADO_OWNER_TOKEN") if yes else sys.stdin.isatty()):
        raise Refusal(
            _(
                "Only the owner may do this: run it in a terminal and answer its question, "
                "or give --yes with RECADO_OWNER_TOKEN in the environment. Nothing was done."
            )
        )
    confirm(question, yes)


def say(line: str) -> None:
    """Print one line that may hold other people's text."""
    typer.echo(for_terminal(line, one_line=True))


def for_terminal(text: str, one_line: bool = False) -> str:
    """Other people's text, with whatever could move the cursor or reorder the screen spelled out."""
    safe = TERMINAL_CONTROLS.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)
    return safe.replace("\n", " ⏎ ").replace("\t", " ") if one_line else safe


@contextmanager
def reading(source: Path) -> Iterator[IO[bytes]]:
    """Open a file, or stdin for `-`."""
    try:
        with nullcontext(sys.stdin.buffer) if str(source) == "-" else source.open("rb") as file:
            yield file
    except OSError as error:
        raise Refusal(_("{file} cannot be read: {reason}.").format(file=source, reason=error.strerror)) from None


@contextmanager
def _writing(target: Path) -> Iterator[IO[bytes]]:
    try:
        with nullcontext(sys.stdout.buffer) if str(target) == "-" else atomic_write(target) as file:
            yield file
    except OSError as error:
        raise Refusal(_("{file} cannot be written: {reason}.").format(file=target, reason=error.strerror)) from None
