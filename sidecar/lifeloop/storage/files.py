"""Whole files by path, for those that live in a project and that people also edit."""

import os
import stat
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import BinaryIO

from lifeloop.storage.folder import Draft, Folder
from lifeloop_protocol.errors import (
    LifeloopError,
    OutsideFence,
    UnusableFile,
    printable,
)
from lifeloop_protocol.method import Diagnostic


def fenced(root: str, path: str) -> str:
    """The one path fence: `path` with its symlinks resolved, which must lie within `root`."""
    real = os.path.realpath(path)
    if real != root and not real.startswith(root.rstrip("/") + "/"):
        raise OutsideFence(f"{path} leads outside {root}", path=printable(path))
    return real


def unusable(path: str, problem: str, line: int | None = None) -> UnusableFile:
    place = f"{os.path.basename(path)}:{line}" if line else os.path.basename(path)
    return UnusableFile(f"{place}: {problem}", path=printable(path), line=line)


def warning(name: str, message: str, path: str, line: int | None = None) -> Diagnostic:
    return Diagnostic(warning=name, message=printable(message), path=printable(path), line=line)


def as_warning(error: LifeloopError) -> Diagnostic:
    path, line = error.fields.get("path"), error.fields.get("line")
    return Diagnostic(warning=error.name, message=error.reason, path=path, line=line)


def open_regular(path: str) -> BinaryIO:
    """Open a file to read. A pipe or a device is an error, and never a wait."""
    parent, name = os.path.split(os.path.realpath(path))
    with Folder(parent) as folder:
        return open(folder.open_file(name)[0], "rb")


def read_text(path: str, max_bytes: int) -> str | None:
    """A file's text with LF line ends and no BOM, or None if there is no such file."""
    try:
        with open_regular(path) as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise unusable(path, f"The file is larger than {max_bytes} bytes")
            text = file.read().decode("utf-8-sig")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unusable(path, error.strerror or str(error)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise unusable(path, "The file is not UTF-8; save it again as UTF-8", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_files(texts: Mapping[str, str]) -> None:
    """Replace files durably, in order: all of them, or on an error none.

    A crash can leave just the first few written, so put those that are harmless alone first.
    """
    with ExitStack() as stack:
        staged = []
        for path, text in texts.items():
            parent, name = os.path.split(os.path.realpath(path))
            folder = stack.enter_context(Folder.make(parent))
            draft, old = stack.enter_context(Draft(folder)), None
            if status := folder.status(name):
                old = stack.enter_context(open(folder.open_file(name)[0], "rb"))
                os.fchmod(draft.descriptor, stat.S_IMODE(status.st_mode))
            else:
                folder.sync_own_name()
            draft.write(text.encode())
            draft.sync()
            staged.append((folder, name, draft, old))
        published = []
        try:
            for folder, name, draft, old in staged:
                draft.publish(name)
                published.append((folder, name, old))
                folder.sync()
        except OSError:
            for folder, name, old in reversed(published):
                with suppress(OSError):  # The first error is the one to report.
                    _put_back(folder, name, old)
            raise


def _put_back(folder: Folder, name: str, old: BinaryIO | None) -> None:
    if old is None:
        folder.remove(name)
    else:
        with Draft(folder) as draft:
            draft.write(old.read())
            draft.sync()
            draft.publish(name)
    folder.sync()
