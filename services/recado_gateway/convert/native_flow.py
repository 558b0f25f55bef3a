"""The JSON inside interactive buttons and their answers, as words: links, menus, Pix keys, charges, filled-in forms."""

import json
import re
from collections.abc import Iterator
from typing import Any

from recado_core.events import MAX_TEXT
from recado_core.text.characters import storable
from recado_gateway.convert.parts import price

PAYMENTS = frozenset({"payment_info", "review_and_pay", "review_order", "payment_method", "payment_status"})

# The keys of values that only programs read. All others count as words, so that a new kind of button is still read.
_FOR_PROGRAMS = re.compile(
    r"id|type|.*(?<!reference)_id|.*(?<!key)_type|.*(?:token|version|timestamp|payload|signature)|flow_(?!cta).*"
    r"|webview.*|currency|referral|mode|icon|image|merchant_url|payment_configuration|configuration_name"
)
_PAYMENT_METHODS = {"pix_static_code": "Pix", "pix_dynamic_code": "Pix", "boleto": "Boleto"}
_DEEPEST = 12
_LONGEST_KEY = 100


def words_in(parameters: str, name: str = "", *, with_keys: bool = False) -> list[str]:
    """Return the words in a button's parameters. `with_keys` is for answers, whose keys name a form's fields."""
    try:
        values = json.loads(parameters) if len(parameters) <= MAX_TEXT else None
    except (ValueError, RecursionError):
        return []
    if not isinstance(values, dict):
        return []
    if name == "payment_info":  # a bare key, wrapped in an empty order that the phone does not show
        values = {key: value for key, value in values.items() if key not in ("order", "reference_id")}
    currency = values.get("currency")
    found = _walk(values, "", currency[:3] if isinstance(currency, str) else "", 0)
    return [storable(f"{key}: {word}" if with_keys else word) for key, word in found if word]


def _walk(value: Any, key: str, currency: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _DEEPEST or _FOR_PROGRAMS.fullmatch(key):
        return
    if isinstance(value, dict) and value.keys() >= {"value", "offset"}:
        amount = price(currency, value["value"], value["offset"])
        yield key, f"{key.removesuffix('_amount')} {amount}" if amount and key != "amount" else amount
    elif isinstance(value, dict):
        yield key, _PAYMENT_METHODS.get(key, "")
        for inner, part in value.items():
            yield from _walk(part, inner[:_LONGEST_KEY], currency, depth + 1)
    elif isinstance(value, list):
        for part in value:
            yield from _walk(part, key, currency, depth + 1)
    elif isinstance(value, str):
        yield key, value
    elif value and not isinstance(value, bool):
        yield key, f"×{value}" if key == "quantity" else str(value)
