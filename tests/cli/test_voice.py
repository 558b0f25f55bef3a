import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from recado_cli.commands.voice import commands
from recado_core.config.settings import Settings
from recado_core.events import Contact
from recado_core.vocabulary.lists import Vocabulary, save_copy
from tests.speech.clips import joined
from tests.support.console import running_console
from tests.support.media import AUDIO, GARDEN, recording, silence
from tests.support.samples import ANA, message
from tests.support.stack import MODEL

GARDEN_FILE, TRAIN_FILE = str(AUDIO / "en-garden.ogg"), str(AUDIO / "en-train.ogg")


@pytest.fixture
def recado(tmp_path):
    def run(*arguments, input=None, **settings):
        values = {"home": tmp_path, "model": MODEL} | settings
        environment = {f"RECADO_{name.upper()}": str(value) for name, value in values.items()}
        return CliRunner().invoke(commands, list(map(str, arguments)), input=input, env=environment)

    return run


def test_transcribe_prints_only_results_and_goes_on_after_a_bad_file(recado, tmp_path):
    (quiet := tmp_path / "quiet.flac").write_bytes(recording(silence(2)))
    result = recado("transcribe", "--json", GARDEN_FILE, __file__, "missing.ogg", quiet, TRAIN_FILE)
    garden, nothing, train = map(json.loads, result.stdout.splitlines())
    assert [line["file"] for line in (garden, nothing, train)] == [GARDEN_FILE, str(quiet), TRAIN_FILE]
    assert "garden" in garden["text"] and nothing["text"] == "" and "train" in train["text"]
    assert [line["uncertain"] for line in (garden, nothing, train)] == [False] * 3
    assert result.exit_code == 1 and "not audio" in result.stderr and "missing.ogg" in result.stderr


def test_transcribe_marks_a_text_that_is_uncertain(recado):
    backwards = recording(joined(AUDIO / "en-garden.ogg")[::-1].copy())
    assert recado("transcribe", "-", input=backwards).stdout.startswith("[uncertain] ")


def test_transcribe_uses_the_owners_vocabulary_with_no_stack_unless_told_not_to(recado, tmp_path):
    (tmp_path / "media").mkdir()
    save_copy(Settings(home=tmp_path), Vocabulary("Zebedee: flowers"), tmp_path / "draft")
    assert "yellow Zebedee" in recado("transcribe", "-", input=GARDEN).stdout
    assert "yellow flowers" in recado("transcribe", "--no-vocabulary", GARDEN_FILE).stdout


def test_transcribe_loads_nothing_of_the_stack():
    code = "import sys, recado_cli.main, recado_cli.transcribe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ).split()
    assert not {"psycopg", "celery", "redis", "fastapi", "phonenumbers"} & set(loaded)


def test_doctor_times_a_file_with_no_stack_and_names_the_fix_for_a_fault(recado):
    sound, faulty = recado("doctor", GARDEN_FILE), recado("doctor", model="no such model")
    assert sound.exit_code == 0 and all(words in sound.stdout for words in ("not running", "x real time", "garden"))
    assert "Whisper openai/whisper-tiny runs on the " in sound.stdout and "RECADO_MODEL chooses" in sound.stdout
    assert faulty.exit_code == 1 and "RECADO_MODEL" in faulty.stdout


def test_the_vocabulary_is_added_to_installed_shown_and_removed(db, tmp_path):
    db.store(message(), Contact(jid=ANA, at=0, saved_name="Ana Souza"))
    (pack := tmp_path / "Bairros.txt").write_text("Juvevê\n")
    with running_console(db) as console:
        for arguments in (["add", "Batel: bateu", "Ahú"], ["install", pack], ["remove", "ahú"], ["remove", "base"]):
            assert console.run(commands, "vocabulary", *arguments).exit_code == 0
        shown = console.run(commands, "vocabulary", "show", "Ana").stdout
        assert "imoveis-br" in str(console.run(commands, "vocabulary", "install", "nothing").exception)
        assert "Batel: bateu" in console.run(commands, "vocabulary").stdout
    assert shown.endswith("Juvevê, Batel, Ana Souza\n") and "bairros (1): installed" in shown
