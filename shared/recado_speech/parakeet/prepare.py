"""Download Parakeet and convert it, once."""

import errno
import shutil
from pathlib import Path

from recado_speech.cache import build_once
from recado_speech.engine import Progress

NAME = "parakeet-tdt-0.6b-v3"
REPOSITORY = f"nvidia/{NAME}"
GRAPH_VERSION = 1  # raise it when graphs.py changes, since its results are cached
DOWNLOAD_BYTES, GRAPH_BYTES, SPARE_BYTES = 2_510_000_000, 720_000_000, 1_000_000_000
DOWNLOAD_SHARE = 0.9  # of the progress that is reported


def prepare_parakeet(on_progress: Progress | None = None) -> Path:
    """Return the folder that holds the graphs and the tokenizer."""
    report = on_progress or (lambda done, total: None)

    def build(target: Path) -> None:
        # These are slow to import, and a converted model does without them.
        from recado_speech.download import ProgressBar, cached_file, hub_file
        from recado_speech.parakeet.graphs import write_graphs
        from recado_speech.parakeet.model import LAYERS

        needed = GRAPH_BYTES + (0 if cached_file(REPOSITORY, "model.safetensors") else DOWNLOAD_BYTES)
        if shutil.disk_usage(target).free < needed + SPARE_BYTES:  # a full disk would stop the archive too
            raise OSError(errno.ENOSPC, f"{(needed + SPARE_BYTES) / 1e9:.1f} GB of disk space must be free")
        shutil.copyfile(hub_file(REPOSITORY, "tokenizer.json"), target / "tokenizer.json")
        checkpoint = hub_file(REPOSITORY, "model.safetensors", lambda done, total: report(DOWNLOAD_SHARE * done, total))

        def report_layers(done: float, total: float) -> None:
            report(total - (1 - DOWNLOAD_SHARE) * (total - done), total)

        with ProgressBar(f"Preparing {REPOSITORY}", LAYERS, "layers", report_layers) as bar:
            write_graphs(checkpoint, target, bar.update)

    return build_once(f"{NAME}-graphs-{GRAPH_VERSION}", build)
