"""The paths in a request, resolved so that they mean the same later and from any folder."""

from lifeloop.project.locate import Project, find_project
from lifeloop.system.paths import abspath, expanduser
from lifeloop_protocol.errors import InvalidParams, printable


def storable_project(folder: str | None) -> Project:
    """The project around a folder, or around the working one, if its path can be stored."""
    project = find_project(folder)
    _require_printable(project.checkout, "project")
    return project


def storable_path(path: str, field: str) -> str:
    """The absolute form of the path in the request's `field`, if that can be stored."""
    absolute = abspath(expanduser(path))
    _require_printable(absolute, field)
    return absolute


def _require_printable(path: str, field: str) -> None:
    if printable(path) != path:
        raise InvalidParams(f"{field} must be a path of printable UTF-8", field=field)
