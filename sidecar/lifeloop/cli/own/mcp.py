"""`lifeloop mcp`, which gives a model its tools, and answers its host's hooks."""

import os

from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.core.failures import require_extra
from lifeloop.hosts.hook_contract import TRIAL_VARIABLE
from lifeloop.project.locate import find_project
from lifeloop.system.launchers import HAS_RELAY
from lifeloop.system.signals import end_at_interrupt

_listen_for_hooks = Named("lifeloop.cli.relay_server.listen_for_hooks")


def mcp_parser() -> Parser:
    parser = Parser(["mcp"], mcp.__doc__, "lifeloop mcp --project .")
    parser.add_project_flag()
    parser.add_argument("--host", help="The agent that starts it, whose hooks it then answers too.")
    parser.add_spec_flag()
    return parser


def mcp(arguments: list[str]) -> int:
    """Offer one project's notebook and todos to a model, as MCP tools on stdio."""
    given = mcp_parser().read(arguments)
    context = Context(settings_for("mcp", given))
    project = find_project(given.get("project"))
    require_extra("mcp")
    from lifeloop.agents.mcp.server import serve_tools

    # The SDK's read of stdin cannot be cancelled, and nothing of ours waits for a shutdown.
    end_at_interrupt()
    os.chdir(project.checkout)  # Work is done where the caller is.
    if HAS_RELAY and "host" in given and not os.environ.get(TRIAL_VARIABLE):
        _listen_for_hooks(context)
    serve_tools(context, project, given.get("spec", "default"))
    return 0
