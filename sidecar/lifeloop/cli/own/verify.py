"""`lifeloop verify`: runs the checks of finished todos again, each as a `lifeloop run`."""

import os
import shlex
import subprocess
import sys

from lifeloop.cli.output import STDERR, print_lines, print_result
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.config import as_variables
from lifeloop.core.context import Context
from lifeloop.project.locate import find_project
from lifeloop.shell.lines import under_lifeloop_run
from lifeloop.work.watching import checks_to_verify
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.identifiers import check_identifiers

_MAX_TODOS_NAMED = 10


def verify_parser() -> Parser:
    parser = Parser(["verify"], verify.__doc__, "lifeloop verify", usage="[TODO ...] [flags]")
    parser.add_argument("todo_ids", nargs="*", metavar="TODO", help="Else all that have landed.")
    parser.add_argument("--goal-id", metavar="TEXT", help="Else the project's one open goal.")
    parser.add_output_flags()
    return parser


def verify(arguments: list[str]) -> int:
    """Run each check of the todos that have landed, once in this checkout, and record the runs."""
    given = verify_parser().read(arguments)
    todo_ids = given.get("todo_ids", [])
    check_identifiers(goal_id=given.get("goal_id"))
    for todo_id in todo_ids:
        check_identifiers(todo_id=todo_id)
    context = Context(settings_for("verify", given))
    checks = checks_to_verify(context, given.get("goal_id"), todo_ids)
    context.close()
    if not checks:  # A verdict must not pass when nothing ran.
        which = "None of these todos" if todo_ids else "No todo that has landed"
        raise PreconditionFailed(f"{which} has a check, so nothing was verified")
    settings = as_variables(given | {"state_dir": context.settings.state_dir})
    results = []
    for command, ids in checks.items():
        named = ", ".join(ids[:_MAX_TODOS_NAMED]) + (", …" if ids[_MAX_TODOS_NAMED:] else "")
        print_lines([f"$ {command}    # {named}"], STDERR)
        # Its output goes to stderr, so that stdout is the verdict alone. Like `run`, it has no
        # deadline: how long a check may take is its user's business.
        status = subprocess.call(
            [sys.executable, "-P", "-m", "lifeloop", "run", "--", *_words_of(command)],
            cwd=find_project(None).checkout,
            env=os.environ | settings,
            stdout=STDERR,
        )
        results.append({"command": command, "todo_ids": ids, "exit_status": status})
    failed = [each for each in results if each["exit_status"]]
    verdict = {"passed": len(results) - len(failed), "failed": failed}
    print_result(verdict, given, lambda: [_in_words(len(failed), len(results))])
    return 1 if failed else 0


def _in_words(failed: int, total: int) -> str:
    if not failed:
        return "Every check passed. Once all the work is done, run `lifeloop work goal close`."
    which = f"{failed} of {total} checks" if total > 1 else "The check"
    return f"{which} failed. Mend that, or reopen a todo on `lifeloop board`; then verify again."


def _words_of(command: str) -> list[str]:
    if sys.platform == "win32":
        return ["powershell", "-NoProfile", "-Command", command]
    try:
        return shlex.split(under_lifeloop_run(command))[3:]
    except ValueError:  # Bash says what is wrong with it.
        return ["bash", "-c", command]
