import json
import select
import subprocess

import pytest
from mcp.shared.exceptions import MCPError

from recado_launcher.invocation import program
from tests.support.mcp_service import relayed_agent, running_mcp_service
from tests.support.reading import said
from tests.support.samples import message
from tests.support.servers import AGENT_TOKEN
from tests.support.stack import free_ports


def test_the_relay_needs_only_a_url_and_a_token_and_outlives_a_restart(db):
    db.store(message())
    (port,) = free_ports(1)
    with running_mcp_service(db, mcp_port=port) as mcp_service:
        relay = relayed_agent(mcp_service.url, AGENT_TOKEN, mode="legacy")
        agent = relay.__enter__()
    try:
        with pytest.raises(MCPError, match="not answering"):
            agent.call("read_messages")
        with running_mcp_service(db, mcp_port=port):
            assert said(agent.call("read_messages")) == ["Ana Souza: olá"]
    finally:
        relay.__exit__(None, None, None)


def test_a_wrong_token_and_a_broken_line_each_get_an_error(mcp_service, tmp_path):
    command = [program(), "mcp", "--url", f"{mcp_service.url}/mcp", "--token", "wrong"]
    lines = 'nonsense\n{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n'
    done = subprocess.run(
        command, input=lines, capture_output=True, text=True, env={"RECADO_HOME": tmp_path}, check=True
    )
    broken, refused = map(json.loads, done.stdout.splitlines())
    assert broken["error"]["code"] == -32700 and refused["id"] == 7 and "valid token" in refused["error"]["message"]


def test_the_relay_exits_when_its_parent_is_killed_and_its_input_stays_open(mcp_service, tmp_path):
    command = [program(), "mcp", "--url", mcp_service.url, "--token", AGENT_TOKEN]
    shell = ["/bin/sh", "-c", '"$@"; true', "sh", *command]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": {"RECADO_HOME": tmp_path}}
    with subprocess.Popen(shell, **options) as parent:
        parent.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        parent.stdin.flush()
        assert json.loads(parent.stdout.readline())["id"] == 1
        parent.kill()
        assert select.select([parent.stdout], [], [], 20)[0] and parent.stdout.read() == b""
