"""A fresh copy of the checkout, run with its own compose.yaml under a project name of its own."""

import json
import secrets
import subprocess
from contextlib import contextmanager, suppress
from ipaddress import ip_network
from pathlib import Path

import httpx2
from huggingface_hub import constants

from tests.support.agent import connected_agent
from tests.support.project import copy_of_checkout
from tests.support.stack import MODEL, free_ports
from tests.support.waiting import wait_for


class Project:
    def __init__(self, folder, engine):
        self.folder = copy_of_checkout(folder)
        self.ports = dict(zip(("mcp", "console", "flower", "webhook"), free_ports(4), strict=True))
        self.environment = {name: value for name, value in engine.items() if not name.startswith("COMPOSE_")}
        self.environment["COMPOSE_PROJECT_NAME"] = f"recado-suite-{secrets.token_hex(3)}"
        ports = "".join(f"RECADO_{name.upper()}_PORT={port}\n" for name, port in self.ports.items())
        (folder / ".env").write_text(f"{ports}RECADO_MODEL={MODEL}\nRECADO_LOCALE=en\n")
        self.override({})

    def override(self, services):
        """Compose reads this file beside compose.yaml by itself."""
        offline = {"transcriber": {"environment": {"HF_HUB_OFFLINE": "1"}}}
        (self.folder / "compose.override.yaml").write_text(json.dumps({"services": offline | services}))

    def run(self, *command, check=True, variables=None, **options):
        options = {"cwd": self.folder, "text": True, "stdin": subprocess.DEVNULL} | options
        environment = self.environment | (variables or {})
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, **options)
        assert not check or done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options)

    def recado(self, *arguments, **options):
        """By the documented short form."""
        return self.run(self.folder / "recado", *arguments, **options)

    def up(self, *arguments, **settings):
        self.environment |= {f"RECADO_{name.upper()}": value for name, value in settings.items()}
        started = self.compose("up", "--detach", *arguments, check=False)
        assert started.returncode == 0, f"{started.stderr[-3000:]}\n{self.log()[-6000:]}"
        for mcp_service in ("mcp", "console"):
            self.wait_for(lambda mcp_service=mcp_service: self._answers(mcp_service), mcp_service)

    def _answers(self, mcp_service):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url(mcp_service)}/healthz").is_success
        return False

    def url(self, service):
        return f"http://127.0.0.1:{self.ports[service]}"

    def host_address(self):
        """This machine, as containers reach it. On its very first start, an engine names no gateway."""
        bridge = json.loads(self.run("docker", "network", "inspect", "bridge").stdout)[0]["IPAM"]["Config"][0]
        return bridge.get("Gateway") or str(ip_network(bridge["Subnet"])[1])

    def log(self, *services):
        return self.compose("logs", *services).stdout

    def wait_for(self, condition, what, seconds=240):
        try:
            return wait_for(condition, what, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()[-8000:]}") from None

    def containers(self):
        """As `docker inspect` gives them, by service. Of several replicas, the last."""
        found = json.loads(self.run("docker", "inspect", *self.compose("ps", "--all", "--quiet").stdout.split()).stdout)
        return {container["Config"]["Labels"]["com.docker.compose.service"]: container for container in found}

    def secret(self, name):
        return self.compose("exec", "-T", "console", "cat", f"/data/console/secrets/recado_{name}").stdout

    def agent(self, path="/sse"):
        return connected_agent(self.url("mcp") + path, self.secret("agent_token"))

    def wait_to_read(self, words, **arguments):
        with self.agent() as agent:

            def read():
                text = agent.result("read_messages", **arguments).content[0].text
                return words.lower() in text.lower() and text

            return self.wait_for(read, f"a read with {words!r}")

    def hand_in_model(self):
        """As downloaded: the engine's network may reach no hub."""
        model = Path(constants.HF_HUB_CACHE, f"models--{MODEL.replace('/', '--')}")
        unpack = ["run", "--rm", "--no-deps", "-T", "transcriber", "tar", "-x", "--one-top-level=/models/hub"]
        with subprocess.Popen(["tar", "-c", "-C", model.parent, model.name], stdout=subprocess.PIPE) as tar:
            self.compose(*unpack, stdin=tar.stdout)


@contextmanager
def fresh_project(folder, engine):
    project = Project(folder, engine)
    try:
        project.compose("build")
        project.hand_in_model()
        yield project
    finally:
        project.compose("--profile", "assistant", "down", "--volumes", check=False)
        project.run("docker", "image", "rm", f"{project.environment['COMPOSE_PROJECT_NAME']}:local", check=False)
