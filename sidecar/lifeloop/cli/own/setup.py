"""`lifeloop setup` and `lifeloop doctor`."""

from argparse import SUPPRESS
from functools import partial
from threading import Thread

from msgspec.structs import replace

from lifeloop.agents.doctor import examine
from lifeloop.agents.setup.connect import Outcome, Request, hosts_to_set_up, set_up
from lifeloop.agents.trials import this_installation
from lifeloop.cli.flags import check_field
from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import STDIN, STDOUT, print_bytes, print_field, print_json, print_result
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import DEFAULT_HOST, HOSTS
from lifeloop.journal.importing import has_past_sessions
from lifeloop.journal.retention import remember_bounds
from lifeloop.project.locate import Project, find_project
from lifeloop.routing import find_route
from lifeloop.system.streams import is_terminal, read_some
from lifeloop.upkeep.following import follow
from lifeloop_protocol.errors import printable
from lifeloop_protocol.journal import IMPORT, ImportJournal

ANSWER_WAIT_S = 120


def setup_parser() -> Parser:
    example = f"lifeloop setup {DEFAULT_HOST} --dry-run"
    parser = Parser(["setup"], description=setup.__doc__, epilog=f"example:\n  {example}")
    parser.add_argument(
        "host",
        nargs="?",
        default=None,
        choices=sorted(HOSTS),
        help="The agent whose settings to change. By default, each one that is installed.",
    )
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
    project = None if "user" in given else find_project(given.get("project"))
    dry_run, undo = "dry_run" in given, "undo" in given
    asked = partial(Request, project=project, settings=settings, flags=given, dry_run=dry_run)
    hosts = [given["host"]] if given["host"] else hosts_to_set_up(project, undo=undo)
    result = set_up([asked(host=host, undo=undo) for host in hosts])
    if "field" in given:
        print_field(result, given["field"])
    else:
        print_result(result, readable="json" not in given)
    if result.state_dir and not dry_run:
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
    print_bytes(
        f"Read {whose} past sessions from your agents' logs into the journal? [y/N] ".encode()
    )
    answers: list[bytes] = []
    reader = Thread(target=lambda: answers.append(read_some(STDIN, 100)), daemon=True)
    reader.start()
    reader.join(ANSWER_WAIT_S)
    if b"".join(answers).strip().lower() not in (b"y", b"yes"):
        print_bytes(b"Nothing was read. `lifeloop journal import` does it at any time.\n")
        return
    params = ImportJournal(
        project=project.checkout if project else None,
        all_projects=not project,
    )
    run_and_print(context, find_route(IMPORT.name), params, readable=True)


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
    context = Context(settings_for("hook", given))
    if "probe" in given:
        print_json(this_installation(context))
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
