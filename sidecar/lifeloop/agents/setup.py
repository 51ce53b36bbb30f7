"""Connects a host to Lifeloop in one project, or disconnects it. The host says what to edit.

Invariant: every file is parsed before any is written, and only what is ours ever changes.
"""

import difflib
import os
import sys
from contextlib import suppress
from importlib.util import find_spec

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.core.extras import install_command
from lifeloop.hosts.catalog import setup_of
from lifeloop.hosts.setup_contract import Commands, Edit
from lifeloop.project.locate import Project
from lifeloop.storage.files import read_text, resolve_inside, unusable, write_files
from lifeloop_protocol.errors import InvalidParams, printable
from lifeloop_protocol.limits import MIB

MAX_SETTINGS_BYTES = 4 * MIB


class Outcome(Struct):
    changed: list[str]
    diff: str | None
    next_steps: list[str]


class _FileChange(Struct):
    path: str
    old: str
    new: str

    def diff(self) -> str:
        old, new = self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        return "".join(difflib.unified_diff(old, new, self.path, self.path))


def set_up(
    context: Context, host: str, project: Project, spec: str, *, dry_run: bool, undo: bool
) -> Outcome:
    if project.checkout == os.path.realpath(os.path.expanduser("~")):
        raise InvalidParams(
            "That is your home folder, whose settings cover every project", field="project"
        )
    commands = _commands(context, host, project, spec)
    changes = _plan(project, setup_of(host).edits(None if undo else commands))
    if not dry_run:
        _save(project, changes)
    return Outcome(
        changed=[change.path for change in changes],
        diff="".join(change.diff() for change in changes) if dry_run else None,
        next_steps=_next_steps(context, host, undo=undo),
    )


def _commands(context: Context, host: str, project: Project, spec: str) -> Commands:
    # This interpreter, since a host's PATH is not the shell's. -P keeps the project off sys.path.
    program = [sys.executable, "-P", "-m", "lifeloop"]
    flags = ["--state-dir", context.settings.state_dir]
    if spec != "default":
        flags += ["--spec", spec]
    server = [*program, "mcp", "--project", project.checkout, *flags]
    for word in server:
        if "${" in word or printable(word) != word:
            raise InvalidParams(f"A host would not take {word!r} literally", field="project")
    return Commands(hook=[*program, "hook", *flags, "--host", host], server=server)


def _plan(project: Project, edits: list[Edit]) -> list[_FileChange]:
    """The files that the edits would change. Nothing is written."""
    files: dict[str, _FileChange] = {}
    for edit in edits:
        path = resolve_inside(project.checkout, f"{project.checkout}/{edit.path}")
        if path not in files:
            text = read_text(path, MAX_SETTINGS_BYTES) or ""
            files[path] = _FileChange(path, old=text, new=text)
        try:
            files[path].new = edit.change(files[path].new)
        except (ValueError, RecursionError) as error:
            raise unusable(path, str(error), getattr(error, "lineno", None)) from None
    return [file for file in files.values() if file.new != file.old]


def _save(project: Project, changes: list[_FileChange]) -> None:
    """Write the files. One with nothing left in it goes, and so does a folder that it empties."""
    write_files({change.path: change.new for change in changes if change.new})
    for change in changes:
        if change.new:
            continue
        os.remove(change.path)
        folder = os.path.dirname(change.path)
        if folder != project.checkout:
            with suppress(OSError):  # It holds something else.
                os.rmdir(folder)


def _next_steps(context: Context, host: str, *, undo: bool) -> list[str]:
    if undo:
        return ["Restart the host. Your notebook and goals were left as they are."]
    steps = []
    if not find_spec("mcp"):
        steps.append(f"Install the MCP server's extra. {install_command('mcp')}")
    if context.settings.database_url:
        steps.append(
            "Give the host, and its lifeloop server, LIFELOOP_DATABASE_URL. It may hold a"
            " password, so it was not written into the project."
        )
    steps += setup_of(host).next_steps
    steps.append("The two files name paths of this machine; think before you commit them.")
    return steps
