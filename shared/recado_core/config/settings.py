"""Every setting, read from `RECADO_*` variables, then from the secrets that setup left for the service."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from recado_core.config.preferences import Preferences, WebAddress
from recado_core.errors import Refusal

PREFIX = "RECADO_"

Service = Literal["gateway", "ingest", "worker", "mcp", "guard", "console", "assistant", "flower"]
MainToken = Literal["agent_token", "owner_token"]
Socket = Literal["gateway", "agent", "owner"]
Port = Annotated[int, Field(ge=1, le=65535)]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Secret = Annotated[str, Field(repr=False)]


def _bare_host(host: str) -> str:
    if not re.fullmatch(r"[\w.-]*", host, re.ASCII):
        raise ValueError("it should be a bare name or IPv4 address, such as nas.lan, with no http:// and no port")
    return host.lower()


def _origin(url: str) -> str:
    """Reduce a URL to its origin, since links start at the root. An MCP client's whole address is taken too."""
    found = re.fullmatch(r"(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?)(?:/mcp|/sse)?/?", url.lower(), re.ASCII)
    if url and not found:
        raise ValueError("it should be a host with no path, such as https://recado.example.net or http://nas.lan:8443")
    return found[1] if found else ""


def _client_version(version: str) -> str:
    found = re.fullmatch(r"\d{1,4}\.\d{1,5}\.(\d{1,10})", version.strip(), re.ASCII)
    if version and not (found and int(found[1]) < 2**32):
        raise ValueError("it should be a version of WhatsApp Web, such as 2.3000.1047769893")
    return version.strip()


Origin = Annotated[str, AfterValidator(_origin)]


