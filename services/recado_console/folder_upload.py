"""A folder as the import page's script sends it: a line of JSON with each file's path and size, then their bytes.

A browser can join files like this without reading them, which it could not do for a zip.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import IO

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups.file_tree import FileTree
from recado_core.storage.zips import CHUNK, MAX_DIRECTORY_BYTES

_INDEX = TypeAdapter(list[tuple[str, NonNegativeInt]])


def tree_of_upload(file: IO[bytes]) -> FileTree:
    cut_short = Refusal(_("The upload was cut short."))
    try:
        sizes = dict(_INDEX.validate_json(file.readline(MAX_DIRECTORY_BYTES)))
    except ValidationError:
        raise cut_short from None
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=file.tell()), strict=False))
    if file.tell() + sum(sizes.values()) != file.seek(0, 2):
        raise cut_short

    def read(path: str) -> Iterator[bytes]:
        for offset in range(0, sizes[path], CHUNK):
            file.seek(starts[path] + offset)
            yield file.read(min(CHUNK, sizes[path] - offset))

    return FileTree(sizes, read)
