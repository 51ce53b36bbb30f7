"""What the hook asks of a notebook as a session goes on: proofs unasked, and unproven claims.

It asks after every command, and nearly always there is nothing to do. A step's command is in our
own file beside its plan, so that is read first, and the notebook's readers are loaded only then.
"""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from lifeloop.project.locate import Project
from lifeloop.shell.programs import could_run
from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES

_OWN_SUFFIX = ".lifeloop.json"


class _Step(Struct):
    command: str | None = None


class _Steps(Struct):
    steps: list[_Step] = []


def has_notebook(project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(project, spec))


def plans_with_commands(project: Project, spec: str, line: str | None = None) -> list[str]:
    """The ids of the plans with a step that names a command; given a line, one that it may run."""
    folder = f"{_folder(project, spec)}/plans"
    with suppress(OSError):
        return [
            name.removesuffix(_OWN_SUFFIX)
            for name in sorted(os.listdir(folder))
            if name.endswith(_OWN_SUFFIX)
            and any(line is None or could_run(line, each) for each in _commands(f"{folder}/{name}"))
        ]
    return []


def _commands(path: str) -> list[str]:
    # The brief and `check` report a file that cannot be read.
    with suppress(UnusableFile, msgspec.DecodeError, RecursionError):
        steps = msgspec.json.decode(read_text(path, MAX_FILE_BYTES) or "", type=_Steps).steps
        return [step.command for step in steps if step.command]
    return []


def _folder(project: Project, spec: str) -> str:
    return f"{project.notebooks_root}/state/{spec}"
