"""Print docs/settings.md, from the settings' own definitions. Run it with `make settings-doc`."""

from collections.abc import Iterable
from typing import Any

from recado_core.config.preferences import Preferences
from recado_core.config.settings import PREFIX, Settings

PAGE = """\
<!-- Made by `make settings-doc` from recado_core/config/settings.py and preferences.py. Edit those. -->

# Settings

Recado needs none. Each is an environment variable, read at start; an empty one counts as unset.

| How you run Recado | Where settings go |
|---|---|
| `docker compose up` | the shell, or a file named `.env` beside `compose.yaml` |
| `make run`, `recado up` | the shell: `RECADO_HOST=192.168.1.20 make run` |
| systemd | `/etc/recado.env` (see [home-server.md](home-server.md)) |

Compose keeps the data in volumes and brings its own servers, so `RECADO_HOME`, `RECADO_POSTGRES_BIN` and
`RECADO_REDIS_BIN` do not apply there.

Commands in another terminal need only the same `RECADO_HOME`. They find the ports, the tokens and the speech engine of
the last start there, unless their own environment says otherwise. `RECADO_TRANSCRIPTION_KEY` is never written down.

## Everyday settings

The console changes these, with no restart. One that is set in the environment is fixed, and the console shows it so.

{everyday}

## Installation

{installation}
"""


def page() -> str:
    described = [name for name, field in Settings.model_fields.items() if field.description]
    return PAGE.format(
        everyday=_table(name for name in described if name in Preferences.model_fields),
        installation=_table(name for name in described if name not in Preferences.model_fields),
    )


def _table(names: Iterable[str]) -> str:
    schemas = Settings.model_json_schema()["properties"]
    rows = (
        f"| `{PREFIX}{name.upper()}` | {_default(schemas[name])} | {_values(schemas[name])} | "
        f"{' '.join(schemas[name]['description'].split())} |"
        for name in names
    )
    return "\n".join(["| Setting | Default | Values | Meaning |", "|---|---|---|---|", *rows])


def _default(schema: dict[str, Any]) -> str:
    value = schema.get("default")
    if value is None or value == "":
        return ""
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _values(schema: dict[str, Any]) -> str:
    match schema:
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices if choice)
        case {"type": "boolean"}:
            return "`true`, `false`"
        case {"minimum": least, "maximum": most}:
            return f"{least} to {most}"
        case {"minimum": least}:
            return f"{least} or more"
    return ""


if __name__ == "__main__":
    print(page(), end="")
