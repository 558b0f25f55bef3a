"""The only door: a loopback CONNECT proxy that answers every host itself and never dials out."""

import asyncio
import datetime
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from . import media
from .library import REAL_HOST, TEST_HOST

SOCKET_HOSTS = (TEST_HOST, REAL_HOST)


class Socket:
    """A WebSocket read as one stream of bytes, which is how WhatsApp uses it."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._protocol = ServerProtocol(max_size=None)
        self._buffer = bytearray()
        self.page: Callable[[], tuple[int, bytes]] = lambda: (404, b"")  # for a request that is no WebSocket's

    async def read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            data = await self._reader.read(65536)
            if not data:
                raise EOFError
            self._protocol.receive_data(data)
            for event in self._protocol.events_received():
                if isinstance(event, Request) and "Upgrade" not in event.headers:
                    self._writer.write(_response(*self.page()))
                    raise EOFError
                if isinstance(event, Request):
                    self._protocol.send_response(self._protocol.accept(event))
                elif isinstance(event, Frame) and event.opcode in (Opcode.BINARY, Opcode.CONT):
                    self._buffer += event.data
            self._flush()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    async def read_frame(self) -> bytes:
        return await self.read(int.from_bytes(await self.read(3)))

    def write_frame(self, frame: bytes) -> None:
        if not self._writer.is_closing() and not self._protocol.close_sent:
            self._protocol.send_binary(len(frame).to_bytes(3) + frame)
            self._flush()

    def close(self) -> None:
        """Hang up after what was written, with no WebSocket goodbye."""
        self._writer.close()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            if data:
                self._writer.write(data)
            else:
                self._writer.close()


class Proxy:
    def __init__(self, folder: Path, cdn: media.Cdn, serve: Callable[[Socket], Awaitable[None]]) -> None:
        self.authority_file = folder / "authority.pem"
        self.refused_hosts: list[str] = []
        self.errors: list[Exception] = []
        self.reachable = True
        self.web_revision: int | None = None
        self.page_requests: list[float] = []
        self._cdn, self._serve = cdn, serve
        self._tls = _make_tls(self.authority_file, folder / "server.pem")
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, address: str) -> str:
        """Listen, and return the proxy's URL."""
        self._listener = await asyncio.start_server(self._accept, address, 0)
        return f"http://{address}:{self._listener.sockets[0].getsockname()[1]}"

    async def stop(self) -> None:
        self._listener.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _page(self) -> tuple[int, bytes]:
        """WhatsApp Web's page, which names its version."""
        self.page_requests.append(time.time())
        script = f'<script>{{"server_revision":1,"client_revision":{self.web_revision},"push_phase":"C3"}}</script>'
        return (200, script.encode()) if self.web_revision else (503, b"")

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._tunnel(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(EOFError, OSError):  # the client went away
                await self._route(reader, writer)
            writer.close()
            with suppress(OSError):
                await writer.wait_closed()
        except Exception as error:
            self.errors.append(error)
        finally:
            writer.transport.abort()

    async def _route(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        method, target, _ = await _read_request(reader)
        host = target.rpartition(":")[0]
        if method != "CONNECT" or host not in SOCKET_HOSTS + media.HOSTS:
            self.refused_hosts.append(target)
            writer.write(_response(403))
        elif not self.reachable:
            writer.write(_response(502))
        else:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await writer.start_tls(self._tls)
            if host in SOCKET_HOSTS:
                socket = Socket(reader, writer)
                socket.page = self._page
                await self._serve(socket)
            else:
                method, target, headers = await _read_request(reader)
                if method == "POST":
                    blob = await reader.readexactly(int(headers["content-length"]))
                    writer.write(_response(*self._cdn.take_upload(host, target, headers, blob)))
                else:
                    writer.write(_response(*self._cdn.answer(method, host, target, headers)))


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    method, target, _ = first.split(" ")
    fields = (line.partition(":") for line in lines)
    return method, target, {name.lower(): value.strip() for name, _, value in fields}


def _response(status: int, body: bytes = b"") -> bytes:
    head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return head.encode() + body


def _make_tls(authority_file: Path, server_file: Path) -> ssl.SSLContext:
    """A throwaway authority and server certificate, with all that strict verifiers ask for."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = x509.Name.from_rfc4514_string("CN=wiremock authority")
    now, month = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=30)

    def issue(name: x509.Name, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        public = owner.public_key()
        draft = x509.CertificateBuilder(issuer, name, public, x509.random_serial_number(), now - month, now + month)
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
        ):
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore[call-arg]
    authority_file.write_bytes(issue(issuer, authority_key, x509.BasicConstraints(True, 0), signs_certificates))
    names = x509.SubjectAlternativeName([x509.DNSName(h) for h in SOCKET_HOSTS + media.HOSTS])
    server_file.write_bytes(
        issue(x509.Name.from_rfc4514_string("CN=wiremock"), key, names)
        + key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return context
