"""The paths of stored files."""

from pathlib import Path

from recado_core.config.settings import Settings


def file_path(settings: Settings, sha256: bytes) -> Path:
    """Return the path of a file, which is named by its verified hash and never by its sender."""
    return settings.folder("media") / sha256.hex()


def scaled_image_path(settings: Settings, sha256: bytes) -> Path:
    """Return the path of a photo's scaled JPEG. It exists when the file's outcome is `image`."""
    return file_path(settings, sha256).with_suffix(".jpg")


def upgrade_copy_path(settings: Settings) -> Path:
    """The database as it was before the last upgrade. It lies where workers can erase it."""
    return settings.folder("transfers") / "before-upgrade.zip"
