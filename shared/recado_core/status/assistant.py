"""The assistant's health, in a sentence."""

from datetime import UTC, datetime, timedelta

from recado_core.api.assistant import Problem
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection
from recado_core.i18n import N_, _

_SILENT_AFTER = timedelta(seconds=30)
_SENTENCES: dict[Problem, str] = {
    "": N_("The assistant is running."),
    "unreachable": N_(
        "The assistant sends nothing: its model's endpoint does not answer. Check RECADO_ASSISTANT_URL and that server."
    ),
    "key_refused": N_("The assistant sends nothing: its model's endpoint refuses the key. Check RECADO_ASSISTANT_KEY."),
    "failing": N_(
        "The assistant sends nothing: its model's endpoint is failing. Check the model's name, that it can call "
        "tools, and that server's log."
    ),
    "unusable": N_(
        "The assistant left its last message unanswered: the model gave no whole reply. If this recurs, choose another."
    ),
    "no_model": N_("The assistant sends nothing: no model is chosen. Choose one in the console."),
    "no_tools": N_("The assistant sends nothing: it cannot use the agent's tools. It needs RECADO_TOOLSET=recado."),
}


def assistant_sentence(connection: Connection, settings: Settings) -> str:
    """Return the assistant's health in words, or nothing while it is off."""
    if not settings.assistant_url:
        return ""
    if (problem := _reported_problem(connection)) is None:
        return _("The assistant is not running. Under compose, start it with `--profile assistant`; else read its log.")
    return _(_SENTENCES[problem])


def assistant_is_working(connection: Connection, settings: Settings) -> bool:
    return bool(settings.assistant_url) and _reported_problem(connection) in ("", "unusable")


def _reported_problem(connection: Connection) -> Problem | None:
    """Return what it last reported, or None if that was too long ago."""
    (health,) = connection.execute("SELECT * FROM assistant_health")
    is_fresh = health.seen_at and abs(datetime.now(UTC) - health.seen_at) <= _SILENT_AFTER
    return health.problem if is_fresh else None
