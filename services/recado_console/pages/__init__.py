"""The pages, in the menu's order.

To add one, write a module with a `router` and a `PAGE`, and name it below. Its routes get the session, the CSRF check
and the owner's language without asking. A page that is one form needs no template: see `recado_console.forms`.
"""

from importlib import import_module

from recado_console.http.page_context import Page

_MODULES = (
    "home",
    "waiting",
    "chats",
    "connect",
    "hosted_apps",
    "audit",
    "blocked",
    "hidden",
    "groups",
    "tokens",
    "webhooks",
    "assistant",
    "vocabulary",
    "importing",
    "archive",
    "settings",
    "pairing",
    "devices",
)


def all_pages() -> list[Page]:
    return [import_module(f"{__name__}.{module}").PAGE for module in _MODULES]
