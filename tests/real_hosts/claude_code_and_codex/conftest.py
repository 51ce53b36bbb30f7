import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex, CodexInScriptMode

DRIVERS = {"claude": ClaudeCode, "codex_plain": Codex, "codex_script": CodexInScriptMode}


@pytest.fixture(params=DRIVERS)
def bare_host(request, machine):
    """A host that has not heard of Lifeloop."""
    return DRIVERS[request.param](machine)


@pytest.fixture
def host(bare_host):
    bare_host.set_up()
    return bare_host
