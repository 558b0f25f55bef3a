import hashlib
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from ctranslate2.specs import WhisperSpec
from huggingface_hub import constants

from recado_core.config.settings import Settings
from recado_speech import ConfigurationError, hardware, loading, open_engine
from recado_speech.cache import build_once, fingerprint
from recado_speech.download import hub_file
from recado_speech.whisper import models
from recado_speech.whisper.convert import convert
from recado_speech.whisper.onnx_backend import GRAPH_VERSION
from tests.speech.clips import TRAIN, TRAIN_TEXT
from tests.speech.stand_in import serving

TINY = "openai/whisper-tiny"
# In a process of its own, since the hub's client reads its address when imported.
PROGRAM = """
import sys
from recado_core.config.settings import Settings
from recado_speech import hardware, open_engine
from recado_speech.whisper import models
done = [(0, 0)]
note = lambda *progress: done.append(progress)
if sys.argv[1] == "automatic":
    hardware.usable_memory, hardware.usable_cores = lambda: 16e9, lambda: 16
    engine = open_engine(Settings(device="cpu"))
    engine.prepare(note)
    print(engine.model, *done[-1], *engine.describe(), sep="|")
else:
    print((models.find_model(sys.argv[1], note) / "model.bin").stat().st_size, *done[-1])
"""


@pytest.fixture(scope="module")
def checkpoint(engine):
    return [hub_file(engine.model, name) for name in (*models.CHECKPOINT_FILES, "model.safetensors")][-1].parent


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture
def hub(tmp_path):
    def answer(request, _):
        hub.asked.append(request)
        repository, _, name = request.path[1:].partition("/resolve/")
        if repository not in hub.repositories:
            return 403, {}, b""
        if not (file := hub.repositories[repository] / name.partition("/")[2]).exists():
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        headers = {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(name.encode()).hexdigest()}
        return 200, headers, file.read_bytes()

    def start(name):
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": url, "HF_TOKEN": "hf_invented"}
        environment["RECADO_PROXY"] = url  # were it used, requests would arrive with whole URLs for paths
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", PROGRAM, name], env=environment, text=True, **pipes)

    with serving(answer) as url:
        hub = SimpleNamespace(asked=[], repositories={}, start=start)
        yield hub


def test_instances_share_one_download_and_conversion_and_then_need_no_network(hub, checkpoint, tiny_folder):
    hub.repositories[TINY] = checkpoint
    outputs = [process.communicate() for process in [hub.start(TINY), hub.start(TINY)]]
    size, downloaded = (tiny_folder / "model.bin").stat().st_size, (checkpoint / "model.safetensors").stat().st_size
    waited, fetched = sorted(outputs)
    assert (waited[0], fetched[0]) == (f"{size} 0 0\n", f"{size} {downloaded} {downloaded}\n")
    assert f"Downloading {TINY} [##########] 100% of 151 MB\n" in fetched[1]
    assert "\r" not in fetched[1]
    assert all("/resolve/" in request.path and not request.headers["Authorization"] for request in hub.asked)

    hub.asked.clear()
    assert hub.start(TINY).communicate()[0] == waited[0]
    assert hub.asked == []


def test_a_model_that_cannot_be_had_gives_way_and_is_tried_again_at_the_next_load(hub, tiny_folder):
    hub.repositories["Systran/faster-whisper-small"] = tiny_folder
    model, _, _, *description = hub.start("automatic").communicate()[0].strip().split("|")
    assert (model, description[0]) == ("small", "Whisper small runs on the CPU (threads: 8).")
    for name in ("large-v3-turbo", "parakeet-tdt-0.6b-v3"):
        assert any(sentence.endswith(f"{name} is tried again at the next load.") for sentence in description)

    hub.repositories[models.READY_MADE[models.LARGE]] = tiny_folder
    assert hub.start("automatic").communicate()[0].startswith("large-v3-turbo|")


def test_a_ready_made_model_is_preferred_and_then_needs_no_network(hub, tiny_folder):
    hub.repositories["Systran/faster-whisper-tiny"] = tiny_folder
    size = (tiny_folder / "model.bin").stat().st_size
    assert hub.start("tiny").communicate()[0] == f"{size} {size} {size}\n"
    hub.asked.clear()
    assert hub.start("tiny").communicate()[0] == f"{size} 0 0\n"
    assert hub.asked == []


