"""Which service holds which secret, and the files that carry them."""

from collections.abc import Mapping
from pathlib import Path
from secrets import token_hex

from recado_core.config.settings import PREFIX, Service, Settings
from recado_core.storage.atomic_write import write_text_atomically

HOLDERS: Mapping[str, tuple[Service, ...]] = {
    "database_url": ("ingest", "worker", "mcp", "guard", "console"),
    "redis_url": ("gateway", "ingest", "worker", "flower"),
    "agent_token": ("console",),
    "owner_token": ("console", "flower"),
    "assistant_token": ("console", "assistant"),
    "oauth_key": ("mcp",),
    "webhook_secret": ("gateway",),
    "evolution_key": ("gateway",),
    "proxy": ("gateway", "worker"),
    "transcription_key": ("worker",),
    "assistant_key": ("assistant",),
    "alert_url": (),  # setup pins it in the database, where only the console sees it
}


def environment_of(service: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment, less the secrets of other services. Settings are read in any letter case."""
    foreign = {PREFIX + name.upper() for name, holders in HOLDERS.items() if service not in holders}
    return {name: value for name, value in environment.items() if name.upper() not in foreign}


def generated_secret(settings: Settings, name: str) -> str:
    """Return a random secret, which is made at first use and then kept."""
    path = settings.home / "setup" / name
    if not path.exists():
        _write_privately(path, token_hex(24))
    return path.read_text()


def file_of(settings: Settings, service: Service, name: str) -> Path:
    return settings.secrets_folder(service) / f"{PREFIX}{name}".lower()


def write_secrets(settings: Settings, service: Service, values: Mapping[str, str]) -> None:
    """Leave exactly these values where `load_settings(service)` finds them."""
    files = {file_of(settings, service, name): value for name, value in values.items()}
    for path, value in files.items():
        _write_privately(path, value)
    for path in set(settings.secrets_folder(service).glob("*")) - files.keys():
        path.unlink()


def _write_privately(path: Path, text: str) -> None:
    if path.exists() and path.read_text() == text:
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_text_atomically(path, text)
