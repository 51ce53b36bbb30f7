"""The one error boundary: whatever went wrong becomes an error that says whose fault it was."""

import os
import sys
from importlib.util import find_spec

from lifeloop.system.shell import as_program, quoted
from lifeloop_protocol.errors import InternalError, LifeloopError, MissingExtra, StorageFailure

_DISTRIBUTION = "lifeloop-sidecar"
_MODULES = {
    "mcp": ("mcp",),
    "postgres": ("psycopg",),
    "proxy": ("httpx", "starlette", "uvicorn", "websockets"),
}
# By the file that each leaves in an environment of its making.
_INSTALLERS = {"pipx_metadata.json": "pipx", "uv-receipt.toml": "uv tool"}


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
    """How to add an extra, with whatever installed this Lifeloop."""
    if getattr(sys, "frozen", False):  # A standalone folder has no pip.
        return f"Build this folder again with tests/standalone/build.py, adding {extra} to --extras"
    installer, extras = f"{as_program(sys.executable)} -m pip install", extra
    for receipt, program in _INSTALLERS.items():
        if os.path.exists(f"{sys.prefix}/{receipt}"):
            installer = f"{program} install --force"
            # These may start afresh, so the extras that are here already are named too.
            extras = ",".join(each for each in _MODULES if each == extra or _has_extra(each))
    if url := _installed_from():
        return f"Run: {installer} {quoted(f'{_DISTRIBUTION}[{extras}] @ {url}')}"
    return f"In Lifeloop's source folder, run: {installer} '.[{extras}]'"


def _installed_from() -> str | None:
    """The URL of the wheel or the repository, without credentials. None for a source folder."""
    import json  # These are slow to load, and needed only for this advice.
    from importlib.metadata import PackageNotFoundError, distribution
    from urllib.parse import urlsplit

    try:
        origin = json.loads(distribution(_DISTRIBUTION).read_text("direct_url.json") or "")
        parts = urlsplit(origin["url"])
    except (PackageNotFoundError, ValueError, KeyError):
        return None
    if "dir_info" in origin:
        return None
    # A token may stand as the user's name, or in the query. Only ssh needs a name.
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    url = f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")


def _has_extra(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: str) -> None:
    if not _has_extra(extra):
        raise MissingExtra(f"This needs the {extra} extra. {install_command(extra)}", extra=extra)