def test_a_model_that_cannot_be_had_says_what_to_check(hub):
    assert "ConfigurationError: The speech model tiny could not be downloaded" in hub.start("tiny").communicate()[1]


@pytest.mark.parametrize("kind", ["float16", "int16"])
def test_a_folder_converted_elsewhere_works_even_without_its_tokenizer(
    checkpoint, own_cache, tmp_path, monkeypatch, kind
):
    optimize = WhisperSpec.optimize
    monkeypatch.setattr(WhisperSpec, "optimize", lambda spec, quantization: optimize(spec, kind))
    convert(checkpoint, tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    assert open_engine(Settings(model=str(tmp_path), threads=1)).transcribe(TRAIN).text == TRAIN_TEXT


def test_a_model_still_runs_where_nothing_can_be_cached(tiny_folder, tmp_path, own_cache):
    (tmp_path / "assets").write_text("in the way")
    engine = open_engine(Settings(model=str(tiny_folder), device="cpu", threads=1))
    assert engine.transcribe(TRAIN).text == TRAIN_TEXT
    assert "CTranslate2" in engine.describe()[-1]


def test_a_model_still_runs_when_onnx_runtime_refuses_its_graphs(tiny_folder, own_cache):
    build_once(f"graphs-{GRAPH_VERSION}-{fingerprint(tiny_folder / 'model.bin')}", lambda folder: None)
    assert open_engine(Settings(model=str(tiny_folder), device="cpu", threads=1)).transcribe(TRAIN).text == TRAIN_TEXT


def test_a_wrong_name_an_empty_folder_and_a_damaged_model_are_configuration_errors(tiny_folder, tmp_path, own_cache):
    damaged = shutil.copytree(tiny_folder, tmp_path / "damaged")
    os.truncate(damaged / "model.bin", 1_000_000)
    for model, cause in [
        ("smol", "neither"),
        (tmp_path / "gone", "neither"),
        (tmp_path, "no model"),
        (damaged, "loaded"),
    ]:
        with pytest.raises(ConfigurationError, match=cause):
            open_engine(Settings(model=str(model))).prepare()


def test_an_interrupted_conversion_leaves_nothing_that_looks_finished(own_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_once("model", interrupted)
    assert [path.name for path in build_once("model", lambda folder: (folder / "whole").touch()).iterdir()] == ["whole"]


@pytest.mark.parametrize(
    ("cores", "limits", "settings", "expected"),
    [
        (16, {}, {}, ["large-v3-turbo", "parakeet"]),
        (4, {}, {}, ["small", "parakeet"]),
        (4, {}, {"language": "pt-BR"}, ["small", "parakeet"]),
        (4, {}, {"language": "es"}, ["small"]),
        (4, {}, {"model": "medium"}, ["medium"]),
        (4, {"memory.max": "2000000000"}, {"model": "parakeet"}, ["small", "parakeet"]),
        (16, {"cpu.max": "200000 100000"}, {}, ["small", "parakeet"]),
        (16, {"cpu.max": "max 100000", "memory.max": "2000000000"}, {}, ["small"]),
    ],
)
def test_models_are_chosen_by_the_machine_and_settings(
    monkeypatch, tmp_path, tiny_folder, cores, limits, settings, expected
):
    for name, text in limits.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: 2**17)
    fetched = []
    monkeypatch.setattr(loading, "find_model", lambda name, _: fetched.append(name) or tiny_folder)
    monkeypatch.setattr(loading.parakeet, "prepare_parakeet", lambda _: fetched.append("parakeet"))
    monkeypatch.setattr(loading, "ParakeetModel", lambda *_: None)
    open_engine(Settings(device="cpu", **settings)).prepare()
    assert fetched == expected


def test_parakeet_is_not_downloaded_onto_a_disk_that_it_would_fill(own_cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_500_000_000))
    with pytest.raises(OSError, match="GB of disk space must be free"):
        loading.parakeet.prepare_parakeet()
