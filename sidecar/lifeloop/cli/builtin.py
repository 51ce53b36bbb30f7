"""The commands that are not methods. A function's docstring is its command's summary.

Each imports its own machinery, so that no other command pays for it.
"""

import os
from codecs import BOM_UTF8
from collections.abc import Callable

from lifeloop.cli.agent_flags import add_project_flag, read_with_spec
from lifeloop.cli.fields import add_field_flag
from lifeloop.cli.hook import hook
from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import read_stdin
from lifeloop.cli.parser import Parser
from lifeloop.cli.setup import SETUP_COMMANDS
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.routing import find_route
from lifeloop.system.signals import end_at_interrupt
from lifeloop_protocol.errors import LimitExceeded


def serve(arguments: list[str]) -> int:
    """Answer JSON-RPC 2.0 on stdin and stdout until the input ends."""
    from lifeloop.system.host import Host

    host = Host()  # Before the slow imports, during which the host might die.
    parser = Parser(
        ["serve"],
        description=f"{serve.__doc__} Send one JSON value a line, or Content-Length frames.",
        epilog="example:\n"
        """  echo '{"jsonrpc": "2.0", "id": 1, "method": "sidecar.info"}' | lifeloop serve""",
    )
    parser.add_settings(show_all=True)
    context = Context(load_settings(parser.read(arguments)))
    from lifeloop.server import lifetime

    return lifetime.serve(context, host)


def call(arguments: list[str]) -> int:
    """Run any method with JSON params, and print its result."""
    parser = Parser(
        ["call"],
        description=call.__doc__,
        epilog="""examples:\n  lifeloop call continuation.list '{"thread": "chat-7"}'\n"""
        "  lifeloop call continuation.put - < request.json",
    )
    parser.add_argument("method", metavar="METHOD", help="A name such as sidecar.info.")
    parser.add_argument("params", metavar="JSON", nargs="?", help="Params, or - to read stdin.")
    add_field_flag(parser)
    parser.add_settings(show_all=True)
    given = parser.read(arguments)
    context = Context(load_settings(given))
    route = find_route(given["method"])
    encoded = os.fsencode(given.get("params", ""))
    if encoded == b"-":
        most = context.limits.max_frame_bytes
        encoded = read_stdin(most)
        if len(encoded) > most:
            raise LimitExceeded("The params are too large", limit="max_frame_bytes", max=most)
    params = route.method.decode(encoded.removeprefix(BOM_UTF8).strip())
    return run_and_print(context, route, params, readable=False, field=given.get("field"))


def run(arguments: list[str]) -> int:
    """Run a command, and record it so that a step or a todo can cite it as proof."""

    parser = Parser(
        ["run"],
        usage="%(prog)s [flags] -- COMMAND ...",
        description=f"{run.__doc__} Its streams, exit status and signals pass through.",
        epilog="example:\n  lifeloop run -- make test",
    )
    parser.add_settings()
    # Ours are the flags at the start, each with its value. The rest is never read as ours.
    split = 0
    while split < len(arguments) and arguments[split].startswith("-") and arguments[split] != "--":
        split += 1 if "=" in arguments[split] else 2
    given = parser.read(arguments[:split])
    command = (
        arguments[split + 1 :] if arguments[split : split + 1] == ["--"] else arguments[split:]
    )
    if not command:
        parser.error("Give a command after --")
    from lifeloop.cli.run import run_and_record

    return run_and_record(Context(load_settings(given)), command)


def mcp(arguments: list[str]) -> int:
    """Offer one project's notebook and todos to a model, as MCP tools on stdio."""
    from lifeloop.core.extras import require_extra
    from lifeloop.project.locate import find_project

    parser = Parser(["mcp"], description=mcp.__doc__, epilog="example:\n  lifeloop mcp --project .")
    add_project_flag(parser)
    parser.add_argument("--host", help="The agent that starts it.")
    context, given = read_with_spec(parser, arguments)
    project = find_project(given.get("project"))
    require_extra("mcp")
    from lifeloop.agents.mcp.server import serve_tools
    from lifeloop.agents.mcp.tool import Workplace

    # The SDK's read of stdin cannot be cancelled, and nothing of ours waits for a shutdown.
    end_at_interrupt()
    os.chdir(project.checkout)  # Work is done where the caller is.
    serve_tools(Workplace(context, project, given["spec"]))
    return 0


def board(arguments: list[str]) -> int:
    """Watch and steer the project's work on a live screen. Piped, print it as JSON."""
    from lifeloop.cli.board import run_board

    return run_board(arguments, board.__doc__ or "")


def proxy(arguments: list[str]) -> int:
    """Give a stateless Responses API backend a durable previous_response_id."""
    from lifeloop.cli.proxy import run_proxy

    return run_proxy(arguments, proxy.__doc__ or "")


def completion(arguments: list[str]) -> int:
    """Print a script that makes your shell complete Lifeloop's commands and flags."""
    from lifeloop.cli.completion import run_completion

    return run_completion(arguments, completion.__doc__ or "", OWN_COMMANDS)


OWN_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    command.__name__: command
    for command in (serve, call, run, board, proxy, *SETUP_COMMANDS, hook, mcp, completion)
}
