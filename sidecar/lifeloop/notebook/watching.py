"""What the hook asks of a notebook as a session goes on: proofs unasked, and unproven claims.

It asks after every command, and nearly always there is nothing to do. So it looks only at the
steps' commands and lines, and a plan is read whole, with its YAML, only if that finds something.
"""

import os
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct

from lifeloop.project.git_layout import file_version
from lifeloop.project.locate import Project
from lifeloop.shell.programs import could_run
from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES

_OWN_SUFFIX = ".lifeloop.json"
_MAX_PLANS_KEPT = 2048


class _Step(Struct):
    text: str
    marked: str
    command: str | None = None


class _Steps(Struct, eq=False):
    steps: list[_Step] = []


def has_notebook(project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(project, spec))


def may_prove_a_step(project: Project, spec: str, line: str) -> bool:
    return any(_plans_needing(_folder(project, spec), line))


def plans_awaiting(project: Project, spec: str, line: str | None = None) -> list[str]:
    """The plans that may have a claim without its proof; or a step that this line could prove."""
    marks = {"claimed", "proven", "in_progress"} if line else {"claimed", "proven"}
    plan_ids = []
    for plan_id, steps, paths in _plans_needing(_folder(project, spec), line):
        with suppress(UnusableFile):
            if any(marks & _unsettled_marks(path, file_version(path), steps) for path in paths):
                plan_ids.append(plan_id)
    return plan_ids


def _plans_needing(notebook: str, line: str | None) -> Iterator[tuple[str, _Steps, list[str]]]:
    """Each plan with a command that the line could run, or with any; its steps; and its files."""
    folder, names = f"{notebook}/plans", []
    with suppress(OSError):
        names = sorted(os.listdir(folder))
    for plan_id in (name.removesuffix(_OWN_SUFFIX) for name in names if name.endswith(_OWN_SUFFIX)):
        # The brief and `check` report a file that cannot be read.
        with suppress(UnusableFile, OSError, msgspec.DecodeError, RecursionError):
            path = f"{folder}/{plan_id}{_OWN_SUFFIX}"
            own = _steps_in(path, file_version(path))
            commands = (step.command for step in own.steps if step.command)
            if any(line is None or could_run(line, command) for command in commands):
                alike = names[bisect(names, plan_id) : bisect(names, f"{plan_id}\uffff")]
                yield plan_id, own, [f"{folder}/{name}" for name in alike if name.endswith(".md")]


@lru_cache(maxsize=_MAX_PLANS_KEPT)
def _steps_in(path: str, version: object) -> _Steps:
    """What is read of a file is kept for as long as its `version` stays the same."""
    return msgspec.json.decode(_read(path), type=_Steps)


@lru_cache(maxsize=_MAX_PLANS_KEPT)
def _unsettled_marks(path: str, version: object, own: _Steps) -> set[str]:
    """A step that was marked proven or reworded by hand has no proof, and so is among these."""
    from lifeloop.notebook.files.step_lines import find_steps

    settled = {(step.text, step.marked) for step in own.steps if step.marked == "proven"}
    steps = find_steps(_read(path).split("\n"), 0, [])
    return {mark for _, mark, words in steps if (words, mark) not in settled}


def _read(path: str) -> str:
    return read_text(path, MAX_FILE_BYTES) or ""


def _folder(project: Project, spec: str) -> str:
    return f"{project.notebooks_root}/state/{spec}"
