"""The handlers of the queues that run each job in a process of its own."""

from collections.abc import Callable
from typing import Any

from recado_core.i18n import current_locale, use_locale
from recado_worker.embedding import embed_messages
from recado_worker.importers.handler import import_upload
from recado_worker.importers.undo import undo_import
from recado_worker.retention.forgetting import forget
from recado_worker.runtime.job import Handler, Job


def _for_owner(run: Callable[[Job], dict[str, Any]]) -> Handler:
    """A handler that reports in the language that the job was asked in, which before pairing is the browser's."""

    def run_in_locale(job: Job) -> dict[str, Any]:
        with use_locale(job.arguments.get("locale") or current_locale()):
            return run(job)

    return Handler(run_in_locale)


HANDLERS = {
    "import": _for_owner(import_upload),
    "undo_import": _for_owner(undo_import),
    "forget": _for_owner(forget),
    "embed": Handler(embed_messages),
}
