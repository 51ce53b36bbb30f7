"""The commands that are not methods. A function's docstring is its command's summary.

Each imports its own machinery, so that no other command pays for it.
"""

import os
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import print_error, print_json, print_result, read_stdin
from lifeloop.cli.parser import Parser
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.routing import find_route
from lifeloop_protocol.errors import LimitExceeded
from lifeloop_protocol.limits import MIB

HOOK_DEADLINE_S = 20
MAX_HOOK_EVENT_BYTES = 16 * MIB


def serve(arguments: list[str]) -> int:
    """Answer JSON-RPC 2.0 on stdin and stdout until the input ends."""
    parent_pid = os.getppid()  # Before the slow imports, during which the parent might die.
    parser = Parser(
        ["serve"],
        description=f"{serve.__doc__} Send one JSON value a line, or Content-Length frames.",
        epilog="example:\n"
        """  echo '{"jsonrpc": "2.0", "id": 1, "method": "sidecar.info"}' | lifeloop serve""",
    )
    parser.add_settings(show_all=True)
    context = Context(load_settings(parser.read(arguments)))
    from lifeloop.server import lifetime

    return lifetime.serve(context, parent_pid)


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
    return run_and_print(context, route, params, readable=False)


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


def setup(arguments: list[str]) -> int:
    """Add the hooks and the MCP server to a project's settings for a coding agent."""
    from lifeloop.agents.setup import set_up
    from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS
    from lifeloop.project.locate import find_project

    example = f"lifeloop setup {DEFAULT_HOST} --dry-run"
    parser = Parser(["setup"], description=setup.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument("host", choices=sorted(HOSTS), help="The agent whose settings to change.")
    parser.add_argument("--dry-run", action="store_true", help="Show the changes, and make none.")
    parser.add_argument("--undo", action="store_true", help="Take out what this command adds.")
    parser.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
    _add_project_flag(parser)
    context, given = _read_with_spec(parser, arguments)
    project = find_project(given.get("project"))
    choices = {"dry_run": "dry_run" in given, "undo": "undo" in given}
    outcome = set_up(context, given["host"], project, given["spec"], **choices)
    print_result(outcome, readable="json" not in given)
    return 0


def hook(arguments: list[str]) -> int:
    """Answer a coding agent's hook event on stdin: give the brief, or write the handoff."""
    import signal

    from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS

    example = """echo '{"hook_event_name": "SessionStart", "cwd": "."}' | lifeloop hook"""
    parser = Parser(["hook"], description=hook.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument(
        "--host", choices=sorted(HOSTS), default=DEFAULT_HOST, help="The agent that sent it."
    )
    try:
        context, given = _read_with_spec(parser, arguments)
        signal.alarm(HOOK_DEADLINE_S)
        from lifeloop.agents.hook import answer_event

        event = read_stdin(MAX_HOOK_EVENT_BYTES)
        if answer := answer_event(context, given["host"], event, given["spec"]):
            print_json(answer)
    except Exception as error:
        # Whatever it was, the status is 1: a host takes 2 as an order to block the compaction.
        print_error(as_lifeloop_error(error))
        return 1
    return 0


def mcp(arguments: list[str]) -> int:
    """Offer one project's notebook and todos to a model, as MCP tools on stdio."""
    import signal

    from lifeloop.core.extras import require_extra
    from lifeloop.project.locate import find_project

    parser = Parser(["mcp"], description=mcp.__doc__, epilog="example:\n  lifeloop mcp --project .")
    _add_project_flag(parser)
    context, given = _read_with_spec(parser, arguments)
    project = find_project(given.get("project"))
    require_extra("mcp")
    from lifeloop.agents.mcp.server import serve_tools
    from lifeloop.agents.mcp.tool import Workplace

    # The SDK's read of stdin cannot be cancelled, and nothing of ours waits for a shutdown.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.chdir(project.checkout)  # Work is done where the caller is.
    serve_tools(Workplace(context, project, given["spec"]))
    return 0


def _add_project_flag(parser: Parser) -> None:
    parser.add_argument("--project", help="A folder in the project; the working one if left out.")


def _read_with_spec(parser: Parser, arguments: list[str]) -> tuple[Context, dict[str, Any]]:
    """Add `--spec` and the settings to a parser, and read the arguments."""
    from lifeloop_protocol.notebook.common import InNotebook

    parser.add_argument("--spec", default="default", help="Which of the project's notebooks.")
    parser.add_settings()
    given = parser.read(arguments)
    InNotebook(spec=given["spec"])  # Refuses a bad name now, and not on every later call.
    return Context(load_settings(given)), given


OWN_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    command.__name__: command for command in (serve, call, run, setup, hook, mcp)
}
