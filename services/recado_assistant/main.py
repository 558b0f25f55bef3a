"""The assistant service."""

import anyio

from recado_assistant.service import Assistant, Intervals
from recado_core.config.settings import load_settings
from recado_core.errors import Refusal
from recado_core.logs import start_logging


def main() -> None:
    start_logging("assistant")
    settings = load_settings("assistant")
    if not settings.assistant_url:
        raise Refusal("The assistant has no model. Set RECADO_ASSISTANT_URL to an OpenAI-compatible base URL.")
    anyio.run(Assistant(settings, Intervals()).run)
