"""The handlers of the queues that run each job in a process of its own."""

from recado_worker.embedding import embed_messages
from recado_worker.importers.handler import import_upload
from recado_worker.retention.forgetting import forget
from recado_worker.runtime.job import Handler

HANDLERS = {"import": Handler(import_upload), "forget": Handler(forget), "embed": Handler(embed_messages)}
