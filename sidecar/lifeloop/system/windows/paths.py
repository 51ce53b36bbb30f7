"""Windows paths, spelled as `system.paths` says."""

import ntpath
import os
import stat
import sys

assert sys.platform == "win32"

StrPath = str | os.PathLike[str]


def spelled(path: str) -> str:
    path = path.replace("\\", "/")
    if path.startswith("//?/"):  # The form that lifts the limit on length.
        path = f"/{path[7:]}" if path[4:8].upper() == "UNC/" else path[4:]
    return path[:1].upper() + path[1:] if path[1:2] == ":" else path


def for_the_system(path: str) -> str:
    """An absolute path in the form that Windows takes as it is, at any length."""
    path = ntpath.abspath(path)
    if path.startswith(("\\\\?\\", "\\\\.\\")):
        return path
    return f"\\\\?\\UNC{path[1:]}" if path.startswith("\\\\") else f"\\\\?\\{path}"


def abspath(path: StrPath) -> str:
    return spelled(ntpath.abspath(path))


def realpath(path: StrPath) -> str:
    return spelled(ntpath.realpath(for_the_system(os.fspath(path) or ".")))


def normpath(path: StrPath) -> str:
    return spelled(ntpath.normpath(path))


def expanduser(path: StrPath) -> str:
    return spelled(ntpath.expanduser(path))


def join_path(first: StrPath, *others: StrPath) -> str:
    return spelled(ntpath.join(first, *others))


def relpath(path: StrPath, start: StrPath) -> str:
    """A path on another drive has no relative form, and stays whole."""
    try:
        return spelled(ntpath.relpath(path, start))
    except ValueError:
        return abspath(path)


def leads_elsewhere(status: os.stat_result) -> bool:
    """Whether this is a symlink or a junction. Other reparse points, as OneDrive's, are files."""
    return status.st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)


def is_link(path: StrPath) -> bool:
    try:
        return leads_elsewhere(os.lstat(for_the_system(os.fspath(path))))
    except (OSError, ValueError):
        return False
