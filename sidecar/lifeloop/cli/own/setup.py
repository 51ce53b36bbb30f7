"""`lifeloop setup` and `lifeloop doctor`."""

from argparse import SUPPRESS
from functools import partial

from msgspec.structs import replace

from lifeloop.agents.doctor import Report, examine
from lifeloop.agents.setup.connect import Outcome, Request, set_up
from lifeloop.agents.trials import this_installation
from lifeloop.cli.flags import check_field
from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import STDIN, STDOUT, print_bytes, print_json, print_result
from lifeloop.cli.parser import Parser
from lifeloop.cli.readable import agrees, view_of
from lifeloop.cli.state_folders import settings_for
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS
from lifeloop.journal.importing import has_past_sessions
from lifeloop.journal.retention import remember_bounds
from lifeloop.project.locate import Project, find_project
from lifeloop.routing import find_route
from lifeloop.system.streams import is_terminal
from lifeloop.upkeep.following import follow
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import IMPORT, ImportJournal


def _parser(name: str, description: str | None, example: str, which_host: str) -> Parser:
    parser = Parser([name], description, example, usage="[HOST] [flags]")
    parser.add_argument("host", nargs="?", default=None, choices=sorted(HOSTS), help=which_host)
    parser.add_output_flags()
    parser.add_project_flag()
    return parser


def setup_parser() -> Parser:
    which_host = "The agent whose settings to change. By default, each one that is installed."
    parser = _parser("setup", setup.__doc__, f"lifeloop setup {DEFAULT_HOST} --dry-run", which_host)
    parser.add_switch("--user", "Change your own settings, which cover every project.")
    parser.add_switch("--dry-run", "Show the changes, and make none.")
    parser.add_switch("--undo", "Take out what this command adds.")
    parser.add_spec_flag()
    return parser


def setup(arguments: list[str]) -> int:
    """Add the hooks and the MCP server to a coding agent's settings."""
    parser = setup_parser()
    given = parser.read(arguments)
    settings = load_settings(given)
    check_field(Outcome, given.get("field"))
    if "user" in given and "project" in given:
        parser.error("--user covers every project, so it takes no --project")
    project = None if "user" in given else find_project(given.get("project"))
    request = Request(project, settings, given, dry_run="dry_run" in given, undo="undo" in given)
    result = set_up(given["host"], request)
    print_result(result, given, partial(view_of, result))
    if result.state_dir and not request.dry_run:
        context = Context(replace(settings, state_dir=result.state_dir))
        if project and settings.journal_limits:
            follow(context, project.checkout, may_write=True)
            remember_bounds(context, printable(project.repository))
        if is_terminal(STDIN) and is_terminal(STDOUT) and not given.keys() & {"json", "field"}:
            _offer_import(context, project)
    return 0


def _offer_import(context: Context, project: Project | None) -> None:
    if not (context.settings.keeps_journal and has_past_sessions()):
        return
    whose = "this project's" if project else "every project's"
    if not agrees(f"Read {whose} past sessions from your agents' logs into the journal?"):
        print_bytes(b"Nothing was read. `lifeloop journal import` does it at any time.\n")
        return
    params = ImportJournal(project=project.checkout if project else None, all_projects=not project)
    run_and_print(context, find_route(IMPORT.name), params, {})


def doctor_parser() -> Parser:
    description = f"{doctor.__doc__} It exits 0 when all is well, and otherwise 1."
    parser = _parser("doctor", description, "lifeloop doctor", "By default, each one set up.")
    # How one doctor asks which Lifeloop, and which state folder, a host's commands would get.
    parser.add_argument("--probe", help=SUPPRESS)
    return parser


def doctor(arguments: list[str]) -> int:
    """Check the path from a coding agent to Lifeloop, and say how to mend each fault."""
    given = doctor_parser().read(arguments)
    context = Context(settings_for("hook", given))
    if "probe" in given:
        print_json(this_installation(context))
        return 0
    check_field(Report, given.get("field"))
    report = examine(context, find_project(given.get("project")), given["host"])
    print_result(report, given, report.as_lines)
    return 0 if report.ok else 1
