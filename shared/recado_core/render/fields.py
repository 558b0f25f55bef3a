"""What a message's label says in words, as values for programs."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from recado_core.render.labels import Detail


@dataclass(slots=True)
class Mention:
    name: str
    jid: str | None  # None for someone whom the reader may not know
    is_me: bool


@dataclass(slots=True)
class Location:
    latitude: float
    longitude: float
    is_live: bool


@dataclass(slots=True)
class CallDetails:
    outcome: str | None  # missed, answered, declined, failed, or incoming while no more is known
    is_video: bool
    seconds: int | None


@dataclass(slots=True)
class FileDetails:
    mime: str  # as its sender gave it
    size: int | None  # in bytes: the sender's word, until the file has been fetched
    seconds: int | None


def location_in(detail: Detail) -> Location | None:
    with suppress(KeyError, ValueError):
        latitude, longitude = float(detail["latitude"]), float(detail["longitude"])
        if math.isfinite(latitude + longitude):
            return Location(latitude, longitude, bool(detail.get("live")))
    return None


def call_in(detail: Detail) -> CallDetails:
    return CallDetails(detail.get("outcome"), bool(detail.get("video")), detail.get("seconds"))


def file_of(row: Any) -> FileDetails | None:
    return None if row.mime is None else FileDetails(row.mime, row.size, row.seconds)
