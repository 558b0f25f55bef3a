"""Ways into a running stack, for the suites that try it as a whole."""

import httpx2
import redis

from recado_launcher.secrets import file_of
from tests.support.stack import AGENT_TOKEN


def rest_of(stack):
    """An HTTP client for the agent's tools."""
    headers = {"Authorization": f"Bearer {AGENT_TOKEN}"}
    return httpx2.Client(base_url=f"{stack.mcp_url}/api", headers=headers, timeout=60, verify=False)


def redis_of(stack):
    return redis.Redis.from_url(file_of(stack.settings, "ingest", "redis_url").read_text(), protocol=2, retry=None)
