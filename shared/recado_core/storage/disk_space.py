"""Free disk space, and the one floor below which nothing more is written."""

import os
import shutil
from pathlib import Path

from recado_core.errors import Refusal
from recado_core.i18n import _

MB = 2**20  # the unit of every setting whose name ends in `_mb`


def free_bytes(folder: Path) -> int:
    """The free space on the disk that holds the folder, or will hold it once it is made."""
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))).free


def has_room(folder: Path, size: int, floor_mb: float) -> bool:
    """Whether writing that many bytes would leave the floor free."""
    return free_bytes(folder) - size >= floor_mb * MB


def check_room(folder: Path, size: int, floor_mb: int) -> None:
    """Refuse what would take the disk below the floor, where the gateway disconnects."""
    if not has_room(folder, size, floor_mb):
        raise Refusal(_("The server's disk has too little room for this. Free some space, and try again."), 507)
