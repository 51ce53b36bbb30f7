"""`lifeloop board` and `memory`: each opens a screen on a terminal, and otherwise prints JSON."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from lifeloop.agents.callers import operator
from lifeloop.cli.flags import add_flags, flags_of, params_from
from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import STDERR, STDIN, STDOUT
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.client import Client, ClientError
from lifeloop.config import as_variables
from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.locate import find_project
from lifeloop.routing import find_route
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.journal import SESSIONS
from lifeloop_protocol.work.board import BOARD

# How many items of each group the board can scroll through. A search reaches the rest.
_BOARD_LIMIT = 200
_AS_JSON = {"json": True}
_BOARD_FLAGS = flags_of(BOARD, without={"unless_stamp"})
_MEMORY_FLAGS = flags_of(SESSIONS)
# By name, since Textual is slow to load and a piped command does without it.
_board_app = Named("lifeloop.board.app.BoardApp")
_memory_app = Named("lifeloop.memory.app.MemoryApp")


def board_parser() -> Parser:
    parser = Parser(["board"], board.__doc__, "lifeloop board")
    parser.add_argument("--operator-id", metavar="NAME", help="Who decides; else your login name.")
    add_flags(parser, _BOARD_FLAGS)
    parser.add_output_flags()
    return parser


def board(arguments: list[str]) -> int:
    """Watch and steer the project's work on a live screen. Piped, print it as JSON."""
    given = board_parser().read(arguments)
    request = params_from(BOARD, _BOARD_FLAGS, given)
    settings = settings_for("board", given, request)
    if not _wants_screen(given):
        return run_and_print(Context(settings), find_route(BOARD.name), request, given | _AS_JSON)
    operator_id = operator(given.get("operator_id"))
    check_identifiers(operator_id=operator_id)
    project = find_project(request.project)
    request = replace(request, project=project.checkout, limit=given.get("limit", _BOARD_LIMIT))
    os.environ.update(as_variables(given))
    # From the main checkout, a sign-off is for the files where the todo was worked on. From a
    # worktree it would be for that worktree's.
    client = Client(settings.state_dir, cwd=project.repository)
    with client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.call, BOARD, request)
        app_class = _board_app.function  # The sidecar starts while Textual loads.
        try:
            return _run(app_class(client, operator_id, request, first.result()))
        except ClientError as error:
            raise StorageFailure(f"The board cannot be read: {error}") from None


def memory_parser() -> Parser:
    parser = Parser(["memory"], memory.__doc__, "lifeloop memory")
    add_flags(parser, _MEMORY_FLAGS)
    parser.add_output_flags()
    return parser


def memory(arguments: list[str]) -> int:
    """Read, search, pin and erase past sessions on a screen. Piped, list them as JSON."""
    given = memory_parser().read(arguments)
    request = params_from(SESSIONS, _MEMORY_FLAGS, given)
    settings = settings_for("memory", given, request)
    if not _wants_screen(given):
        route = find_route(SESSIONS.name)
        return run_and_print(Context(settings), route, request, given | _AS_JSON)
    os.environ.update(as_variables(given))
    with Client(settings.state_dir, cwd=find_project(request.project).checkout) as client:
        return _run(_memory_app(client))


def _wants_screen(given: dict[str, Any]) -> bool:
    if "json" in given or "field" in given:
        return False
    return all(map(is_terminal, (STDIN, STDOUT, STDERR))) and os.environ.get("TERM") != "dumb"


def _run(app: Any) -> int:
    app.run(mouse=False)  # So the terminal's own selecting and copying still work.
    return app.return_code or 0
