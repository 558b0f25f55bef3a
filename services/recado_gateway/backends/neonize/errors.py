"""The library's errors, which reach us only as text."""

import re

NOT_READY = "the session is not ready"
NO_ANSWER = "the session gave no answer"
EMPTY_ANSWER = "Function returned nothing"
FILE_GONE = re.compile(r"status code (403|404|410)")

_SERVER_CODE = re.compile(r"server returned error (\d{1,6})")
# Each of these happens before the message is written to the socket.
_BEFORE_SENDING = (
    NOT_READY,
    "failed to send message node: websocket not connected",
    "failed to get device list",
    "failed to get user info",
    "no LID found",
    "failed to get group members",
    "the store doesn't contain a device JID",
)


class CallFailed(Exception):
    """Never log its text, which can hold a number or the proxy's password."""

    @property
    def server_code(self) -> int | None:
        found = _SERVER_CODE.search(str(self))
        return int(found[1]) if found else None

    @property
    def is_not_in_group(self) -> bool:
        return any(words in str(self) for words in ("not participating in that group", "that group does not exist"))

    @property
    def cause_before_sending(self) -> str | None:
        return next((cause for cause in _BEFORE_SENDING if cause in str(self)), None)
