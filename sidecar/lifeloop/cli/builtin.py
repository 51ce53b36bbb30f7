"""`hook`, `mcp` and `setup`. Each imports its own machinery, so no other command pays for it."""

from typing import Any

from lifeloop.cli.output import print_error, print_json, print_result, read_stdin
from lifeloop.cli.parser import Parser
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop_protocol.errors import InternalError, LifeloopError
from lifeloop_protocol.limits import MIB

HOOK_DEADLINE_S = 20


def _read(
    parser: Parser, arguments: list[str], *, takes_project: bool = True
) -> tuple[Context, dict[str, Any]]:
    from lifeloop.project.locate import find_project
    from lifeloop_protocol.notebook.common import InNotebook

    if takes_project:
        parser.add_argument(
            "--project", help="A folder in the project; the working one if left out."
        )
    parser.add_argument("--spec", default="default", help="Which of the project's notebooks.")
    parser.add_settings()
    given = parser.read(arguments)
    InNotebook(spec=given["spec"])  # Refuses a bad name now, and not on every later call.
    if takes_project:
        given["project"] = find_project(given.get("project"))
    return Context(load_settings(given)), given


def hook(arguments: list[str]) -> int:
    """Answer a Claude Code or Codex hook event on stdin: give the brief, or write the handoff."""
    import signal

    example = """echo '{"hook_event_name": "SessionStart", "cwd": "."}' | lifeloop hook"""
    parser = Parser(["hook"], description=hook.__doc__, epilog=f"example:\n  {example}")
    try:
        context, given = _read(parser, arguments, takes_project=False)
        signal.alarm(HOOK_DEADLINE_S)
        from lifeloop.agents.hook import answer_event

        if answer := answer_event(context, read_stdin(16 * MIB), given["spec"]):
            print_json(answer)
    except Exception as error:
        # Whatever it was, the status is 1: a host takes 2 as an order to block the compaction.
        print_error(error if isinstance(error, LifeloopError) else InternalError(repr(error)))
        return 1
    return 0


def mcp(arguments: list[str]) -> int:
    """Offer one project's notebook and todos to a model, as MCP tools on stdio."""
    import signal

    from lifeloop.core.extras import require_extra

    parser = Parser(["mcp"], description=mcp.__doc__, epilog="example:\n  lifeloop mcp --project .")
    context, given = _read(parser, arguments)
    require_extra("mcp")
    from lifeloop.agents.mcp.server import serve_tools
    from lifeloop.agents.mcp.tools import Toolbox

    # The SDK's read of stdin cannot be cancelled, and nothing of ours waits for a shutdown.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    serve_tools(Toolbox(context, given["project"], given["spec"]))
    return 0


def setup(arguments: list[str]) -> int:
    """Add the hooks and the MCP server to a project's settings for Claude Code or Codex."""
    from lifeloop.agents.setup import HOSTS, set_up

    examples = "examples:\n  lifeloop setup claude-code --dry-run\n  lifeloop setup codex --undo"
    parser = Parser(["setup"], description=setup.__doc__, epilog=examples)
    parser.add_argument("host", choices=HOSTS, help="The agent whose settings to change.")
    parser.add_argument("--dry-run", action="store_true", help="Show the changes, and make none.")
    parser.add_argument("--undo", action="store_true", help="Take out what this command adds.")
    parser.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
    context, given = _read(parser, arguments)
    choices = {"dry_run": "dry_run" in given, "undo": "undo" in given}
    outcome = set_up(
        context, HOSTS[given["host"]], given["project"].checkout, given["spec"], **choices
    )
    print_result(outcome, readable="json" not in given)
    return 0
