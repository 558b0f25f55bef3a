"""whatsapp-reader's do-not-contact list and vocabulary."""

from pathlib import PurePosixPath

from recado_core.config.preferences import Preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people import do_not_contact
from recado_core.vocabulary import entries
from recado_core.vocabulary import stored as vocabulary
from recado_worker.importers.batch import Importer

_MOST_REMARKS = 50


def import_lists(importer: Importer, preferences: Preferences) -> bool:
    """Returns whether there were any. One that cannot be read is reported, and stops nothing else."""
    found = False
    for name in importer.bundle.sizes:
        path = PurePosixPath(name)
        is_pack = path.parent.name == "vocabulario.d" and path.suffix == ".txt"
        if not (is_pack or path.name in ("nao-contatar.txt", "vocabulario.txt")):
            continue
        found = True
        try:
            if importer.bundle.sizes[name] > do_not_contact.MAX_LIST_BYTES:
                raise do_not_contact.list_is_too_long()
            content = importer.bundle.head(name, do_not_contact.MAX_LIST_BYTES)
            if path.name == "nao-contatar.txt":
                # A reason in another encoding must not cost anyone their place on the list.
                _add_blocks(importer, content.decode(errors="replace"), preferences.region)
            elif entries.parse(text := entries.decode(content)):
                _add_words(importer, text, path.stem if is_pack else None)
        except Refusal as refusal:
            importer.notes.append(_("{file} was not imported: {reason}").format(file=path.name, reason=refusal))
    return found


def _add_blocks(importer: Importer, text: str, region: str) -> None:
    reading = do_not_contact.read_list(text, region, shortest=1)
    added = do_not_contact.add_entries(importer.job.connection, reading.entries)
    importer.counts["blocked"] += len(added)
    sentence = _("Do-not-contact list: {read} entries read, {added} of them new; lines not understood: {unread}.")
    importer.notes.append(sentence.format(read=len(reading.entries), added=len(added), unread=len(reading.unread)))
    importer.notes += reading.unread[:_MOST_REMARKS] + reading.notes[:_MOST_REMARKS]


def _add_words(importer: Importer, text: str, pack: str | None) -> None:
    if pack:
        name = vocabulary.install(importer.job.connection, pack, text)
        importer.notes.append(_("Vocabulary pack installed: {name}.").format(name=name))
    else:
        added = vocabulary.add(importer.job.connection, text)
        importer.notes.append(_("Vocabulary words taken: {count}.").format(count=len(added)))
