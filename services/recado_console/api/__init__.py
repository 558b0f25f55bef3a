"""The owner's routes, which the CLI calls. They are mounted under `/api`, behind the owner's token."""

from recado_console.api import (
    archive,
    assistant,
    bridge,
    connecting,
    hiding,
    imports,
    preferences,
    sending,
    tokens,
    transcripts,
    vocabulary,
    webhooks,
)

ROUTERS = [
    assistant.router,
    archive.router,
    bridge.router,
    connecting.router,
    hiding.router,
    imports.router,
    preferences.router,
    sending.router,
    tokens.router,
    transcripts.router,
    vocabulary.router,
    webhooks.router,
]
