"""Optional dependencies, and how a user gets them."""

import sys
from importlib.util import find_spec

from lifeloop.system.shell import as_program
from lifeloop_protocol.errors import MissingExtra

_MODULES = {
    "mcp": ("mcp",),
    "postgres": ("psycopg",),
    "proxy": ("httpx", "httpx_sse", "starlette", "uvicorn"),
}


def install_command(extra: str) -> str:
    python = as_program(sys.executable)
    return f"In Lifeloop's source folder, run: {python} -m pip install '.[{extra}]'"


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtra(f"This needs the {extra} extra. {install_command(extra)}", extra=extra)
