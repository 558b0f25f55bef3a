"""The synchronous face of the fake: what tests and scripts call."""

import asyncio
import os
import shutil
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from . import appstate, library, media, session
from .directory import Directory, Person
from .pairing import Pairing
from .phones import MEDIA_FIELDS, Sent, new_id
from .protos import HistorySync, Message, e2e, sync_action
from .proxy import Proxy
from .server import SWALLOW, Link, Server, notification
from .stanza import Jid, Node, node

T = TypeVar("T")
MediaKind = Literal["audio", "image", "video", "document", "sticker"]
POLL_SECONDS = 0.05  # between looks at conditions that the server does not announce


class FakeWhatsApp:
    """WhatsApp's servers, the owner's phone and everyone else's, on loopback.

    People are named by the digits of their phone number. Waits raise `TimeoutError` after `timeout`.
    The proxy listens on `address`: one of this machine's own, such as the Docker bridge's for containers.
    """

    def __init__(
        self,
        folder: Path | str,
        *,
        phone: str = "5541990000000",
        name: str = "Owner",
        timeout: float = 20,
        address: str = "127.0.0.1",
    ) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.timeout, self._address = timeout, address
        self._folder = Path(tempfile.mkdtemp(prefix="wiremock-", dir=folder)).resolve()
        self._directory, self._cdn = Directory(), media.Cdn()
        self.owner = self._directory.person(phone)
        self.owner.name = name
        self._server = server = Server(self._directory, self.owner)
        self._proxy = Proxy(self._folder, self._cdn, server.serve)
        library.write_test_copy(self._folder / "site", server.root.public)

        # Records, oldest first. They grow as the client acts.
        self.sent = server.sent  # accepted messages, one per id
        self.rejected = server.rejected  # messages refused by `fail_next_send`
        self.peer_messages = server.peer_messages  # the library's own requests to the owner's phone
        self.stanzas = server.stanzas  # everything the client said
        self.logins = server.logins  # one per connection, refused ones too
        self.downloads = self._cdn.requests
        self.uploads = self._cdn.uploads
        self.page_requests = self._proxy.page_requests  # when WhatsApp Web's page was asked for
        self.refused_hosts = self._proxy.refused_hosts

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="wiremock", daemon=True)
        self._thread.start()
        self.proxy_url = asyncio.run_coroutine_threadsafe(self._proxy.start(self._address), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._proxy.stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        shutil.rmtree(self._folder)
        self._check()

    # Setting up

    def env(self) -> dict[str, str]:
        """What to add to the client's environment."""
        paths = [str(self._folder / "site"), os.environ.get("PYTHONPATH", "")]
        return {
            "RECADO_PROXY": self.proxy_url,
            "SSL_CERT_FILE": str(self._proxy.authority_file),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }

    def seed_session(self, path: Path | str) -> None:
        """Write a paired `session.db`. It works with this instance only."""
        device = session.write_session(Path(path), self.owner, self._server.device_number)
        self._call(lambda: self._server.link_device(device))

    def scan(self, qr: str | bytes) -> None:
        """Pair as the phone does on reading the QR code's text. Returns once the client is back."""
        text = qr.decode() if isinstance(qr, bytes) else qr

        def confirm() -> None:
            link, pairing = self._pairing()
            self._server.confirm_pairing(link, pairing, pairing.read_qr(text))

        self._call(confirm)
        self.wait_connected()

    def type_code(self, code: str) -> None:
        """Pair by the `XXXX-XXXX` code. A wrong one ends in `TimeoutError`."""

        def answer() -> None:
            link, pairing = self._pairing()
            link.send(notification("link_code_companion_reg", pairing.type_code(code)))

        self._call(answer)
        self.wait_connected()

    def person(self, phone: str, name: str = "", *, lid: str | None = None, dialled_as: Iterable[str] = ()) -> Person:
        """Look someone up, or set their profile name, LID, or other spellings of their number."""
        person = self._call(lambda: self._directory.person(phone, lid))
        person.name = name or person.name
        self._directory.dialled.update(dict.fromkeys(dialled_as, person.phone))
        return person

    def not_on_whatsapp(self, phone: str) -> None:
        self._directory.absent.add(phone.removeprefix("+"))

    def group(self, name: str, members: Iterable[str], *, admins: Iterable[str] = (), description: str = "") -> Jid:
        """Create a group that the owner is in, without telling the client."""
        people = [self.owner, *map(self.person, members)]
        chosen = [*map(self.person, admins)]

        def add() -> Jid:
            group = self._directory.add_group(name, people)
            group.admins, group.description = chosen, description
            return group.jid

        return self._call(add)

    def let_only_admins_write(self, group: str) -> None:
        self._directory.groups[Jid(group)].only_admins_write = True

    def save_contacts(self, names: Mapping[str, str]) -> None:
        """Put names, by phone number, in the owner's address book. The client has them soon after."""
        changes: list[appstate.Change] = []
        for phone, name in names.items():
            value = sync_action.SyncActionValue()
            value.contactAction.fullName, value.contactAction.firstName = name, name.partition(" ")[0]
            changes.append((["contact", self.person(phone).phone_jid], value))
        self._call(lambda: self._server.publish(appstate.CONTACTS, changes))

    def file_chat(
        self, jid: str, *, archived: bool | None = None, pinned: bool | None = None, muted_until: int | None = None
    ) -> None:
        """Archive, pin or mute a chat on the phone, or undo that. muted_until: seconds; 0 unmutes, -1 is always."""
        value = sync_action.SyncActionValue
        patches: list[tuple[str, appstate.Change]] = []
        if archived is not None:
            patches.append(("regular_low", (["archive", jid], value(archiveChatAction={"archived": archived}))))
        if pinned is not None:
            patches.append(("regular_low", (["pin_v1", jid], value(pinAction={"pinned": pinned}))))
        if muted_until is not None:
            mute: Any = {"muted": bool(muted_until), "muteEndTimestamp": max(muted_until * 1000, -1)}
            patches.append(("regular_high", (["mute", jid], value(muteAction=mute))))

        def publish() -> None:
            for collection, change in patches:
                self._server.publish(collection, [change])

        self._call(publish)

    # Towards the client

    def deliver(
        self,
        sender: str,
        message: Message | str | None,
        *,
        id: str | None = None,
        at: datetime | float | None = None,
        lid: bool | str = False,
        alias: bool = True,
        from_me: bool = False,
        group: str | None = None,
        garbled: bool = False,
        wait: bool = True,
        attrs: Mapping[str, str] | None = None,
    ) -> str:
        """Deliver a message and return its id, once the client acknowledges it unless `wait` is off.

        message: a string is plain text; None is the stub left by view-once media.
        lid: address the sender by LID rather than by phone; a string also sets that LID.
        alias: also reveal their other address.
        from_me: the owner wrote it on the phone, and `sender` is who it went to (ignored in a group).
        group: a JID from `group()`, or any other, such as `status@broadcast`.
        garbled: damage the ciphertext, so that the client cannot decrypt it.
        attrs: more attributes for the stanza, such as `edit`.
        """
        other = self.person(sender, lid=lid if isinstance(lid, str) else None)
        author = self.owner if from_me else other
        content = Message(conversation=message) if isinstance(message, str) else message
        when = at.timestamp() if isinstance(at, datetime) else time.time() if at is None else at
        head: dict[str, str | int | None] = {"id": id or new_id(), "t": int(when)}

        def address(person: Person, name: str, alias_name: str) -> Jid:
            main, second = (person.lid_jid, person.phone_jid) if lid else (person.phone_jid, person.lid_jid)
            head[name] = main
            head[f"{alias_name}_{'pn' if lid else 'lid'}"] = second if alias else None
            return main

        if group:
            head |= {"from": Jid(group), "addressing_mode": "lid" if lid else "pn"}
            address(author, "participant", "participant")
        elif from_me:
            head["from"] = author.lid_jid if lid else author.phone_jid
            chat = address(other, "recipient", "peer_recipient")
            if content is not None:
                content = Message(deviceSentMessage=e2e.DeviceSentMessage(destinationJID=chat, message=content))
        else:
            address(author, "from", "sender")

        def queue() -> Node:
            stanza = self._server.linked_phones().write(author, content, {**head, **(attrs or {})})
            if garbled:
                sealed = bytearray(stanza.read("enc"))
                sealed[-12] ^= 1  # inside the inner message's MAC
                stanza.children[0].data = bytes(sealed)
            return self._server.queue(stanza)

        return self._settle(self._call(queue), wait)

    def history(
        self, sync: HistorySync, *, inline: bool = False, wait: bool = True, fail: tuple[int, int | None] | None = None
    ) -> str:
        """Announce a history blob. The client downloads it, and raises its event, after acknowledging.

        fail: a status for its downloads, and how many times, as in `fail_media`.
        """
        blob = zlib.compress(sync.SerializeToString())
        fields = {"initialHistBootstrapInlinePayload": blob} if inline else self._cdn.host(blob, "History")
        if fail:
            self._cdn.fail(str(fields["directPath"]), *fail)
        message = Message()
        message.protocolMessage.type = e2e.ProtocolMessage.HISTORY_SYNC_NOTIFICATION
        message.protocolMessage.historySyncNotification.CopyFrom(
            e2e.HistorySyncNotification(syncType=sync.syncType, chunkOrder=sync.chunkOrder, **fields)  # type: ignore[arg-type]
        )
        return self._settle(self._call(lambda: self._server.queue_peer_message(message)), wait)

    def push(self, stanza: Node) -> None:
        """Send any stanza now, unqueued: a call, a receipt, a group notification."""
        self._call(lambda: self._link().send(stanza))

    def media(self, kind: MediaKind, data: bytes, **fields: Any) -> Message:
        """Encrypt and host a file, and return the message to `deliver`."""
        hosted = self._cdn.host(data, "Image" if kind == "sticker" else kind.title())
        content: Any = {f"{kind}Message": {"URL": f"https://{media.HOSTS[0]}{hosted['directPath']}"} | hosted | fields}
        return Message(**content)

    def voice_note(self, ogg: bytes, seconds: int, **fields: Any) -> Message:
        return self.media(
            "audio", ogg, **{"seconds": seconds, "PTT": True, "mimetype": "audio/ogg; codecs=opus"} | fields
        )

    # Waiting

    @property
    def connected(self) -> bool:
        link = self._server.link
        return link is not None and link.active

    @property
    def pending(self) -> int:
        """How many deliveries the client has not acknowledged."""
        return self._call(lambda: len(self._server.outbox))

    def wait_connected(self, timeout: float | None = None) -> None:
        self.wait_for(lambda: self.connected, "the client to log in", timeout)

    def wait_delivered(self, timeout: float | None = None) -> None:
        self.wait_for(lambda: not self._server.outbox, "every acknowledgement", timeout)

    def wait_sent(self, count: int = 1, timeout: float | None = None) -> Sent:
        """Wait until `sent` holds `count` messages, and return the last of those."""
        self.wait_for(lambda: len(self.sent) >= count, f"{count} sent messages", timeout)
        return self.sent[count - 1]

    def wait_for(self, condition: Callable[[], T], what: str = "a condition", timeout: float | None = None) -> T:
        """Return the condition's first true value. It may take its time, and call this object."""
        deadline = time.monotonic() + (self.timeout if timeout is None else timeout)
        while True:
            seen = len(self.stanzas)
            if result := condition():
                return result
            self._check()
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for {what} (connected: {self.connected})")
            with self._server.changed:
                if len(self.stanzas) == seen:
                    self._server.changed.wait(POLL_SECONDS)

    def file_of(self, sent: Sent) -> bytes:
        """Download and decrypt a sent message's file, as its recipient's phone would."""
        ((name, content),) = ((f.name, value) for f, value in sent.message.ListFields() if f.name in MEDIA_FIELDS)
        return self._call(lambda: self._cdn.open(content, name.removesuffix("Message").title()))

    def heard(self, tag: str, **attrs: str) -> list[Node]:
        """The client's stanzas with this tag and these attributes: `heard("receipt", type="read")`."""
        return [s for s in self.stanzas if s.tag == tag and attrs.items() <= s.attrs.items()]

    # Faults

    def fail_media(self, message: Message, status: int, times: int | None = None) -> None:
        """Answer downloads of this file with `status`, always or `times` times. 200 serves it damaged."""
        (content,) = (value for field, value in message.ListFields() if field.name in MEDIA_FIELDS)
        self._call(lambda: self._cdn.fail(content.directPath, status, times))

    def fail_uploads(self, status: int, times: int = 1) -> None:
        self._cdn.upload_failures += [status] * times

    def fail_next_send(self, code: int) -> None:
        self._server.send_faults.append(code)

    def swallow_next_ack(self) -> None:
        """The next message reaches its recipient, but the client is never told. Calls add up."""
        self._server.send_faults.append(SWALLOW)

    def swallow_next_receipt(self) -> None:
        """Miss the client's next acknowledgement, so that delivery is repeated on reconnect."""
        with self._server.changed:
            self._server.receipts_to_swallow += 1

    def drop(self) -> None:
        """Close the socket. The library reconnects by itself."""
        self._call(self._server.hang_up)

    def stall(self) -> None:
        """Keep the socket open, but neither hear nor say anything on it again."""
        self._call(lambda: setattr(self._link(), "stalled", True))

    def go_offline(self) -> None:
        """Drop, and fail every dial and download until `recover`."""
        self._proxy.reachable = False
        self.drop()

    def refuse_logins(self, reason: int, **attrs: str | int) -> None:
        """Drop, and refuse logins until `recover`. A ban is `(402, code=101, expire=3600)`."""
        self._server.refusal = node("failure", reason=reason, **attrs)
        self.drop()

    def outdated(self) -> None:
        self.refuse_logins(405)

    def require_version(self, oldest: int, *, on_web: int | None) -> None:
        """Drop, and refuse clients older than `2.3000.oldest`. WhatsApp Web's page names `on_web`, or fails."""
        self._server.oldest_revision, self._proxy.web_revision = oldest, on_web
        self.drop()

    def demand_passkey(self) -> None:
        """Answer a scanned code as WhatsApp does for an account that must confirm with its passkey."""
        self.push(
            notification("passkey_prologue_request", node("passkey_request_options", b'{"rpId": "whatsapp.com"}'))
        )

    def recover(self) -> None:
        self._proxy.reachable, self._server.refusal = True, None

    def log_out(self) -> None:
        """The owner unlinks the device. Its queue is lost, and only a new pairing helps."""
        self._call(self._server.unlink_device)

    def replace_stream(self) -> None:
        """Act as if a second client had logged in with the same session."""
        self._call(self._server.replace_stream)

    def _call(self, action: Callable[[], T]) -> T:
        """Run on the server's thread, which owns the sockets."""

        async def run() -> T:
            with self._server.changed:
                return action()

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    def _settle(self, stanza: Node, wait: bool) -> str:
        outbox, id = self._server.outbox, stanza.attrs["id"]

        def acknowledged() -> bool:
            with self._server.changed:
                return not outbox.holds(stanza)

        if wait:
            self.wait_for(acknowledged, f"the client to acknowledge {id}")
        return id

    def _link(self) -> Link:
        if self._server.link is None:
            raise RuntimeError("no client is connected")
        return self._server.link

    def _pairing(self) -> tuple[Link, Pairing]:
        link = self._link()
        if link.pairing is None:
            raise RuntimeError("the client is already paired")
        return link, link.pairing

    def _check(self) -> None:
        if self._proxy.errors:
            raise RuntimeError("the fake server failed") from self._proxy.errors.pop(0)
