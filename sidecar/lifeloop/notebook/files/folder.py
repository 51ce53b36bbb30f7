"""One notebook's folder, for the length of one call.

Invariant: every path comes from `path` or `shared_path`, and so has passed the fence.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import msgspec

from lifeloop.core.context import Context
from lifeloop.formats.javascript import WHITESPACE
from lifeloop.formats.session_ids import native_id
from lifeloop.notebook.files.lock import LONGEST_WAIT_S, locked
from lifeloop.project.locate import find_project
from lifeloop.storage.files import as_warning, fenced, read_text, unusable, warning, write_files
from lifeloop.storage.folder import Folder
from lifeloop_protocol.errors import (
    InvalidParams,
    NotFound,
    OutsideFence,
    UnusableFile,
    check_limit,
)
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES, InNotebook

T = TypeVar("T")


class Store:
    def __init__(self, context: Context, request: InNotebook) -> None:
        self.context = context
        self.request = request
        self.project = find_project(request.project)
        self.root = os.path.realpath(self.project.notebooks_root)
        if request.tenant_id:
            self.root += f"/tenants/{request.tenant_id}"
        self.relative = f"state/{request.spec}"
        if request.session_scope:
            self.relative += f"/sessions/{native_id(request.session_scope)}"
        self.folder = self.shared_path(self.relative)
        self.warnings: list[Diagnostic] = []

    def shared_path(self, name: str) -> str:
        return fenced(self.root, f"{self.root}/{name}")

    def path(self, name: str) -> str:
        return fenced(self.root, f"{self.folder}/{name}")

    def read(self, name: str) -> str | None:
        return read_text(self.path(name), MAX_FILE_BYTES)

    def read_json(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.read(name) or "{}", type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise unusable(self.path(name), str(error)) from None

    def names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(os.listdir(self.path(folder)))
        return []

    def warn(self, kind: str, message: str, name: str, line: int | None = None) -> None:
        self.warnings.append(warning(kind, message, f"{self.folder}/{name}", line))

    @contextmanager
    def tolerating_damage(self) -> Iterator[None]:
        """For reads: a file that cannot be used becomes a warning, and hides no other."""
        try:
            yield
        except UnusableFile as error:
            self.warnings.append(as_warning(error))
        except OutsideFence as error:
            if self.request.tenant_id:
                raise
            self.warnings.append(as_warning(error))

    @contextmanager
    def locked(self, *, must_exist: str = "") -> Iterator[None]:
        """`must_exist` names what is about to be changed, so that a refusal creates no folder."""
        if must_exist and not os.path.isdir(self.folder):
            raise NotFound(f"There is no {must_exist}: {self.folder} holds no notebook")
        with locked(self.context, self.folder, self.warnings):
            yield

    def save(self, texts: dict[str, str], pins: Iterable[str] = ()) -> None:
        for name, text in texts.items():
            check_limit("max_file_bytes", len(text.encode()), MAX_FILE_BYTES, name)
        by_path = {self.path(name): text for name, text in texts.items()}
        with ExitStack() as stack:
            if pins:
                # Every spec shares retention.json, so our own folder's lock is not enough.
                root = stack.enter_context(Folder(self.root))
                stack.enter_context(root.lock(LONGEST_WAIT_S))
                by_path = self.pinned(pins) | by_path
            write_files(by_path)

    def pinned(self, session_ids: Iterable[str]) -> dict[str, str]:
        path = self.shared_path("retention.json")
        try:
            retention = json.loads(read_text(path, MAX_FILE_BYTES) or '{"version": 1}')
        except (ValueError, RecursionError) as error:
            raise unusable(path, str(error), getattr(error, "lineno", None)) from None
        if not (isinstance(retention, dict) and isinstance(retention.setdefault("pins", []), list)):
            raise unusable(path, 'Expected an object with a list of "pins"')
        pins = retention["pins"]
        new = [pin for pin in dict.fromkeys(map(native_id, session_ids)) if pin not in pins]
        pins += new
        return {path: json.dumps(retention, indent=2) + "\n"} if new else {}


def one_line(text: str, field: str) -> str:
    """Text that is about to become part of a Markdown line, and must not add one."""
    text = text.strip(WHITESPACE)
    if text.splitlines() != [text] or "\0" in text:
        raise InvalidParams(f"{field} must be one line, and not blank", field=field)
    return text
