"""Finding a message's file among those that came with a backup."""

import shutil
from collections import defaultdict
from itertools import islice
from tempfile import TemporaryFile

from recado_worker.importers.bundle import Bundle, nfc
from recado_worker.importers.rows import ConvertedRow
from recado_worker.media.download.decryption import encrypts_to

_MAX_CANDIDATES = 20  # files of the same size


class MediaIndex:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._paths = {inner: path for path in bundle.sizes if (inner := _from_media_on(path))}
        self._by_size = defaultdict(list)
        for path in self._paths.values():
            self._by_size[bundle.sizes[path]].append(path)
        self.count, self.size = len(self._paths), sum(bundle.sizes[path] for path in self._paths.values())

    def by_path(self, row: ConvertedRow) -> str:
        """Return the path in the upload of the file that the row names, or an empty string."""
        return self._paths.get(_from_media_on(nfc(row.path)), "") if row.path else ""

    def by_proof(self, row: ConvertedRow) -> str:
        """The same for an increment's row, which has no path. A hash is its sender's claim, so the key must fit."""
        attachment = row.message.attachment if row.message else None
        if attachment and attachment.size and attachment.media_key and attachment.enc_sha256:
            for path in islice(self._by_size.get(attachment.size, ()), _MAX_CANDIDATES):
                with TemporaryFile() as file, self._bundle.open(path) as packed:
                    shutil.copyfileobj(packed, file)  # which is read several times over
                    if encrypts_to(file, attachment.media_key, attachment.media_type, attachment.enc_sha256):
                        return path
        return ""


def _from_media_on(path: str) -> str:
    """Rows and uploads differ in what comes before the Media folder."""
    return f"/{path}".partition("/Media/")[2]
