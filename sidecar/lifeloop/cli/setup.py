"""`lifeloop setup`."""

from lifeloop.cli.agent_flags import add_project_flag, read_with_spec
from lifeloop.cli.output import print_result
from lifeloop.cli.parser import Parser


def setup(arguments: list[str]) -> int:
    """Add the hooks and the MCP server to a coding agent's settings."""
    from lifeloop.agents.setup.connect import Request, set_up
    from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS
    from lifeloop.project.locate import find_project

    example = f"lifeloop setup {DEFAULT_HOST} --dry-run"
    parser = Parser(["setup"], description=setup.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument("host", choices=sorted(HOSTS), help="The agent whose settings to change.")
    parser.add_argument(
        "--user", action="store_true", help="Change your own settings, which cover every project."
    )
    parser.add_argument("--dry-run", action="store_true", help="Show the changes, and make none.")
    parser.add_argument("--undo", action="store_true", help="Take out what this command adds.")
    parser.add_argument("--json", action="store_true", help="Print JSON even on a terminal.")
    add_project_flag(parser)
    context, given = read_with_spec(parser, arguments)
    if "user" in given and "project" in given:
        parser.error("--user covers every project, so it takes no --project")
    if not any(argument.partition("=")[0] == "--spec" for argument in arguments):
        del given["spec"]  # Its default must not replace the spec that is installed.
    request = Request(
        host=given["host"],
        project=None if "user" in given else find_project(given.get("project")),
        settings=context.settings,
        flags=given,
        dry_run="dry_run" in given,
        undo="undo" in given,
    )
    print_result(set_up(request), readable="json" not in given)
    return 0


SETUP_COMMANDS = (setup,)
