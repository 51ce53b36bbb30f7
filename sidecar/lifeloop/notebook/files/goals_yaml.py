"""`goals.yaml`: the notebook's goals, each with its status, its measure and its proofs.

A goal that we cannot read is reported, and stays in the file.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lifeloop.core.clock import iso_time
from lifeloop.formats.yaml_text import YamlEditor, quoted, read_yaml
from lifeloop.notebook.files.bindings_json import (
    NOTEBOOK_FILE,
    NotebookOwnFile,
    read_proof,
    read_status,
)
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.storage.files import unusable
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook.goals import NotebookGoal

NAME = "goals.yaml"
MAX_GOAL_NUMBER = 9999
_GOAL_ID = re.compile(r"goal-(?P<number>[0-9]{4})", re.IGNORECASE)

# One goal's mapping in the editor's document. A change to it is written by `GoalsFile.save`.
EditableGoal = dict[str, Any]


def read_goals(notebook: NotebookFolder, own: NotebookOwnFile | None) -> list[NotebookGoal]:
    """Every goal that can be read, with a warning for each that cannot or is wrongly marked.

    `own` is None if that file is damaged. Then no proof can be told from a stale one, so none
    counts.
    """
    goals = []
    for position, fields in enumerate(_parse(notebook, notebook.read(NAME) or ""), 1):
        goal = _as_goal(fields, own)
        if goal is None:
            message = f"Goal {position} lacks an id, a title or a status"
            notebook.warn("unreadable_line", message, NAME)
            continue
        goals.append(goal)
        if own and goal.status != read_status(fields["status"]):
            message = f"{goal.goal_id} is marked proven, but no proof is of these words"
            notebook.warn("unproven", message, NAME)
    return goals


def plain_number(value: str | float) -> int | float | None:
    """The number as people write it, so 3 and not 3.0. None if it is no finite number."""
    with suppress(ValueError):
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return None


class GoalsFile:
    """The file, read under the lock in order to change one goal.

    It is held twice, in the same order: as plain values to read, and as the editor's document,
    which keeps the comments, to change.
    """

    def __init__(self, notebook: NotebookFolder, editor: YamlEditor) -> None:
        self._notebook = notebook
        self._editor = editor
        self._own = NotebookOwnFile.read(notebook)
        text = notebook.read(NAME) or ""
        self._plain_goals = _parse(notebook, text)
        if read_yaml(text, NAME) is None:  # Empty, or only comments.
            text += "\nversion: 1\ngoals:\n"
        self._document = editor.load(text.lstrip("\n"), notebook.path(NAME))
        if not self._plain_goals:
            self._document["goals"] = []

    def add(self) -> EditableGoal:
        """Append a goal that has nothing yet but the next id."""
        number = max(map(_id_number, self._plain_goals), default=0) + 1
        check_limit("max_goals", number, MAX_GOAL_NUMBER, "The next goal's number")
        editable = {"id": quoted(f"goal-{number:04}")}
        self._document["goals"].append(editable)
        return editable

    def find(self, goal_id: str) -> tuple[NotebookGoal, EditableGoal]:
        for fields, editable in zip(self._plain_goals, self._document["goals"], strict=True):
            goal = _as_goal(fields, self._own)
            if goal and goal.goal_id == goal_id:
                return goal, editable
        raise NotFound(f"There is no {goal_id}", field="goal_id")

    def add_proofs(self, editable: EditableGoal, title: str, proofs: list[Proof]) -> None:
        """File proofs under a goal, each bound to the title that it proves."""
        if not isinstance(editable.get("proofs"), list):
            editable["proofs"] = []
        for proof in proofs:
            stored = self._own.bind(proof, title, self._notebook.context.clock())
            editable["proofs"].append(quoted(stored))

    def save(
        self, editable: EditableGoal, changes: dict[str, object], pins: Sequence[str] = ()
    ) -> NotebookGoal:
        """Apply the changes that are not None, write the file, and give the goal as it reads back.

        `pins` are the sessions that newly cited proofs rest on.
        """
        now = iso_time(self._notebook.context.clock())
        for key, value in (changes | {"updatedAt": now}).items():
            if value is not None and value != editable.get(key):
                editable[key] = quoted(value)
        texts = {}
        if pins:  # Only proofs change our own file.
            texts[NOTEBOOK_FILE] = self._own.text()
        texts[NAME] = self._editor.dump(self._document)
        self._notebook.save(texts, pins)
        self._plain_goals = _parse(self._notebook, texts[NAME])
        goal, _ = self.find(editable["id"].lower())
        return goal


def _parse(notebook: NotebookFolder, text: str) -> list[Any]:
    """The list under `goals:`. People edit it, so its members may be anything."""
    match read_yaml(text, notebook.path(NAME)):
        case {"goals": list(goals)}:
            return goals
        case None | {"goals": None}:
            return []
    raise unusable(notebook.path(NAME), "Expected a list under goals:", 1)


def _id_number(fields: Any) -> int:
    """The number in a goal's id, even if the rest is unreadable; 0 if it has no such id."""
    match fields:
        case {"id": str(goal_id)} if found := _GOAL_ID.fullmatch(goal_id):
            return int(found["number"])
    return 0


def _as_goal(fields: Any, own: NotebookOwnFile | None) -> NotebookGoal | None:
    """A goal as a reply gives it, or None if it lacks an id, a title or a status."""
    match fields:
        case {"id": str(goal_id), "title": str(title), "status": marked}:
            status = read_status(marked)
        case _:
            return None
    if status is None:
        return None
    proofs = _proofs_of(title, fields.get("proofs"), own)
    if status == "proven" and not proofs:
        status = "claimed"
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    return NotebookGoal(
        goal_id=goal_id.lower(),
        title=title,
        status=status,
        target=plain_number(texts.get("target", "")),
        current=plain_number(texts.get("current", "")),
        unit=texts.get("unit"),
        proofs=proofs,
        created_at=texts.get("createdAt", ""),
        updated_at=texts.get("updatedAt", ""),
    )


def _proofs_of(title: str, listed: object, own: NotebookOwnFile | None) -> list[Proof]:
    """Those of a goal's listed proofs that prove its present title."""
    if own is None or not isinstance(listed, list):
        return []
    readable = filter(None, map(read_proof, listed))
    return [own.as_proof(stored) for stored in readable if own.proves(stored, title)]