class Settings(BaseSettings, Preferences):
    """All settings. Services read the inherited preferences from the database, where setup pins those set here."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, use_attribute_docstrings=True)

    home: Folder = Field(default_factory=lambda: user_data_path("recado"))
    """Where everything is kept. Default: the user's data folder."""
    backend: Literal["neonize", "evolution", "demo"] = "neonize"
    """How WhatsApp is reached."""
    agent_token: Secret = ""
    """The agent's bearer token. Default: generated at first start."""
    owner_token: Secret = ""
    """The owner's bearer token, and Flower's password. Default: generated at first start."""
    mcp_port: Port = 8765
    """The port of `/sse`, `/mcp`, `/api` and `/healthz`."""
    console_port: Port = 8766
    """The console's port."""
    flower_port: Port = 5555
    """Flower's port, always on loopback."""
    host: Annotated[str, AfterValidator(_bare_host)] = ""
    """The address that other devices use. Setting it publishes MCP and the console, and goes into every link."""
    mcp_url: Origin = ""
    """The public address of MCP behind a reverse proxy, such as `https://mcp.example.net`."""
    oauth: bool = False
    """Let Claude's apps and ChatGPT connect, by OAuth. It needs an https `RECADO_MCP_URL`."""
    console_url: Origin = ""
    """The public address of the console behind a reverse proxy."""
    toolset: Literal["recado", "whatsapp-reader"] = "recado"
    """Which tool names the agent sees."""
    proxy: Secret = ""
    """One proxy URL for the WhatsApp socket and for media downloads."""
    whatsapp_version: Annotated[str, AfterValidator(_client_version)] = ""
    """The version of WhatsApp Web to announce, such as `2.3000.1047769893`. Default: found by itself."""
    min_free_mb: Annotated[int, Field(ge=0)] = 200
    """Below this much free disk the gateway disconnects, so that WhatsApp keeps the messages."""

    transcription: Literal["local", "api", "off"] = "local"
    """The speech engine."""
    model: str = ""
    """`parakeet`, or a Whisper model's name or folder. Default: chosen for the machine, as `recado doctor` says."""
    language: str = ""
    """The language of voice notes, such as `pt`. Default: detected, falling back on the chat's or the locale's."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the local engine runs. `auto` takes a GPU when one works."""
    threads: Annotated[int, Field(ge=0)] = 0
    """How many cores the local engine uses. 0 chooses by the machine."""
    short_window: bool = True
    """Whether short audio skips Whisper's padding to 30 s, which is several times faster."""
    model_idle_seconds: Annotated[int, Field(ge=1)] = 300
    """The model's memory is freed after this long without work."""
    transcription_url: WebAddress = ""
    """For the `api` engine: an OpenAI-compatible base URL, such as `http://gpu.lan:8000/v1`."""
    transcription_model: str = "whisper-1"
    """For the `api` engine: the model to ask for."""
    transcription_key: Secret = ""
    """For the `api` engine: its key."""

    search_model: str = ""
    """For search by meaning: a folder with the model's files, or `off` to go by words alone. Default: downloaded."""

    evolution_url: WebAddress = ""
    """Where Evolution API answers."""
    evolution_key: Secret = ""
    """Evolution API's key. Only the gateway gets it."""
    evolution_instance: str = "recado"
    """The Evolution instance to use."""
    webhook_port: Port = 8767
    """The port of `POST /webhook`."""
    webhook_secret: Secret = ""
    """The webhook's bearer token. Default: generated at first start."""
    webhook_url: WebAddress = ""
    """How Evolution API reaches the webhook."""

    assistant_url: WebAddress = ""
    """The assistant's OpenAI-compatible base URL. Without it the assistant is off."""
    assistant_key: Secret = ""
    """The key for that endpoint. Only the assistant gets it."""

    new_archive: bool = False
    """Let a paired Recado whose archive is lost start with an empty one. Set it for that one start."""
    postgres_bin: Folder | None = None
    """Without Docker: a folder of Postgres 18 programs to use in place of the embedded ones."""
    redis_bin: Folder | None = None
    """Without Docker: a `redis-server` or `valkey-server` to use in place of the embedded one."""

    # Wiring: setup, `recado up` and compose set these. They have no description, so the manual leaves them out.
    database_url: Secret = ""
    redis_url: Secret = ""
    assistant_token: Secret = ""
    oauth_key: Secret = ""
    run_folder: Folder | None = None
    in_container: bool = False

    @field_validator("oauth")
    @classmethod
    def _check_oauth_has_an_address(cls, oauth: bool, others: ValidationInfo) -> bool:
        if oauth and not re.fullmatch(
            r"https://.+|http://(127\.0\.0\.1|localhost):\d+", others.data.get("mcp_url", "")
        ):
            raise ValueError(
                "it needs RECADO_MCP_URL set to a public https address, such as https://recado.example.net"
            )
        return oauth

    def folder(self, name: Service | Literal["media", "transfers"]) -> Path:
        """The folder of a service's own data, of media files, or of imports and exports in transit."""
        return self.home / name / "demo" if self.backend == "demo" else self.home / name

    @property
    def database_name(self) -> str:
        """The archive's database. The demo shares a real account's servers and tokens, but none of its data."""
        return "recado_demo" if self.backend == "demo" else "recado"

    def secrets_folder(self, service: Service) -> Path:
        return self.home / service / "secrets"

    def replacement_file(self, name: MainToken) -> Path:
        """Where the console records a token's replacement: the new token, then the digests of those it replaces."""
        return self.home / ("owner" if name == "owner_token" else "console") / f"replaced_{name}"

    def token_in_force(self, name: MainToken, token: str) -> str:
        """Return a generated or configured token or, if the console has replaced that very one, its replacement."""
        try:
            replacement, *replaced = self.replacement_file(name).read_text().split("\n")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return token
        return replacement if hashlib.sha256(token.encode()).hexdigest() in replaced else token

    def socket(self, name: Socket) -> Path:
        """A control socket's path. Each has its own folder, so that compose can mount it at its two ends alone."""
        return (self.run_folder or self.home / "run") / name / "socket"

    @property
    def listen_address(self) -> str:
        """The address to bind. In a container it is compose that decides what is published."""
        return "0.0.0.0" if self.host or self.in_container else "127.0.0.1"

    @property
    def public_mcp_url(self) -> str:
        return self.mcp_url or f"http://{self.host or '127.0.0.1'}:{self.mcp_port}"

    @property
    def public_console_url(self) -> str:
        return self.console_url or f"http://{self.host or '127.0.0.1'}:{self.console_port}"

    def inner_url(self, service: Literal["mcp", "console"]) -> str:
        """The URL by which the CLI and other services reach mcp or the console."""
        port = self.mcp_port if service == "mcp" else self.console_port
        return f"http://{service if self.in_container else '127.0.0.1'}:{port}"


def load_settings(service: Service | None = None) -> Settings:
    """Read the settings from the environment, and with a service, its secrets too."""
    try:
        settings = Settings()
        if service and (secrets := settings.secrets_folder(service)).is_dir():
            settings = Settings(_secrets_dir=secrets)
    except ValidationError as error:
        faults = (
            f"{PREFIX}{str(fault['loc'][0]).upper()} is not valid: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise Refusal(" ".join(faults)) from None
    if service == "console":  # commands on the server follow a replacement; an agent's old set-up must not
        settings.owner_token = settings.token_in_force("owner_token", settings.owner_token)
    return settings
