"""Storing the lines of an exported chat that the archive does not have yet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from recado_core import archive
from recado_core.archive import dedup, files
from recado_core.archive.attachments import VerifiedAttachment, attach_imported
from recado_core.archive.dedup import Fingerprint
from recado_core.archive.people import find_or_add
from recado_core.events import Attachment, Edit, Event, Kind, Message, Revoke
from recado_core.text.decoding import NotText, decode_text
from recado_worker.importers.batch import MEDIA_TYPES, ImportContext
from recado_worker.importers.chat_export.markers import mime_of, original_name
from recado_worker.importers.chat_export.phrases import Meaning

_DETAILS: Mapping[Meaning, dict[str, str | int]] = {"unknown": {"type": "media"}, "missed_call": {"outcome": "missed"}}
_MAX_VCARD_BYTES = 1 << 16


class StagedMessage(NamedTuple):
    at: int
    author: str
    meaning: Meaning
    text: str
    file_name: str
    edited: bool

    @property
    def is_deleted(self) -> bool:
        return self.meaning in ("deleted", "deleted_by_owner")

    @property
    def kind(self) -> Kind:
        match self.meaning:
            case "deleted" | "deleted_by_owner" | "system":
                return "text"
            case "missed_call":
                return "call"
        return self.meaning


@dataclass
class ChatWriter:
    context: ImportContext
    jid: str
    owner: str | None
    senders: Mapping[str, str]
    attached: Mapping[str, str]  # paths in the upload, by file name
    # Rows matched by the batch before, whose last minute borders on this one's first.
    _claimed: set[int] = field(default_factory=set)

    def store(self, lines: Sequence[StagedMessage]) -> None:
        connection, counts = self.context.job.connection, self.context.counts
        paths = (
            self.attached[it.file_name] for it in lines if it.file_name in self.attached and it.kind in MEDIA_TYPES
        )
        with self.context.drafts(paths) as drafts:
            messages = [self._message(line, drafts.get(self.attached.get(line.file_name, ""))) for line in lines]
            with self.context.writing():
                people = find_or_add(connection, {self.jid, *(it.sender for it in messages if it.sender)})
                arriving = [
                    Fingerprint.of_event(
                        it,
                        people.ids[self.jid],
                        people.author_of(it),
                        deleted=line.is_deleted,
                        edited=bool(line.edited),
                    )
                    for line, it in zip(lines, messages, strict=True)
                ]
                stored = dedup.stored_around(connection, ((people.ids[self.jid], line.at) for line in lines))
                pairs = dedup.pair(arriving, [known for known in stored if known.source.id not in self._claimed])
                self._claimed = {known.source.id for known in pairs.values()}
                events = [event for new in arriving for event in _events(new, pairs.get(new))]
                counts["added"] += archive.store(connection, events)
                for new, known in pairs.items():
                    self._add_missing_file(known, new.source)
                self.context.add_files(drafts.values())
        counts["read"] += len(lines)

    def _message(self, line: StagedMessage, draft: files.DraftFile | None) -> Message:
        attachment, text = None, line.text
        if line.kind in MEDIA_TYPES:
            attachment = (VerifiedAttachment if draft else Attachment)(
                media_type=MEDIA_TYPES[line.kind],
                mime=mime_of(line.file_name),
                file_name=original_name(line.file_name, line.kind),
                size=draft.size if draft else None,
                sha256=draft.sha256 if draft else None,
            )
        elif line.kind == "contact" and line.file_name in self.attached:
            text = _vcard_text(self.context.bundle.head(self.attached[line.file_name], _MAX_VCARD_BYTES))
        self.context.counts["files_lacking"] += (attachment is not None or line.kind == "unknown") and not draft
        return Message(
            id=dedup.EXPORTED + uuid4().hex,
            chat=self.jid,
            sender=self.senders.get(line.author),
            from_me=line.author == self.owner,
            at=line.at,
            kind=line.kind,
            text=text or (original_name(line.file_name, "contact") if line.kind == "contact" else ""),
            detail=_DETAILS.get(line.meaning),
            attachment=attachment,
            origin="import",
        )

    def _add_missing_file(self, known: Fingerprint, message: Message) -> None:
        """Attach the file that an earlier export, or another bridge, left out."""
        row, attachment = known.source, message.attachment
        if not (attachment and attachment.sha256) or row.has_file or row.deleted:
            return
        if row.kind not in MEDIA_TYPES and not (known.exported and row.kind == "unknown"):
            return
        connection = self.context.job.connection
        connection.execute(
            """UPDATE message SET kind = %s, detail = NULL, text = coalesce(nullif(text, ''), %s)
               WHERE kind = 'unknown' AND id = %s""",
            [message.kind, message.text, row.id],
        )
        attach_imported(connection, row.id, attachment)
        archive.reindex(connection, [row.id])


def _events(new: Fingerprint, known: Fingerprint | None) -> Iterator[Event]:
    """The events for one line: its message if new, and its edit or deletion unless WhatsApp delivered it."""
    message: Message = new.source
    if not known:
        yield message
    elif not known.exported or known.shape == "deleted":
        return
    target = known.source.wa_id if known else message.id
    if new.shape == "deleted":
        yield Revoke(chat=message.chat, sender=message.sender, from_me=message.from_me, at=message.at, target=target)
    elif new.edited and not (known and known.edited):
        yield Edit(
            chat=message.chat,
            sender=message.sender,
            from_me=message.from_me,
            at=message.at,
            target=target,
            text=message.text,
        )


def _vcard_text(card: bytes) -> str:
    """The names, numbers and addresses in a vCard."""
    try:
        text = decode_text(card)
    except NotText:
        return ""
    fields = (line.partition(":") for line in text.splitlines())
    wanted = (value for name, _, value in fields if name.partition(";")[0].rpartition(".")[2] in ("FN", "TEL", "EMAIL"))
    return ", ".join(wanted)
