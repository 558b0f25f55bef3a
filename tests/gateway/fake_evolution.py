"""A stand-in for Evolution API 2.3.7: its routes, its webhook, and its ways of spelling values."""

import base64
import json
import socket
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2

from tests.fake_whatsapp.phones import new_id
from tests.support.gateway import stopped_gateway
from tests.support.samples import OWNER

KEY, INSTANCE = "evolution-key-for-tests", "recado"
SPELLINGS = {
    "2.3.7": (
        lambda data: {str(index): data[index] for index in sorted(range(len(data)), key=str)},
        lambda number: {"low": (number + 2**31) % 2**32 - 2**31, "high": number >> 32, "unsigned": True},
    ),
    "2.2": (lambda data: base64.b64encode(data).decode(), str),
    "buffer": (lambda data: {"type": "Buffer", "data": list(data)}, int),
}


def spell(proto, spelling="2.3.7"):
    """A protobuf as Baileys writes it."""
    as_bytes, as_long = SPELLINGS[spelling]

    def value(field, item):
        if field.message_type:
            return spell(item, spelling)
        if field.type in (field.TYPE_UINT64, field.TYPE_INT64):
            return as_long(item)
        return as_bytes(item) if field.type == field.TYPE_BYTES else item

    def name(text):
        return text.lower() if text.isupper() else text.replace("SHA", "Sha").replace("JID", "Jid").replace("ID", "Id")

    return {
        name(field.name): [value(field, each) for each in item] if field.is_repeated else value(field, item)
        for field, item in proto.ListFields()
    }


def record(chat, message, id=None, at=None, from_me=False, name="", **key):
    message = {"conversation": message} if isinstance(message, str) else dict(message)
    context = None
    if extended := message.pop("extendedTextMessage", None):
        message["conversation"], context = extended["text"], extended.get("contextInfo")
    return {
        "key": {"remoteJid": chat, "fromMe": from_me, "id": id or new_id(), **key},
        "pushName": name or ("Você" if from_me else chat.partition("@")[0]),
        "message": message,
        "contextInfo": context,
        "messageTimestamp": at or int(time.time()),
    }


class FakeEvolution:
    def __init__(self):
        self.state, self.owner, self.group = "open", OWNER, None
        self.webhook, self.sent, self.stored = None, [], []
        self.version, self.on_send = "2.3.7", lambda message: None
        self.failures = {}  # route: the status and body of its next answer; None hangs up
        self._http = httpx2.Client(trust_env=False, timeout=30)

    def post(self, event, data, **envelope):
        body = {"event": event, "instance": INSTANCE, "data": data, "sender": self.owner, "apikey": KEY} | envelope
        return self.post_raw(json.dumps(body).encode())

    def post_raw(self, body, headers=None):
        return self._http.post(
            self.webhook["url"], content=body, headers=headers or self.webhook["headers"]
        ).status_code

    def answer(self, route, body):
        if route in self.failures:
            return self.failures.pop(route)
        match route:
            case "webhook/set":
                if self.version < "2.3" and "SEND_MESSAGE_UPDATE" in body["webhook"]["events"]:
                    return 400, {"response": {"message": [["webhook.events[6] is not one of enum values"]]}}
                self.webhook = body["webhook"]
                return 201, {}
            case "instance/connectionState":
                return 200, {"instance": {"instanceName": INSTANCE, "state": self.state}}
            case "instance/connect":
                self.state = "connecting"
                return 200, {"pairingCode": None, "code": "2@first", "count": 1}
            case "chat/sendPresence":
                return 201, {"presence": body["presence"]}
            case "message/sendText":
                self.sent.append(body)
                self.on_send(message := record(body["number"], body["text"], from_me=True) | {"status": "PENDING"})
                return 201, message
            case "message/sendMedia" | "message/sendLocation" | "message/sendContact" | "message/sendReaction":
                self.sent.append(body | {"route": route})
                content = {"reactionMessage": {"key": body["key"], "text": body["reaction"]}} if "key" in body else {}
                if media_type := body.get("mediatype"):
                    content = {
                        f"{media_type}Message": {"caption": body.get("caption"), "fileName": body.get("fileName")}
                    }
                return 201, record(body.get("number") or body["key"]["remoteJid"], content, from_me=True)
            case "group/findGroupInfos" if self.group:
                return 200, self.group
            case "group/fetchAllGroups":
                return 200, [self.group] if self.group else []
            case "chat/findMessages":
                start, end = (datetime.fromisoformat(body["where"]["messageTimestamp"][k]) for k in ("gte", "lte"))
                found = [
                    each for each in self.stored if start.timestamp() <= each["messageTimestamp"] <= end.timestamp()
                ]
                size, page = min(body["offset"], 2), body["page"]
                records = found[::-1][(page - 1) * size : page * size]
                return 200, {"messages": {"total": len(found), "pages": -(-len(found) // size), "records": records}}
        return 404, {"status": 404, "error": "Not Found"}


@contextmanager
def running_evolution(address="127.0.0.1"):
    fake = FakeEvolution()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            route = urlsplit(self.path).path.removeprefix("/").removesuffix(f"/{INSTANCE}")
            if answer := fake.answer(route, body) if self.headers["apikey"] == KEY else (401, {}):
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write(json.dumps(answer[1]).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        fake.url = f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()


@contextmanager
def gateway_on_evolution(folder, redis_url):
    """Not started yet. The stand-in is `gateway.evolution`."""
    with running_evolution() as fake, stopped_gateway(folder, redis_url, paired=False, backend="evolution") as gateway:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        own = {"EVOLUTION_URL": fake.url, "EVOLUTION_KEY": KEY, "WEBHOOK_SECRET": "secret", "WEBHOOK_PORT": str(port)}
        environment = gateway.environment() | {f"RECADO_{name}": value for name, value in own.items()}
        gateway.evolution, gateway.environment = fake, lambda: environment
        yield gateway
