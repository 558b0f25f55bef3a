"""What the gateway may request_pairing of the session process. Arguments and answers are plain values."""

import threading
import zlib
from collections.abc import Callable
from typing import Any

from google.protobuf.wrappers_pb2 import BytesValue

from recado_core.identifiers import is_lid
from recado_gateway.backends.neonize.errors import EMPTY_ANSWER, NOT_READY
from recado_gateway.backends.neonize.library import (
    ChatPresence,
    ChatPresenceMedia,
    MediaType,
    MediaTypeToMMS,
    NewClient,
    Presence,
)
from recado_gateway.protos import e2e
from recado_gateway.spool.lanes import EntryKind
from recado_gateway.spool.synthetic_events import library_jid, message_event

_PULSE_SECONDS = 5


class Commands:
    def __init__(self, client: NewClient, spool: Callable[[EntryKind, bytes], None], stopping: threading.Event) -> None:
        self._client, self._spool, self._stopping = client, spool, stopping
        self.is_ready = False  # a call before the library has made its client would abort the process

    def run(self, command: str, *arguments: object) -> Any:
        if not self.is_ready or self._stopping.is_set():
            raise ConnectionError(NOT_READY)
        return getattr(self, command)(*arguments)

    def socket_state(self) -> tuple[bool, bool]:
        return bool(self._client.is_connected), bool(self._client.is_logged_in)

    def pairing_code(self, digits: str) -> str:
        return str(self._client.PairPhone(digits, True))

    def unlink(self) -> None:
        self._client.logout()

    def look_up(self, digits: str) -> str | None:
        """Return the number's registered address, which may be a LID."""
        try:
            found = self._client.is_on_whatsapp(f"+{digits}")[0]
        except Exception as error:
            if EMPTY_ANSWER in str(error):
                return None
            raise
        return f"{found.JID.User}@{found.JID.Server}" if found.IsIn else None

    def other_address(self, jid: str) -> str | None:
        translate = self._client.get_pn_from_lid if is_lid(jid) else self._client.get_lid_from_pn
        other = translate(library_jid(jid))
        return f"{other.User}@{other.Server}" if other.User else None

    def show_typing(self, jid: str) -> None:
        typing, text = ChatPresence.CHAT_PRESENCE_COMPOSING, ChatPresenceMedia.CHAT_PRESENCE_MEDIA_TEXT
        self._client.send_chat_presence(library_jid(jid), typing, text)

    def upload(self, content: bytes, media_type: str) -> bytes:
        """Encrypt and upload a file, and return the library's `UploadResponse`."""
        return bytes(self._client.upload(content, MediaType[f"Media{media_type.title()}"]).SerializePartialToString())

    def send(self, jid: str, own_jid: str, content: bytes) -> str:
        """Send, and spool the message here, even if the gateway has died: the library raises no event for it."""
        message = e2e.Message.FromString(content)
        answer = self._client.send_message(library_jid(jid), message)
        self._spool("Message", message_event(jid, own_jid, True, answer.ID, answer.Timestamp, message))
        return str(answer.ID)

    def download_history(self, notification: bytes) -> bytes:
        """Download a part of the history, and return it as the library's own event would hold it."""
        part = e2e.HistorySyncNotification.FromString(notification)
        packed = part.initialHistBootstrapInlinePayload or self._client.download_media_with_path(
            *(part.directPath, part.fileEncSHA256, part.fileSHA256, part.mediaKey, part.fileLength),
            MediaType.MediaHistory,
            MediaTypeToMMS.MediaHistory,
        )
        return bytes(BytesValue(value=zlib.decompress(packed)).SerializeToString())

    def go_unavailable(self) -> None:
        self._client.send_presence(Presence.UNAVAILABLE)

    def pulse(self) -> None:
        """Appear online briefly. It always ends unavailable, or the phone would get no notifications."""
        try:
            self._client.send_presence(Presence.AVAILABLE)
            self._stopping.wait(_PULSE_SECONDS)
        finally:
            self.go_unavailable()

    def groups(self, jid: str | None = None) -> list[bytes]:
        """Describe one group, or all that the owner is in."""
        found = [self._client.get_group_info(library_jid(jid))] if jid else self._client.get_joined_groups()
        return [group.SerializePartialToString() for group in found]
