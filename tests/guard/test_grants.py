import pytest
from mcp.types import ElicitResult

from tests.support.oauth import running_oauth


@pytest.fixture(scope="module")
def hosted(shared_guard):
    with running_oauth(shared_guard.db, home=shared_guard.settings.home) as hosted:
        yield hosted


@pytest.mark.parametrize("approval", ["client", "relay", "owner"])
def test_a_hosted_apps_message_waits_for_the_owner_in_every_mode_and_outlives_a_refresh(guard, hosted, approval):
    async def yes(context, params):
        return ElicitResult(action="accept", content={"send": True})

    guard.choose(approval=approval)
    client_id, tokens = hosted.grant(read_only=None, name="claude")
    call = {"chat": "Ana", "text": "oi"}
    call["code"] = hosted.mcp_service.json("prepare_message", token=tokens["access_token"], **call)["code"]
    guard.clock.skip(5)
    access = hosted.refresh(client_id, tokens["refresh_token"]).json()["access_token"]
    with hosted.mcp_service.client(token=access, elicitation_callback=yes) as agent:
        assert "/waiting/" in agent.call("send_message", **call) and guard.gateway.sent == []
    guard.owner.approve(call["code"])
    sent = hosted.mcp_service.json("send_message", token=access, **call)
    assert sent["number"] == guard.db.value("SELECT id FROM message WHERE from_me") and len(guard.gateway.sent) == 1
    assert guard.db.rows("SELECT token_name, decided_by FROM audit WHERE event = 'sent'") == [("claude", "owner")]
