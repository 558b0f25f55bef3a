"""Download files from the model hub, through its own client and cache, with no token."""

import sys
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from recado_speech.engine import Progress

BAR_FROM_BYTES = 10_000_000
LOGGED_STEPS = 10


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A progress bar that is redrawn on a terminal, and writes a line for each tenth to a log."""

    def __init__(self, title: str, total: int, unit: str, on_progress: Progress | None, done: int = 0) -> None:
        self._title, self._done, self._size, self._on_progress, self._logged = title, done, total, on_progress, -1
        self._amount = f"{total / 1e6:.0f} MB" if unit == "B" else f"{total} {unit}"
        is_drawn = sys.stderr.isatty() and total > 0
        super().__init__(desc=title, total=total, initial=done, unit=unit, unit_scale=unit == "B", disable=not is_drawn)

    def update(self, n: float | None = 1) -> None:
        super().update(n or 0)
        self._done += int(n or 0)
        if not self._size:
            return
        step = LOGGED_STEPS * self._done // self._size
        if self.disable and step > self._logged:
            self._logged = step
            share = f"{self._done / self._size:.0%} of {self._amount}"
            print(f"{self._title} [{'#' * step:.<{LOGGED_STEPS}}] {share}", file=sys.stderr, flush=True)
        if self._on_progress:
            self._on_progress(self._done, self._size)


def cached_file(repository: str, name: str) -> Path | None:
    found = try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def hub_file(repository: str, name: str, on_progress: Progress | None = None) -> Path:
    """Return the file, downloading it unless it is cached."""

    class DownloadBar(ProgressBar):
        def __init__(self, total: int | None = None, initial: int = 0, **_: Any) -> None:
            size = total if total and total >= BAR_FROM_BYTES else 0
            super().__init__(f"Downloading {repository}", size, "B", on_progress, initial)

        def update_transfer(self, n: float | None = 1) -> None:
            """Do nothing. These two methods stop the hub's client from opening a second bar for compressed bytes."""

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            pass

    return cached_file(repository, name) or Path(hf_hub_download(repository, name, token=False, tqdm_class=DownloadBar))
