"""The real worker, transcriber and Flower as processes, fed by a dispatcher in this one."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil

from recado_core.config.settings import Settings
from recado_ingest.dispatch import dispatch
from tests.support.stack import MODEL, OWNER_TOKEN, fetch_model, free_ports
from tests.support.waiting import wait_for

_FUNCTIONS = {"worker": "main", "transcriber": "transcriber", "flower": "flower"}


class Workers:
    def __init__(self, db, redis_url, wa, folder):
        self.db, self.processes, self._wa, self._log = db, {}, wa, folder / "workers.log"
        self._values = {
            "home": folder,
            "database_url": db.url("worker"),
            "redis_url": redis_url,
            "model": MODEL,
            "search_model": "off",
            "owner_token": OWNER_TOKEN,
            "flower_port": free_ports(1)[0],
        }
        self.settings = Settings(**self._values)

    def start(self, name, **changes):
        variables = {f"RECADO_{key.upper()}": str(value) for key, value in (self._values | changes).items()}
        with self._log.open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-c", f"from recado_worker import main; main.{_FUNCTIONS[name]}()"],
                env=os.environ | self._wa.env() | variables,
                stdout=log,
                stderr=log,
            )

    def stop(self, name):
        """Returns the exit status."""
        process = self.processes.pop(name)
        process.terminate()
        return process.wait(30)

    def child(self, name):
        return wait_for(psutil.Process(self.processes[name].pid).children, f"the {name}'s child")[0]

    def log(self):
        return self._log.read_text()

    def status_of(self, event):
        return self.db.value("SELECT status FROM media JOIN message ON id = message_id WHERE wa_id = %s", [event.id])

    def wait_for(self, condition, what="a condition"):
        try:
            return wait_for(condition, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()[-4000:]}") from None

    def wait_for_transcript(self, event):
        self.wait_for(lambda: self.status_of(event) == "transcript", "a transcript")


@contextmanager
def dispatching(db, redis_url):
    stop = threading.Event()
    thread = threading.Thread(
        target=dispatch, args=[Settings(database_url=db.url("ingest"), redis_url=redis_url), stop]
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        db.admin.execute("NOTIFY jobs")
        thread.join()


@contextmanager
def running_workers(db, redis_url, wa, folder, *names):
    fetch_model()
    workers = Workers(db, redis_url, wa, folder)
    try:
        for name in names:
            workers.start(name)
        with dispatching(db, redis_url):
            yield workers
    finally:
        for name in list(workers.processes):
            workers.stop(name)


@contextmanager
def speech_service():
    """Stands in for an outside transcription service. It answers at once, with `service.status`."""

    class Answer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.requests += 1
            body = json.dumps({"text": "the train leaves in the morning"}).encode()
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(body)))
            if server.status == 429:
                self.send_header("Retry-After", "600")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        server.url, server.requests, server.status = f"http://127.0.0.1:{server.server_port}/v1", 0, 200
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
