"""A shared contact card as one searchable line."""

import re

_NAME = re.compile(r"^FN\b[^:\n]{0,200}:(.*)", re.IGNORECASE | re.MULTILINE)
_VALUE = re.compile(
    r"^(?:item\d+\.)?(?:TEL|EMAIL|ORG|TITLE|ADR|URL|NOTE|X-WA-BIZ-\w{1,20})\b[^:\n]{0,200}:(.*)",
    re.IGNORECASE | re.MULTILINE,
)


def describe_vcard(vcard: str, name: str = "") -> str:
    """Return its name, or the one given, and then its numbers, addresses and notes."""
    name = name or "".join(_NAME.findall(vcard)[:1]).strip()
    values = filter(None, (value.strip("; \r") for value in _VALUE.findall(vcard)))
    return ": ".join(filter(None, (name, ", ".join(values))))
