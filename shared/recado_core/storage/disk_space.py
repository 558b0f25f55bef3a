"""Free disk space, and the floor below which nothing more is written."""

import shutil
from pathlib import Path

from recado_core.errors import Refusal
from recado_core.i18n import _


def check_room(folder: Path, size: int, floor_mb: int) -> None:
    """Filling the disk would disconnect the gateway."""
    if shutil.disk_usage(folder).free < size + (floor_mb << 20):
        raise Refusal(_("The server's disk has too little room for this. Free some space, and try again."), 507)
