"""Limits on the size of a request's body."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.types import Message, Receive


def limit_body(receive: Receive, max_bytes: int, too_large: Callable[[], Exception]) -> Receive:
    """Wrap an ASGI channel so that it raises `too_large()` once the body passes the limit."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > max_bytes:
            raise too_large()
        return message

    return receive_within_limit


async def read_body(request: Request, max_bytes: int, too_large: Callable[[], Exception]) -> bytes:
    """Read the whole body. One that declares a length past the limit is refused unread."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large()
    return await Request(request.scope, limit_body(request.receive, max_bytes, too_large)).body()
