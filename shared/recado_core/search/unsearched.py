"""Counting the audio, documents and photos whose content a search could not look into."""

from collections import Counter
from dataclasses import dataclass, field

from recado_core.db.connection import Connection
from recado_core.i18n import _, ngettext
from recado_core.search.timeline import MessageFilter

MOST_COUNTED = 500
_MOST_NAMED = 5
# The condition of the indexes message_unsearched and message_unsearched_by_chat.
_IS_UNSEARCHED = (
    "kind IN ('voice', 'audio', 'video', 'document', 'photo') AND NOT is_file_indexed AND deleted_at IS NULL"
)


@dataclass(frozen=True)
class Unsearched:
    by_kind: Counter[str] = field(default_factory=Counter)  # of the newest, if there are more than are counted
    numbers: list[int] = field(default_factory=list)  # of a few

    @property
    def total(self) -> int:
        return self.by_kind.total()

    def notes(self, with_numbers: bool = True) -> list[str]:
        """Say so in a sentence, unless everything was searched."""
        if not self.total:
            return []
        counts = self.by_kind
        audio = counts["voice"] + counts["audio"]
        kinds = [
            (ngettext("{count} audio", "{count} audios", audio), audio),
            (ngettext("{count} document", "{count} documents", counts["document"]), counts["document"]),
            (ngettext("{count} photo", "{count} photos", counts["photo"]), counts["photo"]),
            (ngettext("{count} video", "{count} videos", counts["video"]), counts["video"]),
        ]
        files = ", ".join(text.format(count=count) for text, count in kinds if count)
        if self.total >= MOST_COUNTED:
            files = _("at least {files}").format(files=files)
        elif with_numbers and self.total <= _MOST_NAMED:
            files += f" ({', '.join(f'#{number}' for number in self.numbers)})"
        return [_("Not searched inside, as they have not been read in full: {files}.").format(files=files)]


def count_unsearched(connection: Connection, selection: MessageFilter) -> Unsearched:
    """Count the selected messages whose file has no text yet, never will have, or has only part of it indexed."""
    walk, values = selection.walk("at, id, kind", MOST_COUNTED, None, also=_IS_UNSEARCHED)
    rows = connection.execute(
        f"SELECT kind, count(*) AS count, (array_agg(id))[:{_MOST_NAMED}] AS ids FROM ({walk}) unread GROUP BY kind",
        values,
    ).fetchall()
    return Unsearched(Counter(dict(row[:2] for row in rows)), sorted(number for row in rows for number in row.ids))
