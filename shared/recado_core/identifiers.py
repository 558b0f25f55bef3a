"""WhatsApp addresses (JIDs) and phone numbers. Only this and db/sql/05_addresses.sql know their syntax."""

import re
from functools import lru_cache

import phonenumbers

from recado_core.text.characters import without_formatting

PHONE, LID, GROUP = "s.whatsapp.net", "lid", "g.us"
PLACEHOLDER = "export"  # ours, for someone whom a chat export knows by name alone

_SERVER_SPELLINGS = {"c.us": PHONE, "hosted": PHONE, "hosted.lid": LID}
_JID = re.compile(r"(?P<user>[\w-]{1,64})(?:\.\d+)?(?::\d+)?@(?P<server>[a-z.]{1,32})", re.ASCII)
GROUP_MENTION = re.compile(rf"@[\d-]{{1,64}}@{re.escape(GROUP)}")  # how a text mentions a group
_TYPED_NUMBER = re.compile(r"[+(\d][\d\s()./+\u2010-\u2015\u2212-]{5,40}")
_SHORTEST_WITHOUT_PLUS = 10  # digits of an international number
# WhatsApp keeps numbers that are no longer dialled so.
_OLD_BRAZILIAN_MOBILE = re.compile(r"55([1-9][1-9])([6-9]\d{3})(\d{4})")
_OLD_MEXICAN_MOBILE = re.compile(r"521\d{10}")
# phonenumbers puts these area codes' mobiles an hour off, and lists a country's zones by alphabet, islands included.
_ZONE_CORRECTIONS = {"5581": "America/Recife"} | dict.fromkeys(["5591", "5593", "5594"], "America/Belem")
_MAINLAND_ZONES = frozenset(
    {"Europe/Lisbon", "Europe/London", "Europe/Madrid", "America/Mexico_City", "America/Sao_Paulo", "America/Santiago"}
    | {"America/Guayaquil", "Australia/Sydney", "Europe/Moscow", "Pacific/Auckland", "Europe/Oslo", "Europe/Rome"}
)


def parse_jid(text: str) -> str | None:
    """Return the address without its device part, in the one spelling that we store."""
    match = _JID.fullmatch(text.strip().lower())
    return f"{match['user']}@{_SERVER_SPELLINGS.get(match['server'], match['server'])}" if match else None


def user_of(jid: str) -> str:
    return jid.partition("@")[0]


def server_of(jid: str) -> str:
    return jid.partition("@")[2]


def join_jid(user: str, server: str) -> str:
    return "@".join((user, server))  # unlike an f-string, it refuses bytes


def is_phone(jid: str) -> bool:
    return jid.endswith(f"@{PHONE}")


def is_lid(jid: str) -> bool:
    return jid.endswith(f"@{LID}")


def is_person(jid: str) -> bool:
    return is_phone(jid) or is_lid(jid)


def is_group(jid: str) -> bool:
    return jid.endswith(f"@{GROUP}")


def is_status_or_channel(jid: str) -> bool:
    return jid == "status@broadcast" or jid.endswith("@newsletter")


def is_broadcast_list(jid: str) -> bool:
    return jid.endswith("@broadcast")


def phone_jid(digits: str) -> str:
    return f"{digits}@{PHONE}"


def lid_jid(digits: str) -> str:
    return f"{digits}@{LID}"


def number_patterns(digits: str, rest: str = "") -> list[str]:
    """Return LIKE patterns for a number typed without its area code, also as WhatsApp keeps it without a ninth digit.

    The variants of a whole number are in db/sql/15_people.sql, since indexes need them.
    """
    patterns = [f"%{digits}{rest}"]
    if len(digits) == 9 and digits.startswith("9"):
        patterns.append(f"55__{digits[1:]}")
    return list(map(phone_jid, patterns))


def looks_like_number(text: str) -> bool:
    return bool(_TYPED_NUMBER.fullmatch(without_formatting(text)))


def parse_phone(text: str, region: str) -> str | None:
    """Return the JID of a number as people type it, with or without its country code."""
    if not looks_like_number(text):
        return None
    typed = without_formatting(text)
    spellings, readings = [typed], []
    # A shorter one lacks its area code, and its start would be taken for a country's: 98765-4321 for Iran's.
    if sum(map(str.isdigit, typed)) >= _SHORTEST_WITHOUT_PLUS:
        spellings.append(f"+{typed.removeprefix('00')}")
    for spelling in spellings:
        try:
            readings.append(phonenumbers.parse(spelling, region or None))
        except phonenumbers.NumberParseException:
            continue
    for plausible in (_is_valid, _has_whole_length):
        for number in filter(plausible, readings):
            return phone_jid(f"{number.country_code}{phonenumbers.national_significant_number(number)}")
    return None


@lru_cache(maxsize=8192)
def format_phone(jid: str) -> str:
    number = _number_of(jid)
    if number is None:
        return f"+{user_of(jid)}"
    if old := _OLD_BRAZILIAN_MOBILE.fullmatch(user_of(jid)):
        return old.expand(r"+55 \1 \2-\3")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)


@lru_cache(maxsize=8)
def region_and_zone(jid: str) -> tuple[str, str]:
    """Return what a number says of where its owner lives. Either may be empty."""
    from phonenumbers.timezone import UNKNOWN_TIMEZONE, time_zones_for_geographical_number

    number = _number_of(jid)
    if number is None or number.country_code is None:
        return "", ""
    region = phonenumbers.region_code_for_number(number) or phonenumbers.region_code_for_country_code(
        number.country_code
    )
    zones = time_zones_for_geographical_number(number)
    zone = _ZONE_CORRECTIONS.get(user_of(jid)[:4]) or next((z for z in zones if z in _MAINLAND_ZONES), zones[0])
    return region if region in phonenumbers.SUPPORTED_REGIONS else "", "" if zone == UNKNOWN_TIMEZONE else zone


def _number_of(jid: str) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse(f"+{user_of(jid)}")
    except phonenumbers.NumberParseException:
        return None


def _is_valid(number: phonenumbers.PhoneNumber) -> bool:
    digits = f"{number.country_code}{number.national_number}"
    is_old = _OLD_BRAZILIAN_MOBILE.fullmatch(digits) or _OLD_MEXICAN_MOBILE.fullmatch(digits)
    return bool(is_old) or phonenumbers.is_valid_number(number)


def _has_whole_length(number: phonenumbers.PhoneNumber) -> bool:
    is_whole = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    # Brazil's eight- and nine-digit service numbers would let a number without its area code pass.
    lacks_area_code = number.country_code == 55 and len(str(number.national_number)) < 10
    return is_whole and not lacks_area_code
