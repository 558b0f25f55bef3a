"""The job that gives messages their embeddings, for search by meaning."""

import logging
import os
import time

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar
from recado_core.jobs import queue as jobs
from recado_core.jobs.kinds import Priority
from recado_worker.runtime.job import Job, Requeue, TransientError

log = logging.getLogger(__name__)

_NICENESS = 19  # behind everything else, transcription included
_SLICE_SECONDS = 300  # then the process ends, and gives back the pages of the model that it has touched
_LINGER_SECONDS = 20  # a conversation's next message then costs no start
_POLL_SECONDS = 0.5


def request_embedding(connection: Connection, settings: Settings) -> None:
    """Start the job if messages wait for it. Asking while it runs would only make it load the model once more."""
    is_needed = """
        SELECT (EXISTS (SELECT FROM embedding_queue) OR (SELECT max(id) FROM message) > queued_up_to)
            AND NOT EXISTS (SELECT FROM pending_job WHERE kind = 'embed')
        FROM embedding_state"""
    if settings.search_model != "off" and scalar(connection, is_needed):
        jobs.enqueue(connection, "embed", priority=Priority.IDLE)


def embed_messages(job: Job) -> None:
    """Embed every message that waits for it, in a process of its own."""
    # The other jobs that get a process of their own do not pay for these.
    from recado_semantic.encoder import Encoder
    from recado_semantic.indexing import embed_newest, queue_new_messages
    from recado_semantic.model import install_model

    if job.settings.search_model == "off":
        return
    os.nice(_NICENESS)
    try:
        encoder = Encoder(install_model(job.settings))
    except Exception as error:  # the hub's client and the file readers have many kinds
        log.warning(
            "The model for search by meaning could not be installed (%s), and will be tried again. Check the "
            "connection to huggingface.co and the free disk space, or the folder in RECADO_SEARCH_MODEL.",
            type(error).__name__,
        )
        raise TransientError(type(error).__name__) from None
    started = last_worked = time.monotonic()
    while time.monotonic() - last_worked < min(_LINGER_SECONDS, job.settings.model_idle_seconds):
        queue_new_messages(job.connection, job.writing)
        if embed_newest(job.connection, encoder, job.writing):
            last_worked = time.monotonic()
        else:
            time.sleep(_POLL_SECONDS)
        if time.monotonic() - started > _SLICE_SECONDS:
            raise Requeue
