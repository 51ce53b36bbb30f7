"""Whole files by path, for those that live in a project and that people also edit."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import BinaryIO

from lifeloop.storage.folder import Draft, Folder
from lifeloop.system.files import copy_mode, open_path, sync
from lifeloop.system.paths import is_link, realpath
from lifeloop_protocol.errors import LifeloopError, OutsideFence, UnusableFile, printable
from lifeloop_protocol.limits import MIB
from lifeloop_protocol.method import Diagnostic


def resolve_inside(root: str, path: str) -> str:
    """`path` with its symlinks resolved. It is refused unless it stays inside `root`."""
    real = realpath(path)
    if real != root and not real.startswith(root.rstrip("/") + "/"):
        raise OutsideFence(f"{path} leads outside {root}", path=printable(path))
    return real


def unusable(path: str, problem: str, line: int | None = None) -> UnusableFile:
    """The refusal for a file that we cannot read or change, naming the place."""
    place = f"{os.path.basename(path)}:{line}" if line else os.path.basename(path)
    return UnusableFile(f"{place}: {problem}", path=printable(path), line=line)


def warning(name: str, message: str, path: str, line: int | None = None) -> Diagnostic:
    return Diagnostic(warning=name, message=printable(message), path=printable(path), line=line)


def as_warning(error: LifeloopError) -> Diagnostic:
    path, line = error.fields.get("path"), error.fields.get("line")
    return Diagnostic(warning=error.name, message=error.reason, path=path, line=line)


def open_regular(path: str) -> BinaryIO:
    """Open a file to read. A pipe or a device is an error, and never a wait."""
    parent, name = os.path.split(realpath(path) if is_link(path) else path)
    with Folder(parent or ".", follow=True) as folder:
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
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def write_files(texts: Mapping[str, str]) -> None:
    """Replace files durably, in order: all of them, or on an error none.

    A crash can leave just the first few written, so put those that are harmless alone first.
    """
    with ExitStack() as stack:
        staged = [_Replacement(stack, path, text) for path, text in texts.items()]
        published = []
        try:
            for replacement in staged:
                replacement.draft.publish(replacement.name)
                published.append(replacement)
                replacement.folder.sync()
        except OSError:
            for replacement in reversed(published):
                with suppress(OSError):  # The first error is the one to report.
                    replacement.undo()
            raise


def copy_file(path: str, new_path: str) -> None:
    """Make a private, synced copy."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with (
        open(open_path(path, os.O_RDONLY), "rb") as source,
        open(open_path(new_path, flags), "wb") as copy,
    ):
        while chunk := source.read(MIB):
            copy.write(chunk)
        copy.flush()
        sync(copy.fileno())


class _Replacement:
    """A file's new text, synced under a temporary name. `stack` closes what this opens."""

    def __init__(self, stack: ExitStack, path: str, text: str) -> None:
        parent, self.name = os.path.split(realpath(path))
        self.folder = stack.enter_context(Folder.make(parent))
        self.draft = stack.enter_context(Draft(self.folder))
        self._old: bytes | None = None
        if status := self.folder.status(self.name):
            with open_regular(path) as old:
                self._old = old.read()
            copy_mode(status, self.draft.descriptor)
        else:
            self.folder.sync_own_name()
        self.draft.write(text.encode())
        self.draft.sync()

    def undo(self) -> None:
        if self._old is None:
            self.folder.remove(self.name)
        else:
            with Draft(self.folder) as draft:
                draft.write(self._old)
                draft.sync()
                draft.publish(self.name)
        self.folder.sync()
