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
    """While starting, these come from the machine: a full disk, or a folder that is someone else's."""
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"Recado could not start: {error.strerror}{place}. Mend that, and start it again.") from None
