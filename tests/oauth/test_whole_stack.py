"""OAuth under `recado up`, with the key that setup makes and each service in a process of its own."""

import httpx2
import pytest

from tests.support.console import Visitor
from tests.support.oauth import Hosted
from tests.support.stack import OWNER_TOKEN, free_ports, running_demo

pytestmark = pytest.mark.slow


def test_a_grant_reads_outlives_a_restart_and_is_revoked_from_the_terminal():
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with (
        running_demo(transcription="off", oauth=True, mcp_port=port, mcp_url=url) as stack,
        Visitor(stack.console_url) as owner,
        httpx2.Client(base_url=url, trust_env=False) as browser,
    ):
        hosted = Hosted(None, owner.sign_in(OWNER_TOKEN), browser)
        client_id, tokens = hosted.grant()
        stack.wait_to_read("Aceita pet?", chat="Carla")
        with stack.agent(tokens["access_token"], "/mcp") as agent:
            assert "Aceita pet?" in agent.call("read_messages", chat="Carla")

        stack.stop()
        stack.start("--demo")
        stack.wait_until_open()
        renewed = hosted.refresh(client_id, tokens["refresh_token"]).json()["access_token"]
        assert hosted.status_with(renewed) == 200

        name = stack.run("token", "list").stdout.splitlines()[-1].partition(" | ")[0]
        stack.run("token", "revoke", name, "--yes")
        assert hosted.status_with(renewed) == 401
