"""`lifeloop board`: opens the screen on a terminal, and otherwise prints what it would show."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from lifeloop.cli.caller import users_name
from lifeloop.cli.flags import add_flags, flags_of, params_from
from lifeloop.cli.methods import run_and_print
from lifeloop.cli.output import STDERR, STDIN, STDOUT
from lifeloop.cli.parser import Parser
from lifeloop.cli.state_folders import settings_for
from lifeloop.client import Client, ClientError
from lifeloop.config import SETTINGS, variable_for
from lifeloop.core.context import Context
from lifeloop.project.locate import find_project
from lifeloop.routing import find_route
from lifeloop.system.streams import is_terminal
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.identifiers import check_identifiers
from lifeloop_protocol.work.board import BOARD, GetBoard

# How many items of each group the screen can scroll through. A search reaches the rest.
SCREEN_LIMIT = 200
_FLAGS = flags_of(BOARD, without={"unless_stamp"})


def board_parser() -> Parser:
    parser = Parser(["board"], description=board.__doc__, epilog="example:\n  lifeloop board")
    parser.add_argument("--operator-id", metavar="NAME", help="Who decides; else your login name.")
    add_flags(parser, _FLAGS)
    parser.add_output_flags()
    parser.add_settings()
    return parser


def board(arguments: list[str]) -> int:
    """Watch and steer the project's work on a live screen. Piped, print it as JSON."""
    given = board_parser().read(arguments)
    request = params_from(BOARD, _FLAGS, given)
    settings = settings_for("board", given, request)
    if "json" in given or "field" in given or not _has_terminal():
        route = find_route(BOARD.name)
        return run_and_print(
            Context(settings), route, request, readable=False, field=given.get("field")
        )
    if "limit" not in given:
        request = replace(request, limit=SCREEN_LIMIT)
    return _open_screen(request, given, settings.state_dir)


def _has_terminal() -> bool:
    return all(map(is_terminal, (STDIN, STDOUT, STDERR))) and os.environ.get("TERM") != "dumb"


def _open_screen(request: GetBoard, given: dict[str, Any], state_dir: str) -> int:
    operator_id = given["operator_id"] if "operator_id" in given else users_name("operator_id")
    check_identifiers(operator_id=operator_id)
    project = find_project(request.project)
    request = replace(request, project=project.checkout)
    os.environ.update({variable_for(name): given[name] for name in SETTINGS if name in given})
    # From the main checkout, a sign-off is for the files where the todo was worked on. From a
    # worktree it would be for that worktree's.
    with Client(state_dir, cwd=project.repository) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.call, BOARD, request)  # The sidecar starts while Textual loads.
        from lifeloop.board.app import BoardApp

        try:
            app = BoardApp(client, operator_id, request, first.result())
        except ClientError as error:
            raise StorageFailure(f"The board cannot be read: {error}") from None
        app.run(mouse=False)  # So the terminal's own selecting and copying still work.
    return app.return_code or 0
