"""The recordings that the voice benchmark runs on, and how their transcripts are scored."""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np
from faster_whisper import decode_audio
from num2words import num2words

from tests.speech.clips import DEMO, RATE, TEST_AUDIO, write_audio

LONG_SECONDS = 30

# Invented, and as long as the hint that the product builds.
HINT = (
    "WhatsApp, Pix, CPF, CNPJ, boleto, Google, Instagram, e-mail, IPTU, ITBI, FGTS, Caixa Econômica, escritura, "
    "matrícula, cartório, habite-se, vistoria, condomínio, financiamento, fiador, caução, permuta, corretagem, CRECI, "
    "sobrado, kitnet, cobertura, calhas, rufos, drywall, porcelanato, Curitiba, Batel, Água Verde, Bigorrilho, Cabral, "
    "Juvevê, Ecoville, Santa Felicidade, São José dos Pinhais, Imobiliária Araucária, Construtora Pinheiral, "
    "Edifício Solar das Flores, Residencial Bela Vista, Doutor Otávio, Dona Terezinha, Wellington, Jaqueline, "
    "Marcos Kowalski, Ana Souza"
)


@dataclass(frozen=True)
class Note:
    path: Path
    language: str
    seconds: float
    reference: str

    @property
    def is_long(self):
        return self.seconds >= LONG_SECONDS

    def errors(self, text):
        result = jiwer.process_words(self.normalised(self.reference), self.normalised(text))
        return result.substitutions + result.deletions + result.insertions

    def normalised(self, text):
        """Lower case, without punctuation, with numbers spelled out."""
        spelling = "pt_BR" if self.language == "pt" else self.language
        text = re.sub(r"\d+", lambda number: f" {num2words(int(number[0]), lang=spelling)} ", text.lower())
        return " ".join(re.findall(r"\w+", re.sub("['’]", "", text)))


def error_rate(notes, texts):
    words = sum(len(note.normalised(note.reference).split()) for note in notes)
    return 100 * sum(note.errors(texts[note]) for note in notes) / words


def load_notes(scratch):
    if folder := os.environ.get("BENCH_VOICE"):
        return _read_manifest(Path(folder))
    notes = _read_manifest(DEMO) + _read_manifest(TEST_AUDIO)
    return notes + [_joined([n for n in notes if n.language == code] * 2, scratch) for code in ("pt", "en")]


def _read_manifest(folder):
    with (folder / "manifest.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Note(folder / r["file"], r["language"], float(r["seconds"]), r["reference"] or "") for r in rows]


def _joined(notes, scratch):
    samples = np.concatenate([decode_audio(str(note.path)) for note in notes])
    path = write_audio(scratch / f"{notes[0].language}-long.ogg", samples)
    return Note(path, notes[0].language, len(samples) / RATE, " ".join(note.reference for note in notes))
