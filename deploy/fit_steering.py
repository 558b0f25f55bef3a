"""Make the vector that holds Parakeet to Portuguese: `python -m deploy.fit_steering COMMON_VOICE`.

COMMON_VOICE is a folder with pt/ and en/, each holding validated.tsv and clips/. The vector that ships was made from
Mozilla Common Voice 6.1 (Ardila et al., 2020; CC0 1.0), as sampled in
github.com/omnilingo/rsample-100-cv-corpus-6.1-2020-12-11. No other audio goes into it.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from faster_whisper import decode_audio

from recado_speech import hardware
from recado_speech.activity import FRAME
from recado_speech.parakeet.model import SUBSAMPLING, ParakeetModel
from recado_speech.parakeet.prepare import prepare_parakeet
from recado_speech.parakeet.recogniser import STEERING_FILE
from recado_speech.pieces import SURELY_VOICE, find_pieces
from tests.speech.clips import in_a_noisy_room

CLIPS, SHORTEST_SENTENCE = 32, 26
PREFIX_FRAMES = 240
# The length of each direction in the sum. A hidden state is about 300 long.
LANGUAGE, AFTER_ENGLISH, AFTER_CLEAN_SPEECH = 45, 25, 25


def read_clips(folder):
    with (folder / "validated.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if len(row["sentence"]) >= SHORTEST_SENTENCE]
    for row in rows[:CLIPS]:
        piece = find_pieces(decode_audio(str(folder / "clips" / row["path"])), 20)[0]
        voiced = np.flatnonzero(piece.voice >= SURELY_VOICE)
        yield piece.samples[max(0, voiced[0] - 4) * FRAME : (voiced[-1] + 4) * FRAME]


def main(common_voice):
    model = ParakeetModel(prepare_parakeet(), hardware.default_threads())

    def mean_state(clip, prefix=None):
        before = model.spectrogram(clip if prefix is None else prefix)[: 0 if prefix is None else PREFIX_FRAMES]
        frames = len(before) // SUBSAMPLING
        mel = np.vstack([before[: frames * SUBSAMPLING], model.spectrogram(clip)])
        return model.hidden_states(mel)[frames + 4 :].mean(axis=0)

    portuguese, english = (list(read_clips(common_voice / language)) for language in ("pt", "en"))
    random, differences = np.random.default_rng(0), []
    for index, (clip, other) in enumerate(zip(portuguese, english, strict=True)):
        alone, noisy = mean_state(clip), in_a_noisy_room(clip, random)
        # The first tells the languages apart. The others undo what a prefix does, since one provokes the drift.
        differences.append(
            [
                alone - mean_state(other),
                alone - mean_state(clip, prefix=other),
                mean_state(noisy) - mean_state(noisy, prefix=portuguese[index - 1]),
            ]
        )
    directions = np.mean(differences, axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    np.save(STEERING_FILE, np.float32([LANGUAGE, AFTER_ENGLISH, AFTER_CLEAN_SPEECH]) @ directions)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
