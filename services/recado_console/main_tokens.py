"""Replaces the owner's token or the agent's, at once and across restarts: setup reads what is recorded here."""

from recado_core.config.settings import PREFIX, MainToken, Settings
from recado_core.db.connection import Connection
from recado_core.people.tokens import digest_of, new_secret, set_main_token
from recado_core.storage.atomic_write import write_text_atomically


def replace_token(name: MainToken, connection: Connection, settings: Settings) -> None:
    """Replace a token for good. A new owner's token ends every session and link, which are keyed with the old one."""
    record, token = settings.replacement_file(name), new_secret()
    replaced = {digest_of(getattr(settings, name))}
    if record.exists():
        previous, *earlier = record.read_text().split("\n")
        replaced |= {digest_of(previous), *earlier}
    for_commands = settings.secrets_folder("console") / f"{PREFIX}{name}".lower()
    for path, text in ((record, "\n".join([token, *sorted(replaced)])), (for_commands, token)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_text_atomically(path, text)
    if name == "agent_token":
        set_main_token(connection, token)
    setattr(settings, name, token)
