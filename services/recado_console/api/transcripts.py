"""Routes for transcribing old audio again with today's model."""

from fastapi import APIRouter

from recado_console.http.dependencies import Database
from recado_core.api.console import ActionResult
from recado_core.archive import retranscription
from recado_core.archive.lock import writing
from recado_core.i18n import _, ngettext
from recado_core.jobs import queue

router = APIRouter(prefix="/retranscription")


@router.get("")
def counts(connection: Database) -> retranscription.RetranscriptionCounts:
    return retranscription.counts(connection)


@router.post("")
def start(connection: Database) -> ActionResult:
    with writing(connection):
        count = retranscription.request(connection)
        queue.enqueue(connection, "request_missing")
    sentence = ngettext(
        "{count} recording will be transcribed again, whenever nothing else is waiting.",
        "{count} recordings will be transcribed again, whenever nothing else is waiting.",
        count,
    )
    return ActionResult(sentence=sentence.format(count=count))


@router.delete("")
def stop(connection: Database) -> ActionResult:
    with writing(connection):
        retranscription.cancel(connection)
    return ActionResult(sentence=_("The remaining transcripts stay as they are."))
