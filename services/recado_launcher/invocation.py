"""Commands spelled so that they work as pasted, in another terminal, where `recado` may not be on PATH."""

import shlex
import sysconfig
from pathlib import Path

from recado_core.config.settings import Settings


def program() -> Path:
    return Path(sysconfig.get_path("scripts"), "recado")


def pasteable(settings: Settings, *arguments: str) -> str:
    if settings.in_container:
        return shlex.join(["./recado", *arguments])
    return f"RECADO_HOME={shlex.quote(str(settings.home))} {shlex.join([str(program()), *arguments])}"
