"""One notebook's folder, for the length of one call.

Invariant: every path comes from `path` or `shared_path`, and so stays inside the notebooks'
root, wherever its symlinks lead.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.formats.javascript import WHITESPACE
from lifeloop.formats.markdown import CONFLICT_MARKER, quoted_lines
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.lock import LONGEST_WAIT_S, locked
from lifeloop.project.locate import Project, find_project
from lifeloop.storage.files import (
    as_warning,
    read_text,
    resolve_inside,
    unusable,
    warning,
    write_files,
)
from lifeloop.storage.folder import Folder
from lifeloop.system.files import is_safe_name
from lifeloop.system.paths import is_link, realpath
from lifeloop_protocol.errors import (
    InvalidIdentifier,
    InvalidParams,
    NotFound,
    OutsideFence,
    UnusableFile,
    check_limit,
)
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES, InNotebook

T = TypeVar("T")
# The warning for a line that may be just a note. It is no damage, so `check` passes.
IGNORED_LINE = "ignored_line"


class NotebookFolder:
    """Finds, reads, locks and writes a notebook's files, and gathers warnings for the reply."""

    def __init__(self, context: Context, request: InNotebook) -> None:
        for field, name in {"spec": request.spec, "tenant_id": request.tenant_id}.items():
            if name and not is_safe_name(name):
                raise InvalidIdentifier(f"On Windows, no folder can be named {name}", field=field)
        self.context = context
        self.request = request
        self.project = find_project(request.project)
        # Holds every spec's notebook, and the trash and the pins that they share.
        self.root = realpath(self.project.notebooks_root)
        if request.tenant_id:
            self.root += f"/tenants/{request.tenant_id}"
        self.path_from_root = f"state/{request.spec}"
        if request.session_scope:
            self.path_from_root += f"/sessions/{native_id(request.session_scope)}"
        self.folder = self.shared_path(self.path_from_root)
        self.warnings: list[Diagnostic] = []

    def in_checkout(self, project: Project) -> "NotebookFolder":
        """The same notebook in another checkout of the project. It gathers warnings of its own."""
        if project == self.project:
            return self
        return NotebookFolder(self.context, replace(self.request, project=project.checkout))

    def shared_path(self, name: str) -> str:
        """The path of something under the root, which all of the project's notebooks share."""
        return resolve_inside(self.root, f"{self.root}/{name}")

    def path(self, name: str) -> str:
        """The path of one of this notebook's files."""
        path = self.folder  # Resolved already, so only what lies below it needs a look.
        for part in name.split("/"):
            path += f"/{part}"
            if part == ".." or is_link(path):
                return resolve_inside(self.root, f"{self.folder}/{name}")
        return path

    def read(self, name: str) -> str | None:
        """A file's text, or None if there is no such file. One that was wiped is refused."""
        return _read_unless_wiped(self.path(name))

    def read_json(self, name: str, kind: type[T]) -> T:
        """A JSON file as a `kind`. A missing file gives the defaults."""
        try:
            return msgspec.json.decode(self.read(name) or "{}", type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self.unusable(name, str(error)) from None

    def names_in(self, subfolder: str) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(os.listdir(self.path(subfolder)))
        return []

    def warn(self, kind: str, message: str, name: str, line: int | None = None) -> None:
        self.warnings.append(warning(kind, message, f"{self.folder}/{name}", line))

    def unusable(self, name: str, problem: str, line: int | None = None) -> UnusableFile:
        return unusable(self.path(name), problem, line)

    def unfinished_merge(self, name: str, text: str, below_line: int = 0) -> UnusableFile | None:
        """Warn of git's first conflict in a Markdown file, both of whose sides are read.

        Gives the refusal for a write, which could land on the side that is then thrown away, if a
        conflict reaches below that line.
        """
        problem = "A git merge is unfinished here"
        conflicts = list(_conflicts(text.split("\n"))) if "<<<<<<<" in text else []
        if conflicts:
            self.warn("merge_conflict", problem, name, conflicts[0][0])
        below = (first for first, last in conflicts if last > below_line)
        return next((self.unusable(name, problem, first) for first in below), None)

    @contextmanager
    def tolerating_damage(self) -> Iterator[None]:
        """End the block with a warning if a file cannot be used, so that it hides no other.

        A path that leads out of a tenant's folder is still an error.
        """
        try:
            yield
        except (UnusableFile, OutsideFence) as error:
            if isinstance(error, OutsideFence) and self.request.tenant_id:
                raise
            self.warnings.append(as_warning(error))

    def locked(self, *, must_exist: str | None = None) -> AbstractContextManager[None]:
        """Hold the notebook's lock, creating its folder if need be.

        `must_exist` names what is about to be changed. With it, a missing folder is refused and
        not created.
        """
        if must_exist and not os.path.isdir(self.folder):
            raise NotFound(f"There is no {must_exist}: {self.folder} holds no notebook")
        return locked(self.context, self.folder, self.warnings)

    def save(self, texts: dict[str, str], pins: Iterable[str] = ()) -> None:
        """Write files by name, in order: all of them, or on an error none.

        `pins` are sessions whose logs must be kept, because a proof in these files cites them.
        """
        for name, text in texts.items():
            check_limit("max_file_bytes", len(text.encode()), MAX_FILE_BYTES, name)
        # Resolved afresh, since the wait for the lock may have been long.
        by_path = {resolve_inside(self.root, self.path(name)): text for name, text in texts.items()}
        with ExitStack() as stack:
            if pins:
                # Every spec shares retention.json, so our own folder's lock is not enough.
                root = stack.enter_context(Folder(self.root))
                stack.enter_context(root.lock(LONGEST_WAIT_S))
                by_path = self.retention_with(pins) | by_path
            write_files(by_path)

    def retention_with(self, session_ids: Iterable[str]) -> dict[str, str]:
        """`retention.json` with these sessions pinned, as path and text. Empty if all are."""
        import json  # Not at the top: the brief does without it, and must start quickly.

        path = self.shared_path("retention.json")
        try:
            retention = json.loads(_read_unless_wiped(path) or '{"version": 1}')
        except (ValueError, RecursionError) as error:
            raise unusable(path, str(error), getattr(error, "lineno", None)) from None
        if not (isinstance(retention, dict) and isinstance(retention.setdefault("pins", []), list)):
            raise unusable(path, 'Expected an object with a list of "pins"')
        pins = retention["pins"]
        new = [pin for pin in dict.fromkeys(map(native_id, session_ids)) if pin not in pins]
        pins += new
        return {path: json.dumps(retention, indent=2) + "\n"} if new else {}


def _read_unless_wiped(path: str) -> str | None:
    """The text at a path that a `NotebookFolder` gave, or None if there is no such file.

    No program writes these files empty or with zeros in them, but a crash leaves them so.
    """
    text = read_text(path, MAX_FILE_BYTES)
    if text is None:
        return None
    if not text.strip(WHITESPACE + "\0"):
        raise unusable(path, "The file is empty or all zeros, so what it held is lost")
    if "\0" in text and (at := text.find("\0\0")) >= 0:  # One character is far quicker to seek.
        raise unusable(path, "Part of the file is zeros", text.count("\n", 0, at) + 1)
    return text


def one_line(text: str, field: str) -> str:
    """Trim text that is to become part of a Markdown line, and refuse it if it would add one."""
    text = text.strip(WHITESPACE)
    if text.splitlines() != [text] or "\0" in text:
        raise InvalidParams(f"{field} must be one line, and not blank", field=field)
    return text


def _conflicts(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Each conflict's first and last line number. It has all three markers, and is not quoted."""
    quoted = quoted_lines(lines)
    opened_at, is_divided = None, False
    for at, line in enumerate(lines):
        if line.rstrip() == "=======":
            is_divided = True
        elif line.startswith("<") and CONFLICT_MARKER.match(line):
            opened_at, is_divided = at, False
        elif opened_at is not None and is_divided and CONFLICT_MARKER.match(line):
            if not {opened_at, at} <= quoted:
                yield opened_at + 1, at + 1
            opened_at = None
