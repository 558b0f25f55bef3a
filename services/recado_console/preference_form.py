"""Describes the preferences as form fields, and saves them."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from babel import Locale
from phonenumbers import SUPPORTED_REGIONS

from recado_console.api.preferences import InvalidPreference, change_preferences
from recado_console.forms import Field, Section
from recado_core.api.console import PreferenceState
from recado_core.config.preferences import Preferences
from recado_core.config.settings import PREFIX
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _, current_locale


def sections(state: PreferenceState) -> list[Section]:
    return [
        replace(section, fields=[_with_value(field, state) for field in section.fields])
        for section in _empty_sections()
    ]


def save(changes: dict[str, Any], connection: Connection) -> Preferences:
    try:
        return change_preferences(changes, connection).in_force
    except InvalidPreference as error:
        field = next(field for section in _empty_sections() for field in section.fields if field.name == error.name)
        if limits := _limits(field.name):
            sentence = _("“{label}” should be a whole number from {0} to {1}. Nothing was changed.")
        elif field.kind == "url":
            sentence = _("“{label}” should start with https:// or http://. Nothing was changed.")
        else:
            sentence = _("“{label}” should be one of the choices offered. Nothing was changed.")
        raise Refusal(sentence.format(*limits or (), label=field.label)) from None


def _with_value(field: Field, state: PreferenceState) -> Field:
    in_force = getattr(state.in_force, field.name)
    field = replace(field, value=in_force, limits=_limits(field.name))
    if field.name in state.pinned:
        field = replace(field, fixed_by=PREFIX + field.name.upper())
    if field.name == "timezone":
        now = datetime.now(state.in_force.zone)
        field = replace(field, hint=_("It is {time} there now.").format(time=f"{now:%H:%M}"))
    if field.kind != "select":
        return field
    stated, options = state.stated.get(field.name, ""), dict(field.options)
    implied = _("Automatic: {value}").format(value=options.get(in_force, in_force))
    automatic = implied if in_force and not stated else _("Automatic")
    return replace(field, value=stated, options={"": automatic, stated: stated} | options | {"": automatic})


def _limits(name: str) -> tuple[int, int] | None:
    described = _schema()[name]
    return (described["minimum"], described["maximum"]) if "minimum" in described else None


@cache
def _schema() -> dict[str, Any]:
    return dict(Preferences.model_json_schema()["properties"])


@cache
def _zones() -> dict[str, str]:
    names = (name for name in sorted(available_timezones()) if "/" in name and not name.startswith("Etc/"))
    return {name: name.replace("_", " ") for name in (*names, "UTC")}


@cache
def _countries(locale: str) -> dict[str, str]:
    names = Locale.parse(locale).territories
    return dict(sorted(((code, names.get(code, code)) for code in SUPPORTED_REGIONS), key=lambda pair: pair[1]))


def _empty_sections() -> list[Section]:
    approvals = {
        "client": _("I confirm in the agent's app\nWhere the app cannot ask, the message waits here."),
        "owner": _("I confirm here\nEvery message waits for you in this console. This is the safest."),
        "relay": _(
            "I trust the agent to ask me\nNothing checks that it did: a message it reads could talk it into sending."
        ),
    }
    return [
        Section(
            _("Sending"),
            [
                Field("approval", "radio", _("Who approves a message"), options=approvals),
                Field("max_chats_per_hour", "number", _("Different chats an hour")),
                Field("max_sends_per_hour", "number", _("Messages an hour")),
                Field("min_seconds_between_sends", "number", _("Seconds between messages")),
            ],
            _("Low limits keep your number from looking like a robot's to WhatsApp."),
        ),
        Section(
            _("Alerts"),
            [
                Field(
                    "alert_url",
                    "url",
                    _("Alert address"),
                    _("An ntfy topic, such as https://ntfy.sh/a-long-secret-name, or any webhook."),
                )
            ],
            _("Hear of it when Recado needs you or a message waits. Alerts hold no names and no message text."),
            (_("Send a test alert"), "/settings/test-alert"),
        ),
        Section(
            _("Time and language"),
            [
                Field("timezone", "select", _("Time zone"), options=_zones()),
                Field("locale", "select", _("Language"), options={"en": "English", "pt_BR": "Português (Brasil)"}),
                Field(
                    "region",
                    "select",
                    _("Country"),
                    _("For numbers typed without a country code."),
                    options=_countries(current_locale()),
                ),
            ],
            _("Automatic follows your phone number."),
        ),
        Section(
            _("Voice notes"),
            [
                Field(
                    "transcribe_days",
                    "number",
                    _("Transcribe notes up to this many days old"),
                    _("Older ones wait until they are asked for."),
                ),
                Field("transcribe_groups", "checkbox", _("Transcribe notes in groups too")),
                Field(
                    "send_all_audio",
                    "checkbox",
                    _("Send all audio to the outside transcription service"),
                    _("Only if you use one. Otherwise it gets old and group notes only when they are asked for."),
                ),
                Field(
                    "base_vocabulary",
                    "checkbox",
                    _("Use the built-in vocabulary"),
                    _("Common names that speech models misspell."),
                ),
            ],
        ),
        Section(
            _("Retention"),
            [
                Field(
                    "media_budget_mb",
                    "number",
                    _("Disk budget for downloaded files, in MB"),
                    _("Past it, only new voice notes and what is asked for are fetched. Nothing is deleted."),
                ),
                Field(
                    "media_retention_days",
                    "number",
                    _("Days to keep downloaded files"),
                    _("0 keeps them for good. Transcripts always stay."),
                ),
                Field("message_retention_days", "number", _("Days to keep messages"), _("0 keeps them for good.")),
                Field(
                    "keep_disappearing",
                    "checkbox",
                    _("Keep disappearing messages"),
                    _("Their senders expect them to go when their time is up."),
                ),
            ],
        ),
    ]
