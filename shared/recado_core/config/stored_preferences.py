"""Preferences as Postgres keeps them: pinned by the environment, else the owner's choice, else implied or default."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from psycopg.types.json import Jsonb

from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, scalar
from recado_core.identifiers import region_and_zone

_PORTUGUESE_REGIONS = {"BR", "PT", "AO", "MZ", "CV"}


def load_preferences(connection: Connection) -> Preferences:
    return parse_preferences(scalar(connection, "SELECT json FROM preferences_in_force"))


@lru_cache(maxsize=4)
def parse_preferences(stored: str) -> Preferences:
    """Parse `preferences_in_force.json`, for callers that read it in a query of their own."""
    values = json.loads(stored)
    region, zone = region_and_zone(phone) if (phone := values.pop("account_phone")) else ("", "")
    implied = {
        "region": region,
        "timezone": zone or "UTC",
        "locale": "pt_BR" if region in _PORTUGUESE_REGIONS else "en",
    }
    return Preferences.model_validate(values | {name: values.get(name) or value for name, value in implied.items()})


def choose_preferences(connection: Connection, choices: Mapping[str, Any]) -> None:
    """Store the owner's choices. If one is not valid, raise `pydantic.ValidationError` and change nothing."""
    chosen = Preferences.model_validate(choices).model_dump(exclude_unset=True)
    connection.execute("UPDATE preference SET chosen = chosen || %s", [Jsonb(chosen)])


def pin_preferences(connection: Connection, settings: Preferences) -> None:
    pinned = settings.model_dump(include=settings.model_fields_set & Preferences.model_fields.keys())
    connection.execute("UPDATE preference SET pinned = %s", [Jsonb(pinned)])


def pinned_preferences(connection: Connection) -> set[str]:
    return set(scalar(connection, "SELECT pinned FROM preference"))
