"""The conformance suite's two scenarios for an authorization server."""

import re
import subprocess

import httpx2
import pytest

from tests.support.oauth import code_on, running_oauth
from tests.support.stack import free_ports

pytestmark = pytest.mark.interop


def test_the_authorization_scenarios_pass(db, node_options):
    db.admin.execute("""UPDATE preference SET chosen = '{"locale": "en"}'""")
    (port,) = free_ports(1)
    with running_oauth(db) as hosted, httpx2.Client(follow_redirects=True, trust_env=False) as browser:
        url, report = hosted.mcp_service.url, ""
        client_id = hosted.register(redirect_uris=[f"http://127.0.0.1:{port}/callback"]).json()["client_id"]
        command = ["conformance", "authorization", f"--url={url}", f"--port={port}"]
        command += [f"--client-id={client_id}", f"--resource={url}/mcp"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **node_options) as suite:
            for line in suite.stdout:
                report += line
                if link := re.search(rf"{url}/authorize\?\S+", line):
                    page = browser.get(link[0])
                    hosted.consent_form(code_on(page)).press("Give access")
                    browser.get(page.url)
    assert suite.returncode == 0 and "Total: 3 passed, 0 failed" in report, report
