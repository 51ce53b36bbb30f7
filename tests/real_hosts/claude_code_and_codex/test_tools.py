"""The MCP tools are at hand, and know who calls them."""


def test_the_daily_tools_need_no_search(host):
    # The call waits for the server, which may still be starting at the first request.
    offered = host.tools_at_hand(host.ask("Start.", host.mcp("resume")).last)
    assert {"requirement_add", "plan_create", "step_update", "step_prove"} <= offered


def test_a_call_knows_its_session_without_being_told(host, machine):
    host.ask("An earlier session.")
    host.ask("Never touch billing.", host.mcp("requirement_add", text="Never touch billing."))
    (requirement,) = machine.lifeloop("notebook", "requirement", "list")["requirements"]
    assert requirement["source"] == {"session_id": host.latest_session_id(), "turn": 1}
