"""The everyday settings: the owner changes them in the console, and they apply with no restart."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key if name else ""
    except (KeyError, ValueError, OSError):
        for zone in available_timezones():
            if zone.casefold() == name.casefold():
                return zone
        raise ValueError("it should be a time zone such as America/Sao_Paulo") from None


def _known_region(code: str) -> str:
    if not code:
        return ""
    from phonenumbers import SUPPORTED_REGIONS  # slow to import, and most commands never need it

    if code.upper() not in SUPPORTED_REGIONS:
        raise ValueError("it should be a two-letter country code such as BR")
    return code.upper()


def _catalogue_name(locale: str) -> str:
    """Accept `pt`, `pt-br`, `pt_BR.UTF-8` and the like."""
    language = locale[:2].lower()
    return {"pt": "pt_BR", "en": "en"}.get(language, locale)


def _web_address(url: str) -> str:
    if url and not url.startswith(("http://", "https://")):
        raise ValueError("it should start with http:// or https://")
    return url


WebAddress = Annotated[str, AfterValidator(_web_address)]
Days = Annotated[int, Field(ge=0, le=36_500)]


class Preferences(BaseModel, use_attribute_docstrings=True):
    """The owner's preferences. One that is set in the environment is fixed, and the console says so."""

    timezone: Annotated[str, AfterValidator(_known_zone)] = ""
    """The owner's time zone, such as `America/Sao_Paulo`. Empty: what the paired number implies."""
    locale: Annotated[Literal["", "en", "pt_BR"], BeforeValidator(_catalogue_name)] = ""
    """The language of the console, refusals, states and labels. Empty: what the paired number implies."""
    region: Annotated[str, AfterValidator(_known_region)] = ""
    """The country of numbers typed without a country code, such as `BR`. Empty: the paired number's."""
    approval: Literal["client", "owner", "relay"] = "client"
    """Who confirms a message: the MCP client's user, only the owner, or the agent on trust."""
    max_chats_per_hour: Annotated[int, Field(ge=1, le=60)] = 6
    """How many different chats may be written to in an hour."""
    max_sends_per_hour: Annotated[int, Field(ge=1, le=300)] = 30
    """How many messages may be sent in an hour."""
    min_seconds_between_sends: Annotated[int, Field(ge=0, le=3600)] = 5
    """The shortest gap between two sends."""
    alert_url: WebAddress = ""
    """An ntfy topic or any webhook, told when the bridge needs a person or a message waits for approval."""
    transcribe_days: Days = 36_500
    """Audio younger than this is fetched and transcribed by itself. Older audio waits to be asked for."""
    transcribe_groups: bool = True
    """Whether audio in groups is fetched and transcribed by itself too."""
    send_all_audio: bool = False
    """Whether the `api` engine is also sent, unasked, audio that is over 7 days old, in a group or in a document."""
    media_budget_mb: Annotated[int, Field(ge=0, le=100_000_000)] = 10_240
    """Once downloaded files take this much, only live voice notes and what is asked for are fetched."""
    base_vocabulary: bool = True
    """Whether the built-in words are part of the transcription hint."""
    media_retention_days: Days = 0
    """Delete downloaded files after this many days, keeping transcript and key. 0 keeps them."""
    message_retention_days: Days = 0
    """Delete all messages after this many days. 0 keeps them."""
    keep_disappearing: bool = False
    """Whether messages sent as disappearing stay in the archive when their time is up."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")
