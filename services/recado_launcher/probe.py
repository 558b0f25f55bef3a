"""Whether anything listens at an address."""

import socket
from urllib.parse import urlsplit

ANSWER_SECONDS = 2


def answers(url: str) -> bool:
    address = urlsplit(url)
    try:
        socket.create_connection((address.hostname, address.port or 80), ANSWER_SECONDS).close()
    except OSError:
        return False
    return True
