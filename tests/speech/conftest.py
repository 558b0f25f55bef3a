import pytest

from recado_core.config.settings import Settings
from recado_speech import open_engine
from recado_speech.whisper.models import find_model


@pytest.fixture(scope="session")
def engine():
    engine = open_engine(Settings(model="openai/whisper-tiny", device="cpu", threads=1))
    engine.prepare()
    return engine


@pytest.fixture(scope="session")
def tiny_folder(engine):
    return find_model(engine.model)
