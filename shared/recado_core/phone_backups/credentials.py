"""The owner's key or password for a backup."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.decoding import decode_text

MAX_SECRET_BYTES = 4096
_KEY_DIGITS = 64
_JAVA_OBJECT = b"\xac\xed"  # the phone's own encrypted_backup.key, which ends with the key


@dataclass
class BackupCredentials:
    """What the owner gave, or a way to ask for it, which is used only if the backup turns out to be encrypted."""

    given: bytes | str = field(default="", repr=False)  # a file's bytes, or what was typed
    ask: Callable[[str, Callable[[str], bool]], str] | None = None  # with a prompt, and a test that the answer is whole

    def key(self) -> bytes:
        """Android's key, however its digits were grouped."""
        if isinstance(self.given, bytes) and self.given.startswith(_JAVA_OBJECT):
            return self.given[-32:]
        missing = _(
            "This backup is encrypted, and needs its 64-digit key. Give it in the console's form, or with "
            "--key-file FILE, or run the command in a terminal, which asks for it."
        )
        text = self._text(_("The backup's 64-digit key"), missing, lambda text: len(_digits_in(text)) >= _KEY_DIGITS)
        digits = _digits_in(text)
        if len(digits) != _KEY_DIGITS or not re.fullmatch(r"[0-9A-Fa-f]+", digits):
            sentence = _(
                "That is not a 64-digit key: a key has 64 characters, each 0 to 9 or a to f, and this has {count} "
                "letters and digits. A backup's password cannot open it."
            )
            raise Refusal(f"{sentence.format(count=len(digits))} {android_steps()}")
        return bytes.fromhex(digits)

    def passwords(self) -> list[bytes]:
        """An iPhone backup's password as it was given, and without the space that copying may have put around it."""
        missing = _(
            "This backup is encrypted, and needs the password that Finder or iTunes asked for. Give it in the "
            "console's form, or with --key-file FILE, or run the command in a terminal, which asks for it."
        )
        text = self._text(_("The backup's password"), missing, bool)
        return [each.encode(errors="surrogateescape") for each in dict.fromkeys([text.strip(), text.strip("\r\n")])]

    def _text(self, prompt: str, missing: str, is_whole: Callable[[str], bool]) -> str:
        if not self.given and self.ask:
            self.given = self.ask(prompt, is_whole)
        if not self.given:
            raise Refusal(missing)
        return decode_text(self.given) if isinstance(self.given, bytes) else self.given


def _digits_in(text: str) -> str:
    return re.sub(r"[^0-9A-Za-z]", "", text)


def android_steps() -> str:
    return _(
        "On the phone, open WhatsApp's Settings › Chats › Chat backup › End-to-end encrypted backup. If it is on, turn "
        "it off. Turn it on, choose the 64-digit key under More options, and keep the key. Then tap Back up, and copy "
        "the WhatsApp folder again."
    )
