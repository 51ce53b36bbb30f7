"""`goals.yaml`: the notebook's goals, each with its status, its measure and its proofs.

A goal that we cannot read is reported, and stays in the file.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lifeloop.core.clock import iso_time
from lifeloop.formats.yaml_text import YamlDocument, read_yaml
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
_ID_LINE = re.compile(r"""[\s{-]*+id:\s*+["']?(?P<goal_id>goal-[0-9]{4})\b""", re.IGNORECASE)

# One goal's mapping in the YAML document. A change to it is written by `GoalsFile.save`.
EditableGoal = dict[str, Any]


def read_goals(notebook: NotebookFolder, own: NotebookOwnFile | None) -> list[NotebookGoal]:
    """Every goal that can be read, with a warning for each that cannot or is wrongly marked.

    `own` is None if that file is damaged. Then no proof can be told from a stale one, so none
    counts.
    """
    goals = []
    text = notebook.read(NAME) or ""
    entries = _parse(notebook, text)
    _warn_of_ids(notebook, text, entries)
    for position, fields in enumerate(entries, 1):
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


def _warn_of_ids(notebook: NotebookFolder, text: str, entries: list[Any]) -> None:
    """Warn of an id that two goals share, and of a goal that has slipped out of the list."""
    counts = Counter(map(_id_of, entries))
    id_lines = _id_lines(text)
    for goal_id, count in counts.items():
        if goal_id and count > 1:
            lines = id_lines[goal_id]
            notebook.warn(
                "duplicate_id", _shared_id(goal_id, lines), NAME, max(lines, default=None)
            )
    for goal_id, lines in id_lines.items():
        if len(lines) > counts[goal_id]:
            message = f"{goal_id} is not read, since it is no item of the list under goals:"
            notebook.warn("unreadable_line", message, NAME, lines[-1])


def _id_lines(text: str) -> defaultdict[str, list[int]]:
    """By goal id, the numbers of the lines that give it."""
    lines = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        if found := _ID_LINE.match(line):
            lines[found["goal_id"].lower()].append(number)
    return lines


def _shared_id(goal_id: str, lines: list[int]) -> str:
    places = " and ".join(f"{NAME}:{line}" for line in lines) or NAME
    return f"{goal_id} is the id of more than one goal, at {places}"


def plain_number(value: str | float) -> int | float | None:
    """The number as people write it, so 3 and not 3.0. None if it is no finite number."""
    with suppress(ValueError):
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return None


class GoalsFile:
    """The file, read under the lock in order to change one goal.

    It is held twice, in the same order: as plain values to read, and as a document,
    which keeps the comments, to change.
    """

    def __init__(self, notebook: NotebookFolder) -> None:
        self._notebook = notebook
        self._own = NotebookOwnFile.read(notebook)
        self._has_new_bindings = False
        text = notebook.read(NAME) or ""
        self._plain_goals = _parse(notebook, text)
        self._id_lines = _id_lines(text)
        if not self._plain_goals and read_yaml(text, NAME) is None:  # Empty, or only comments.
            text += "\nversion: 1\ngoals:\n"
        self._document = YamlDocument(text.lstrip("\n"), notebook.path(NAME))
        if not self._plain_goals:
            self._document.data["goals"] = []

    def add(self) -> EditableGoal:
        """Append a goal that has nothing yet but the next id."""
        ids = map(_GOAL_ID.fullmatch, [*map(_id_of, self._plain_goals), *self._id_lines])
        number = max((int(found["number"]) for found in ids if found), default=0) + 1
        check_limit("max_goals", number, MAX_GOAL_NUMBER, "The next goal's number")
        editable = {"id": self._document.quoted(f"goal-{number:04}")}
        self._document.data["goals"].append(editable)
        return editable

    def find(self, goal_id: str) -> tuple[NotebookGoal, EditableGoal]:
        """The goal with this id. An id that two share is refused."""
        if list(map(_id_of, self._plain_goals)).count(goal_id) > 1:
            lines = self._id_lines[goal_id]
            problem = _shared_id(goal_id, lines)
            raise unusable(self._notebook.path(NAME), problem, max(lines, default=None))
        for fields, editable in zip(self._plain_goals, self._document.data["goals"], strict=True):
            if _id_of(fields) == goal_id and (goal := _as_goal(fields, self._own)):
                return goal, editable
        raise NotFound(f"There is no {goal_id}", field="goal_id")

    def add_proofs(self, editable: EditableGoal, title: str, proofs: list[Proof]) -> None:
        """File proofs under a goal, each bound to the title that it proves."""
        if not editable.get("proofs"):
            editable["proofs"] = []
        elif not isinstance(editable["proofs"], list):
            line = max(self._id_lines[editable["id"].lower()], default=None)
            raise unusable(self._notebook.path(NAME), "This goal's proofs must be a list", line)
        for proof in proofs:
            stored = self._own.bind(proof, title, self._notebook.context.clock())
            editable["proofs"].append(self._document.quoted(stored))
            self._has_new_bindings = True

    def save(
        self, editable: EditableGoal, changes: dict[str, object], pins: Sequence[str] = ()
    ) -> NotebookGoal:
        """Apply the changes that are not None, write the file, and give the goal as it reads back.

        `pins` are the sessions that newly cited proofs rest on.
        """
        now = iso_time(self._notebook.context.clock())
        for key, value in (changes | {"updatedAt": now}).items():
            if value is not None and not _says(editable.get(key), value):
                editable[key] = self._document.quoted(value)
        texts = self._own.texts(self._notebook, NOTEBOOK_FILE) if self._has_new_bindings else {}
        texts[NAME] = self._document.text()
        self._notebook.save(texts, pins)
        self._plain_goals = _parse(self._notebook, texts[NAME])
        goal, _ = self.find(editable["id"].lower())
        return goal


def _says(held: object, value: object) -> bool:
    """Whether the file has this value already, so that its spelling can stay."""
    if isinstance(held, str) and not isinstance(value, str):
        return plain_number(held) == value
    return held == value


def _parse(notebook: NotebookFolder, text: str) -> list[Any]:
    """The list under `goals:`. People edit it, so its members may be anything."""
    match read_yaml(text, notebook.path(NAME)):
        case {"goals": list(goals)}:
            return goals
        case None | {"goals": None}:
            return []
    raise unusable(notebook.path(NAME), "Expected a list under goals:", 1)


def _id_of(fields: Any) -> str:
    """A goal's id, even if the rest is unreadable; empty if it has none."""
    match fields:
        case {"id": str(goal_id)}:
            return goal_id.lower()
    return ""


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
