"""Fetch the recordings that the voice benchmark runs on, and encode them as WhatsApp does.

Audio and transcripts come from their publishers' repositories, into a cache. Most are licensed for measuring only, so
none is committed. No setting of the engine was chosen on what is measured here: the vocabulary's margins were tried on
`radio`, which is why names have a set of their own.
"""

import csv
import io
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from faster_whisper import decode_audio
from platformdirs import user_cache_path

from tests.speech.clips import RATE, in_a_noisy_room, write_audio

CACHE = user_cache_path("recado-bench")
# NURC-SP (CC BY-NC-ND 4.0): tapes of interviews and dialogues, from São Paulo.
NURC = "nilc-nlp/entoa-tts", "c9cbc26226b58d1fbabe510b853d7d50841f2480"
# Certas Palavras (CC BY-NC 4.0): a radio programme's host.
RADIO = "gusWadas/RobusTTS", "dfe9e84ab26b6e2894bffcaf83fd6bf3b1b69df8"
# Mozilla Common Voice 6.1 (CC0 1.0), and FLEURS (CC BY 4.0): read sentences.
COMMON_VOICE = "omnilingo/rsample-100-cv-corpus-6.1-2020-12-11", "6785f863fec9770151abfe50a5e3e3787fd20ba2"
FLEURS = "sebastian-software/cuttledoc", "e0c587883f1fdf67d521f8e0b3c216b22d91fda6"
# Unscripted English, from the test data of the Montreal Forced Aligner and of pyannote.audio (both MIT).
ALIGNER = "MontrealCorpusTools/Montreal-Forced-Aligner", "f01293108ac1c1025baf5f82ad4820dfb2e21598"
PYANNOTE = "pyannote/pyannote-audio", "b749285c5cdd4636b2edc7f766f1352c8dde9369"
# The rows of the radio's list that settings were chosen on: the odd ones, and these.
RADIO_TUNED_ON = re.compile(
    "0038-CP015|0039-CP015|0049-CP516|0051-CP574|0058-CP675|0002-CP662|0054-CP658|0004-CP549|0012-CP663|0015-CP720"
    "|0029-CP524|0041-CP678|0054-CP572|0065-CP746"
)
LONGEST_NURC_SECONDS = 20


@dataclass(frozen=True)
class Note:
    path: Path
    language: str
    seconds: float
    reference: str


def load_set(name):
    """Return the notes of one of SETS, or of a folder that has a manifest.tsv."""
    folder = CACHE / name if name in SETS else Path(name)
    if name in SETS and not (folder / "manifest.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["file\tlanguage\tseconds\treference"]
        for number, (samples, language, reference) in enumerate(SETS[name]()):
            path = write_audio(folder / f"{number:02}.ogg", samples, as_whatsapp=True)
            lines.append(f"{path.name}\t{language}\t{len(samples) / RATE:.1f}\t{' '.join(reference.split())}")
        (folder / "manifest.tsv").write_text("\n".join(lines), encoding="utf-8")
    with (folder / "manifest.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Note(folder / r["file"], r["language"], float(r["seconds"]), r["reference"] or "") for r in rows]


def _read(source, path):
    repository, commit = source
    clone = CACHE / repository.replace("/", "+")
    if not clone.exists():
        address = f"https://github.com/{repository}"
        subprocess.run(["git", "clone", "--bare", "--filter=blob:none", address, clone], check=True)
    return subprocess.run(["git", "-C", clone, "show", f"{commit}:{path}"], check=True, capture_output=True).stdout


def _audio(source, path):
    return decode_audio(io.BytesIO(_read(source, path)))


def _interviews():
    cells = r"'(experiments/segmentation/manual/\w+_([\d.]+)_([\d.]+)\.wav)'.*\s*<td>(.*)</td>"
    for path, start, end, text in re.findall(cells, _read(NURC, "README.md").decode()):
        if float(end) - float(start) < LONGEST_NURC_SECONDS:
            # Colons mark a long vowel, and a slash a word broken off.
            yield _audio(NURC, path), "pt", re.sub(r":+|\w+/", "", text)


def _radio(half=0):
    rows = [line.split("|") for line in _read(RADIO, "yt-fn-cml/cp-metadata-dev-2.csv").decode().splitlines()[1:]]
    for name, text, *_ in [row for row in rows[::2] if not RADIO_TUNED_ON.match(row[0])][half::2]:
        yield _audio(RADIO, f"yt-fn-cml/sr16k_mono_{name}"), "pt", text


def _noisy():
    random = np.random.default_rng(0)
    for samples, language, text in [*_interviews(), *list(_radio())[-12:]]:
        yield in_a_noisy_room(samples, random), language, text


def _read_aloud():
    rows = csv.DictReader(io.StringIO(_read(COMMON_VOICE, "pt/validated.tsv").decode()), delimiter="\t")
    for row in [row for row in rows if len(row["sentence"].split()) > 3][-25:]:  # the steering vector has the first
        yield _audio(COMMON_VOICE, f"pt/clips/{row['path']}"), "pt", row["sentence"]
    for path in (f"packages/cuttledoc/fixtures/fleurs-pt-{number:03}" for number in range(5, 10)):
        yield _audio(FLEURS, f"{path}.ogg"), "pt", _read(FLEURS, f"{path}.txt").decode()


def _english():
    for name in ("acoustic_corpus", "cold_corpus", "cold_corpus3"):
        text = re.sub(r"<\w+>|\[\w+\]", "", _read(ALIGNER, f"tests/data/lab/{name}.lab").decode())
        yield _audio(ALIGNER, f"tests/data/wav/{name}.wav"), "en", text
    turns = _read(PYANNOTE, "src/pyannote/audio/sample/sample.stm").decode().splitlines()
    text = " ".join(turn.split(maxsplit=5)[5] for turn in turns)
    yield _audio(PYANNOTE, "src/pyannote/audio/sample/sample.wav"), "en", text


SETS = {
    "interviews": _interviews,
    "radio": _radio,
    "noisy": _noisy,
    "read": _read_aloud,
    "english": _english,
    "vocabulary": lambda: _radio(half=1),  # transcribed with the names in its references as a vocabulary
}
