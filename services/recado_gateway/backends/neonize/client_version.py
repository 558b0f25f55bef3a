"""The version of WhatsApp's web client that we announce.

WhatsApp refuses a version after a few months. whatsmeow can be told a newer one, but neonize does not export that, so
the number is changed in a private copy of its Go library as that is loaded. The installed file is never touched.
"""

import ctypes
import logging
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recado_gateway.protos import neonize_folder

VARIABLE = "RECADO_WHATSAPP_VERSION"  # in the session process: the version to announce, if not the library's own

_BUILT_IN = re.compile(re.escape(struct.pack("<2I", 2, 3000)) + b".{4}", re.DOTALL)  # three 32-bit numbers
_PAGE = "https://web.whatsapp.com/"
_PAGE_SECONDS = 5
_PAGE_HEADERS = {  # it answers only a browser's request for a page
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/148.0.0.0 Safari/537.36",  # noqa: E501
    "Accept": "text/html",
    "Accept-Language": "en-US,en;q=0.9",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Site": "none",
    "Sec-Fetch-User": "?1",
}
_REVISION = re.compile(rb'client_revision\\?"\s*:\s*(\d{1,10})\b')

log = logging.getLogger(__name__)


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def built_in_version() -> str | None:
    """Return the library's own version, or None if it is not where we could change it."""
    found = [match for file in neonize_folder().glob("neonize-*") for match in _BUILT_IN.findall(file.read_bytes())]
    return ".".join(map(str, struct.unpack("<3I", found[0]))) if len(found) == 1 else None


def fetch_live_version(proxy: str) -> str | None:
    """Read the current version from WhatsApp Web's page, or return None."""
    import httpx2  # only here: the session process imports this module

    try:
        verify = httpx2.create_ssl_context()  # it honours SSL_CERT_FILE
        with httpx2.Client(proxy=proxy or None, verify=verify, trust_env=False, timeout=_PAGE_SECONDS) as client:
            page = client.get(_PAGE, headers=_PAGE_HEADERS).raise_for_status().content
    except (httpx2.HTTPError, OSError) as error:
        log.warning("WhatsApp Web's current version could not be read (%s).", type(error).__name__)
        return None
    found = _REVISION.search(page)
    return f"2.3000.{int(found[1])}" if found and int(found[1]) < 2**32 else None


@contextmanager
def announcing(version: str | None) -> Iterator[None]:
    """Make neonize, imported within, announce this version. Go copies it as it starts, so later is too late."""
    load = ctypes.CDLL

    def load_changed(name: str | None, *arguments: Any, **options: Any) -> ctypes.CDLL:
        if not (version and name and Path(name).name.startswith("neonize-")):
            return load(name, *arguments, **options)
        image = _BUILT_IN.sub(lambda _: struct.pack("<3I", *numbers_of(version)), Path(name).read_bytes(), count=1)
        with _as_file(image) as path:
            return load(path)

    vars(ctypes)["CDLL"] = load_changed
    try:
        yield
    finally:
        vars(ctypes)["CDLL"] = load


@contextmanager
def _as_file(image: bytes) -> Iterator[str]:
    if sys.platform == "linux":  # in memory, since a disk may be full or mounted noexec
        with os.fdopen(os.memfd_create("neonize"), "wb") as memory:
            memory.write(image)
            memory.flush()
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "neonize.dylib")
            copy.write_bytes(image)
            subprocess.run(["codesign", "--force", "--sign", "-", copy], check=True)  # or macOS will not load it
            yield str(copy)
