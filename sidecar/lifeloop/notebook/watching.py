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
from lifeloop.storage.files import read_text
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.notebook.common import MAX_FILE_BYTES, InNotebook

if TYPE_CHECKING:
    from lifeloop.evidence.neighbours import Neighbours
    from lifeloop.notebook.handlers.unasked import UnprovenClaim

_OWN_SUFFIX = ".lifeloop.json"
_UNDER_WAY = r"(?im)\[\s*(?:claimed|in.progress)\s*\](.*)"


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


def has_notebook(project: Project, spec: str) -> bool:
    return os.path.isdir(_folder(project, spec))


def plans_awaiting(project: Project, spec: str, line: str) -> list[str]:
    """The plans that may have a step under way whose command is in this line."""
    plan_ids = []
    for plan_id, steps in _steps_with_commands(project, spec):
        awaited = {step.text for step in steps if step.command and could_run(line, step.command)}
        if awaited:
            under_way = _texts_under_way(project, spec, plan_id)
            reworded = under_way - {step.text for step in steps}
            if reworded or awaited & under_way:
                plan_ids.append(plan_id)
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
    plan_ids = [
        plan_id
        for plan_id, steps in _steps_with_commands(project, spec)
        if any(step.command and step.marked != "proven" for step in steps)
        or _texts_under_way(project, spec, plan_id)
    ]
    if not plan_ids:
        return []
    from lifeloop.notebook.handlers.unasked import claims_in

    return claims_in(context, InNotebook(project=project.checkout, spec=spec), plan_ids)


def _folder(project: Project, spec: str) -> str:
    return f"{project.notebooks_root}/state/{spec}"


def _names(project: Project, spec: str) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(f"{_folder(project, spec)}/plans"))
    return []


def _read(project: Project, spec: str, name: str) -> str:
    with suppress(Refusal):  # The brief and `check` report a file that cannot be read.
        return read_text(f"{_folder(project, spec)}/plans/{name}", MAX_FILE_BYTES) or ""
    return ""


def _steps_with_commands(project: Project, spec: str) -> Iterator[tuple[str, list[_Step]]]:
    """Each plan in which some step names a command, with its steps as we last wrote them."""
    for name in _names(project, spec):
        if name.endswith(_OWN_SUFFIX):
            with suppress(msgspec.DecodeError):
                steps = msgspec.json.decode(_read(project, spec, name), type=_Steps).steps
                if any(step.command for step in steps):
                    yield name.removesuffix(_OWN_SUFFIX), steps


def _texts_under_way(project: Project, spec: str, plan_id: str) -> set[str]:
    names = [
        name for name in _names(project, spec) if name.startswith(plan_id) and name.endswith(".md")
    ]
    texts = (_read(project, spec, name) for name in names)
    return {found.strip() for text in texts for found in re.findall(_UNDER_WAY, text)}
