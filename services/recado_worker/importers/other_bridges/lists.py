"""whatsapp-reader's do-not-contact list and vocabulary."""

from pathlib import PurePosixPath

from recado_core.config.preferences import Preferences
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people import do_not_contact
from recado_core.text.decoding import decode_text
from recado_core.vocabulary import entries
from recado_core.vocabulary import stored as vocabulary
from recado_worker.importers.batch import ImportContext

_MAX_REMARKS = 50


def import_lists(context: ImportContext, preferences: Preferences) -> bool:
    """Import the lists in the upload, and return whether there were any. An unreadable one is only reported."""
    found = False
    for name in context.bundle.sizes:
        path = PurePosixPath(name)
        is_pack = path.parent.name == "vocabulario.d" and path.suffix == ".txt"
        if not (is_pack or path.name in ("nao-contatar.txt", "vocabulario.txt")):
            continue
        found = True
        try:
            if context.bundle.sizes[name] > do_not_contact.MAX_LIST_BYTES:
                raise do_not_contact.list_is_too_long()
            content = context.bundle.head(name, do_not_contact.MAX_LIST_BYTES)
            if path.name == "nao-contatar.txt":
                _add_blocks(context, decode_text(content), preferences.region)
            elif entries.parse(text := entries.decode(content)):
                _add_words(context, text, path.stem if is_pack else None)
        except Refusal as refusal:
            context.notes.append(_("{file} was not imported: {reason}").format(file=path.name, reason=refusal))
    return found


def _add_blocks(context: ImportContext, text: str, region: str) -> None:
    parsed = do_not_contact.read_list(text, region, shortest=1)
    added = do_not_contact.add_entries(context.job.connection, parsed.entries)
    context.counts["blocked"] += len(added)
    sentence = _("Do-not-contact list: {read} entries read, {added} of them new; lines not understood: {unread}.")
    context.notes.append(sentence.format(read=len(parsed.entries), added=len(added), unread=len(parsed.unread)))
    context.notes += parsed.unread[:_MAX_REMARKS] + parsed.notes[:_MAX_REMARKS]


def _add_words(context: ImportContext, text: str, pack: str | None) -> None:
    if pack:
        name = vocabulary.install(context.job.connection, pack, text)
        context.notes.append(_("Vocabulary pack installed: {name}.").format(name=name))
    else:
        added = vocabulary.add(context.job.connection, text)
        context.notes.append(_("Vocabulary words taken: {count}.").format(count=len(added)))
