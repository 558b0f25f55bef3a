"""How far the background indexing for search has got."""

from dataclasses import dataclass

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar
from recado_core.i18n import _
from recado_core.status.backlog import Backlog, load_backlogs, time_left
from recado_core.text.formatting import format_number

_EMBEDDING = """
    SELECT (SELECT coalesce(sum(message_count), 0) FROM chat) AS messages,
        EXISTS (SELECT FROM pending_job WHERE kind = 'embed' AND attempts > 1) AS is_failing
"""


@dataclass(frozen=True)
class IndexingStatus:
    waiting: int  # messages that cannot yet be found in every way
    sentence: str


def indexing_status(connection: Connection, settings: Settings) -> IndexingStatus:
    """Report on the whole archive, for its owner: the files that are still to be read, then the embeddings."""
    files: int = scalar(connection, "SELECT waiting FROM media_backlog")  # first, since reading one queues its message
    backlogs = load_backlogs(connection, settings)
    embeddings = _embedding_status(connection, backlogs.get("messages"))
    if not (files or embeddings.waiting):
        return embeddings
    sentences = (
        _("Files still to be fetched or read: {count}.").format(count=format_number(files)) if files else "",
        embeddings.sentence if embeddings.waiting else "",
        time_left(backlogs.values()),
    )
    return IndexingStatus(files + embeddings.waiting, " ".join(filter(None, sentences)))


def _embedding_status(connection: Connection, backlog: Backlog | None) -> IndexingStatus:
    if backlog is None:
        return IndexingStatus(0, _("Search by meaning goes by words alone, since RECADO_SEARCH_MODEL is off."))
    if not backlog.waiting:
        return IndexingStatus(0, _("Every message is indexed."))
    (row,) = connection.execute(_EMBEDDING)
    percent = max(100 * (row.messages - backlog.waiting) // max(row.messages, 1), 0)
    sentence = _("Indexing for search by meaning, newest first: {percent}% done, {count} to go.").format(
        percent=percent, count=format_number(backlog.waiting)
    )
    if row.is_failing:
        sentence += " " + _("It is held up, and will be tried again. The worker's log says why.")
    return IndexingStatus(backlog.waiting, sentence)
