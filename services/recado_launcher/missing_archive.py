"""Refusing to start an empty archive in a home that had one, as when its disk or volume is not mounted."""

import json

from recado_core.config.settings import Settings
from recado_core.errors import Refusal


def check_new_archive_is_wanted(settings: Settings) -> None:
    """Refuse to create a paired home's archive anew: new messages would go there, apart from the old ones."""
    if settings.new_archive or settings.backend == "demo" or not _has_been_paired(settings):
        return
    place = "the Docker volume `postgres`" if settings.in_container else settings.home / "postgres"
    raise Refusal(
        f"This Recado is paired with a phone, but its archive is missing from {place}. Put it back, and start again: "
        "WhatsApp keeps new messages meanwhile. If it is lost, start once with RECADO_NEW_ARCHIVE=true, and then "
        "restore a backup. Nothing was changed."
    )


def _has_been_paired(settings: Settings) -> bool:
    """Whether the gateway has ever recorded an account."""
    try:
        return bool(json.loads((settings.folder("gateway") / "state.json").read_bytes()).get("account"))
    except FileNotFoundError:
        return False
    except (ValueError, AttributeError):  # whatever damaged this file may have taken the archive too
        return True
