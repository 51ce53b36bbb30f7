"""What the hook asks of a notebook as a session goes on: proofs unasked, and unproven claims.

It asks after every command, and nearly always there is nothing to do. So the first look reads the
files as plain text, and the notebook's real readers are imported only if that finds something.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.key_words import could_run
from lifeloop.hosts.hook_contract import ShellCall
from lifeloop.project.locate import Project
from lifeloop.storage.folder import Folder
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES, InNotebook

if TYPE_CHECKING:
    from lifeloop.evidence.neighbours import Neighbours
    from lifeloop.notebook.handlers.unasked import UnprovenClaim

_OWN_SUFFIX = ".lifeloop.json"


class SeenCall(Struct, frozen=True):
    """A shell call that a hook has just seen end."""

    call: ShellCall
    session_id: str
    worked_in: Project


class _Step(Struct):
    text: str
    marked: str
    command: str | None = None


class _Steps(Struct):
    steps: list[_Step] = []


class _Plan(Struct):
    """A plan's steps as we last wrote them, and the folder that holds its files."""

    plan_id: str
    steps: list[_Step]
    folder: Folder
    names: list[str]

    def may_have(self, texts: set[str], *, marked: str) -> bool:
        """Whether the file now has one of these steps so marked, or one reworded by hand."""
        names = [
            name for name in self.names if name.startswith(self.plan_id) and name.endswith(".md")
        ]
        pattern = rf"(?i)\[[\s*_`]*(?:{marked})[\s*_`\\]*\](.*)"
        found = {
            text.strip() for name in names for text in re.findall(pattern, _read(self.folder, name))
        }
        return bool(found & texts or found - {step.text for step in self.steps})


def has_notebook(project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(project, spec))


def plans_awaiting(project: Project, spec: str, line: str) -> list[str]:
    """The plans that may have a step under way whose command is in this line."""
    plan_ids = []
    for plan in _plans_with_commands(project, spec):
        awaited = {
            step.text for step in plan.steps if step.command and could_run(line, step.command)
        }
        if awaited and plan.may_have(awaited, marked="claimed|x|in.{1,2}progress"):
            plan_ids.append(plan.plan_id)
    return plan_ids


def prove_by(
    neighbours: "Neighbours",
    context: Context,
    project: Project,
    spec: str,
    plan_ids: list[str],
    seen: SeenCall,
) -> None:
    """Prove each claimed or in-progress step of these plans that the call is a proof of."""
    from lifeloop.evidence.unasked import Witness
    from lifeloop.notebook.handlers.unasked import prove_steps

    witness = Witness(context, neighbours, seen.worked_in, seen.session_id, seen.call)
    for plan_id in plan_ids:
        prove_steps(
            context, InNotebook(project=project.checkout, spec=spec), plan_id, witness.proof_of
        )


def unproven_claims(context: Context, project: Project, spec: str) -> "list[UnprovenClaim]":
    """The steps that name a command, and that read as claimed."""
    plan_ids = []
    for plan in _plans_with_commands(project, spec):
        steps = [step for step in plan.steps if step.command]
        # One that was marked proven by hand has no proof, and so is only claimed.
        unproven = {step.text for step in steps if step.marked != "proven"}
        if plan.may_have({step.text for step in steps}, marked="claimed|x") or plan.may_have(
            unproven, marked="proven"
        ):
            plan_ids.append(plan.plan_id)
    if not plan_ids:
        return []
    from lifeloop.notebook.handlers.unasked import claims_in

    return claims_in(context, InNotebook(project=project.checkout, spec=spec), plan_ids)


def _folder(project: Project, spec: str) -> str:
    return f"{project.notebooks_root}/state/{spec}"


def _plans_with_commands(project: Project, spec: str) -> Iterator[_Plan]:
    with suppress(OSError), Folder(f"{_folder(project, spec)}/plans", follow=True) as folder:
        names = sorted(folder.names())
        for name in names:
            if name.endswith(_OWN_SUFFIX):
                with suppress(msgspec.DecodeError):
                    steps = msgspec.json.decode(_read(folder, name), type=_Steps).steps
                    if any(step.command for step in steps):
                        yield _Plan(name.removesuffix(_OWN_SUFFIX), steps, folder, names)


def _read(folder: Folder, name: str) -> str:
    with suppress(OSError):  # The brief and `check` report a file that cannot be read.
        descriptor, _ = folder.open_file(name)
        with open(descriptor, "rb") as file:
            return file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")
    return ""
