"""`lifeloop setup` and `lifeloop doctor`."""

import sys
from argparse import SUPPRESS

from lifeloop.agents.doctor import examine
from lifeloop.agents.setup.connect import Outcome, Request, set_up
from lifeloop.cli.flags import check_field
from lifeloop.cli.output import STDOUT, print_bytes, print_field, print_json, print_result
from lifeloop.cli.parser import Parser
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS
from lifeloop.project.locate import find_project
from lifeloop.system.streams import is_terminal
from lifeloop.version import __version__


def setup_parser() -> Parser:
    example = f"lifeloop setup {DEFAULT_HOST} --dry-run"
    parser = Parser(["setup"], description=setup.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument("host", choices=sorted(HOSTS), help="The agent whose settings to change.")
    parser.add_argument(
        "--user", action="store_true", help="Change your own settings, which cover every project."
    )
    parser.add_argument("--dry-run", action="store_true", help="Show the changes, and make none.")
    parser.add_argument("--undo", action="store_true", help="Take out what this command adds.")
    parser.add_output_flags()
    parser.add_project_flag()
    parser.add_spec_flag()
    parser.add_settings()
    return parser


def setup(arguments: list[str]) -> int:
    """Add the hooks and the MCP server to a coding agent's settings."""
    parser = setup_parser()
    given = parser.read(arguments)
    settings = load_settings(given)
    if "field" in given:
        check_field(Outcome, given["field"])
    if "user" in given and "project" in given:
        parser.error("--user covers every project, so it takes no --project")
    request = Request(
        host=given["host"],
        project=None if "user" in given else find_project(given.get("project")),
        settings=settings,
        flags=given,
        dry_run="dry_run" in given,
        undo="undo" in given,
    )
    result = set_up(request)
    if "field" in given:
        print_field(result, given["field"])
    else:
        print_result(result, readable="json" not in given)
    return 0


def doctor_parser() -> Parser:
    description = f"{doctor.__doc__} It exits 0 when all is well, and otherwise 1."
    parser = Parser(["doctor"], description=description, epilog="example:\n  lifeloop doctor")
    parser.add_argument(
        "host",
        nargs="?",
        default=None,
        choices=sorted(HOSTS),
        help="By default, each one set up.",
    )
    parser.add_output_flags()
    # How one doctor asks which Lifeloop, and which state folder, a host's commands would get.
    parser.add_argument("--probe", help=SUPPRESS)
    parser.add_project_flag()
    parser.add_settings()
    return parser


def doctor(arguments: list[str]) -> int:
    """Check the path from a coding agent to Lifeloop, and say how to mend each fault."""
    given = doctor_parser().read(arguments)
    context = Context(load_settings(given))
    if "probe" in given:
        state_dir = context.settings.state_dir
        print_json({"version": __version__, "interpreter": sys.executable, "state_dir": state_dir})
        return 0
    report = examine(context, find_project(given.get("project")), given["host"])
    if "field" in given:
        check_field(type(report), given["field"])
        print_field(report, given["field"])
    elif "json" not in given and is_terminal(STDOUT):
        print_bytes(report.as_text().encode())
    else:
        print_json(report)
    return 0 if report.ok else 1
