"""The flags that the commands for coding agents share."""

from typing import Any

from lifeloop.cli.parser import Parser
from lifeloop.config import load_settings
from lifeloop.core.context import Context


def add_project_flag(parser: Parser) -> None:
    parser.add_argument("--project", help="A folder in the project; the working one if left out.")


def read_with_spec(parser: Parser, arguments: list[str]) -> tuple[Context, dict[str, Any]]:
    """Add `--spec` and the settings to a parser, and read the arguments."""
    from lifeloop_protocol.notebook.common import InNotebook

    parser.add_argument("--spec", default="default", help="Which of the project's notebooks.")
    parser.add_settings()
    given = parser.read(arguments)
    InNotebook(spec=given["spec"])  # Refuses a bad name now, and not on every later call.
    return Context(load_settings(given)), given
