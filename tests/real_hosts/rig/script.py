"""What the mock model is told to answer: a list of replies, one for each request of the agent."""

from msgspec import Struct


class Call(Struct):
    """One call of a tool. Its arguments are text for a tool that takes a script."""

    tool: str
    arguments: dict | str
    namespace: str | None = None


class Reply(Struct):
    """One message of the model. A host compacts when `tokens_used` nears its context window."""

    calls: list[Call] = []
    text: str = "Done."
    tokens_used: int = 100
    waits_for_sub_agent: bool = False


class Script(Struct):
    """The replies to the agent and to its sub-agent. Once a list runs out, the reply is `Done.`"""

    agent: list[Reply] = []
    sub_agent: list[Reply] = []


# The task that a driver gives a sub-agent, by which the mock knows the sub-agent's requests.
SUB_AGENT_TASK = "Survey the exporters for me."
# The summary keeps nothing, so whatever outlasts a compaction was kept by someone else.
SUMMARY = "The mock model remembers nothing."
# As a call's `file_path`, it stands for the file in which the host asks for a plan.
PLAN_FILE = "the plan file"
# As an argument, it stands for the token of the lease that the agent was last given.
LEASE = "the lease"
