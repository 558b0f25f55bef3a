"""How a refusal ends a command or a service."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from recado_core.errors import Refusal


@contextmanager
def exit_on_refusal() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(1)


@contextmanager
def refusing_system_errors() -> Iterator[None]:
    """Turn an OSError at start, such as a full disk or someone else's folder, into a refusal."""
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"Recado could not start: {error.strerror}{place}. Fix that, and start it again.") from None
