"""Download files from the model hub, through its own client and cache, with no token."""

import sys
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from recado_speech.engine import Progress

BAR_FROM_BYTES = 10_000_000
LOGGED_STEPS = 10


def cached_file(repository: str, name: str) -> Path | None:
    found = try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def hub_file(repository: str, name: str, on_download: Progress | None = None) -> Path:
    """Return the file, downloading it unless it is cached."""
    return cached_file(repository, name) or Path(
        hf_hub_download(repository, name, token=False, tqdm_class=_bar(repository, on_download))
    )


def _bar(repository: str, on_download: Progress | None) -> Any:
    class DownloadBar(tqdm):  # type: ignore[type-arg]
        """A progress bar that is redrawn on a terminal, and writes a line for each tenth to a log."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: Any) -> None:
            self._done, self._size, self._logged = initial, total or 0, -1
            drawn = sys.stderr.isatty() and self._size >= BAR_FROM_BYTES
            super().__init__(
                desc=repository, total=total, initial=initial, unit="B", unit_scale=True, disable=not drawn
            )

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            self._done += int(n or 0)
            if self._size < BAR_FROM_BYTES:
                return
            step = LOGGED_STEPS * self._done // self._size
            if self.disable and step > self._logged:
                self._logged = step
                share = f"{self._done / self._size:.0%} of {self._size / 1e6:.0f} MB"
                print(f"Downloading {repository} [{'#' * step:.<{LOGGED_STEPS}}] {share}", file=sys.stderr, flush=True)
            if on_download:
                on_download(self._done, self._size)

        def update_transfer(self, n: float | None = 1) -> None:
            """Having these two stops the hub's client from opening a second bar for compressed bytes."""

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            pass

    return DownloadBar
