"""Embedding a test archive with the real model, as the worker would."""

from functools import cache, partial

from recado_core import archive
from recado_core.config.settings import Settings
from recado_core.db.connection import connect
from recado_semantic.encoder import Encoder
from recado_semantic.indexing import embed_newest, queue_new_messages
from recado_semantic.model import install_model


@cache
def real_encoder():
    return Encoder(install_model(Settings()))


def embed_all(db, encoder=None):
    with connect(db.url("worker")) as connection:
        writing = partial(archive.writing, connection)
        queue_new_messages(connection, writing)
        while embed_newest(connection, encoder or real_encoder(), writing):
            pass
