"""What a backup holds, in sentences, for the owner to see before it is imported."""

from collections.abc import Sequence
from datetime import datetime

from recado_core.config.preferences import Preferences
from recado_core.i18n import _
from recado_core.storage.disk_space import MB
from recado_core.text.formatting import format_number
from recado_worker.importers.phone_backup.media import MediaIndex
from recado_worker.importers.phone_backup.reading import BackupContents


def describe_backup(
    parts: Sequence[BackupContents], media: MediaIndex, locked: int | None, used_bytes: int, preferences: Preferences
) -> str:
    """`locked` counts the locked chats, and is None if the format does not say. Media takes `used_bytes` now."""
    counts = {
        "messages": sum(part.messages for part in parts),
        "chats": len(set().union(*(part.chats for part in parts))),
        "calls": sum(part.calls for part in parts),
        "files": media.count,
        "size": round(media.size / MB, 1),
    }
    sentence = _("This backup holds messages: {messages}; chats: {chats}; calls: {calls}; files: {files} ({size} MB).")
    sentences = [sentence.format_map({name: format_number(count) for name, count in counts.items()})]
    if times := [at for part in parts for at in part.times]:
        first, last = (datetime.fromtimestamp(at, preferences.zone).date() for at in (min(times), max(times)))
        sentences.append(_("They run from {first} to {last}.").format(first=first, last=last))
    if locked is None:
        sentences.append(
            _("It does not say which chats are locked on the phone. Hide those in Recado first, if they are not yet.")
        )
    elif locked:
        sentences.append(_("Locked chats, which start hidden: {count}.").format(count=locked))
    if not media.count:
        sentences.append(_("For its voice notes and other files, give the whole folder instead."))
    elif used_bytes + media.size > preferences.media_budget_mb * MB:
        sentences.append(
            _(
                "These files take you past the disk budget for media. Unless you raise it in the settings, photos and "
                "documents that arrive later are fetched only when asked for."
            )
        )
    return " ".join(sentences)
