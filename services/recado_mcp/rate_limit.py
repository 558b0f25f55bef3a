"""A limit on requests that bring no valid token, for when the port is public."""

import time
from collections import OrderedDict
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import Scope

from recado_core.errors import Refusal

BURST, PER_SECOND = 200, 2
_ADDRESSES_REMEMBERED = 10_000


class RateLimit:
    """A token bucket for each client address. Use it from the event loop alone."""

    def __init__(self) -> None:
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def spend(self, scope: Scope) -> None:
        """Count a request, or refuse it if its address has none left."""
        # A tunnel adds the address that it saw after any that the client claims.
        forwarded = ",".join(Headers(scope=scope).getlist("x-forwarded-for")).rpartition(",")[2].strip()
        address, now = forwarded[:64] or (scope.get("client") or [""])[0], time.monotonic()
        full_at = max(self._full_at.get(address, now), now) + 1 / PER_SECOND
        if full_at - now > BURST / PER_SECOND:
            raise Refusal(
                "There were too many requests with no valid token. Wait a minute.", HTTPStatus.TOO_MANY_REQUESTS
            )
        self._full_at[address] = full_at
        self._full_at.move_to_end(address)
        if len(self._full_at) > _ADDRESSES_REMEMBERED:
            self._full_at.popitem(last=False)
