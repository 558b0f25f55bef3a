"""Translation. A service chooses the language once per request, and code below it calls `_` and `ngettext`."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from io import BytesIO

_locale = ContextVar("locale", default="en")


@contextmanager
def use_locale(locale: str) -> Iterator[None]:
    token = _locale.set(locale or "en")
    try:
        yield
    finally:
        _locale.reset(token)


def set_locale(locale: str) -> None:
    """Use this language from here on: for a command, which has one owner and then ends."""
    _locale.set(locale or "en")


def current_locale() -> str:
    return _locale.get()


def _(message: str) -> str:
    # gettext files the catalogue's header under the empty message.
    return message and _catalogue(_locale.get()).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _catalogue(_locale.get()).ngettext(singular, plural, count)


def N_(message: str) -> str:
    """Mark a message in a table, to be passed to `_` when it is shown."""
    return message


@cache
def _catalogue(locale: str) -> gettext.NullTranslations:
    if locale == "en":
        return gettext.NullTranslations()
    # Compiled here, once, so that no built file can fall behind its source.
    from babel.messages import mofile, pofile

    compiled = BytesIO()
    with (files("recado_core") / "locales" / f"{locale}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
