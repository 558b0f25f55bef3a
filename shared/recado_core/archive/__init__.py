"""Writing the archive: idempotent, indifferent to order, and always under one lock."""

from recado_core.archive.batches import store, store_dead_letter
from recado_core.archive.forgetting import forget
from recado_core.archive.index import reindex
from recado_core.archive.lock import writing

__all__ = ["forget", "reindex", "store", "store_dead_letter", "writing"]
