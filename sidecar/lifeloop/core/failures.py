"""The one error boundary: whatever went wrong becomes an error that says whose fault it was."""

import os
import sys
from importlib.util import find_spec

from lifeloop.system.shell import as_program
from lifeloop_protocol.errors import InternalError, LifeloopError, MissingExtra, StorageFailure

_MODULES = {
    "mcp": ("mcp",),
    "postgres": ("psycopg",),
    "proxy": ("httpx", "starlette", "uvicorn", "websockets"),
}


def describe(error: OSError) -> str:
    """The cause in words, with the file's name if the system gave one."""
    cause = error.strerror or str(error)
    return f"{cause}: {error.filename}" if isinstance(error.filename, str) else cause


def as_lifeloop_error(error: Exception) -> LifeloopError:
    """The error to report for any exception.

    One that we did not expect is a bug. Its text may hold a user's data, so only its type and
    place are reported. The exception itself stays as the `__cause__`, for the door's log.
    """
    if isinstance(error, LifeloopError):
        return error
    reported: LifeloopError
    if isinstance(error, OSError):
        reported = StorageFailure(describe(error))
    else:
        reported = InternalError(f"An unexpected {type(error).__name__} in {_place_of(error)}")
    reported.__cause__ = error
    return reported


def _place_of(error: Exception) -> str:
    import traceback  # Slow to load, and needed only after a bug.

    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)


# Optional dependencies, and how a user gets them.


def install_command(extra: str) -> str:
    if getattr(sys, "frozen", False):  # A standalone folder has no pip.
        return f"Build this folder again with tests/standalone/build.py, adding {extra} to --extras"
    python = as_program(sys.executable)
    return f"In Lifeloop's source folder, run: {python} -m pip install '.[{extra}]'"


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtra(f"This needs the {extra} extra. {install_command(extra)}", extra=extra)
