"""What the hook asks of a notebook as a session goes on: proofs unasked, and unproven claims.

It asks after every command, and nearly always there is nothing to do. So it looks only at the
steps' commands and lines, and a plan is read whole, with its YAML, only if that finds something.
"""

import os
from collections.abc import Iterator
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
    text: str
    marked: str
    command: str | None = None


class _Steps(Struct):
    steps: list[_Step] = []


def has_notebook(project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(project, spec))


def may_prove_a_step(project: Project, spec: str, line: str) -> bool:
    return any(_plans_needing(_folder(project, spec), line))


def plans_awaiting(project: Project, spec: str, line: str | None = None) -> list[str]:
    """The plans that may have a claim without its proof; or a step that this line could prove."""
    plan_ids = []
    for plan_id, steps, paths in _plans_needing(_folder(project, spec), line):
        with suppress(UnusableFile):
            if any(_has_step_under_way(_read(path), steps, line) for path in paths):
                plan_ids.append(plan_id)
    return plan_ids


def _plans_needing(notebook: str, line: str | None) -> Iterator[tuple[str, list[_Step], list[str]]]:
    """Each plan with a command that the line could run, or with any; its steps; and its files."""
    folder, names = f"{notebook}/plans", []
    with suppress(OSError):
        names = sorted(os.listdir(folder))
    for plan_id in (name.removesuffix(_OWN_SUFFIX) for name in names if name.endswith(_OWN_SUFFIX)):
        # The brief and `check` report a file that cannot be read.
        with suppress(UnusableFile, msgspec.DecodeError, RecursionError):
            own = msgspec.json.decode(_read(f"{folder}/{plan_id}{_OWN_SUFFIX}"), type=_Steps)
            commands = (step.command for step in own.steps if step.command)
            if any(line is None or could_run(line, command) for command in commands):
                files = (
                    name for name in names if name.startswith(plan_id) and name.endswith(".md")
                )
                yield plan_id, own.steps, [f"{folder}/{name}" for name in files]


def _has_step_under_way(text: str, remembered: list[_Step], line: str | None) -> bool:
    """One that was marked proven or reworded by hand has no proof, and so is only claimed."""
    from lifeloop.notebook.files.step_lines import find_steps

    settled = {(step.text, step.marked) for step in remembered if step.marked == "proven"}
    marks = ("claimed", "proven", "in_progress") if line else ("claimed", "proven")
    steps = find_steps(text.split("\n"), 0, lambda *warning: None)
    return any(mark in marks and (words, mark) not in settled for _, mark, words in steps)


def _read(path: str) -> str:
    return read_text(path, MAX_FILE_BYTES) or ""


def _folder(project: Project, spec: str) -> str:
    return f"{project.notebooks_root}/state/{spec}"
