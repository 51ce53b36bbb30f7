"""`goals.yaml`: the notebook's goals, each with its status, its measure and its proofs.

A goal that we cannot read is reported, and stays in the file.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.formats.yaml_text import YamlDocument, read_yaml
from lifeloop.notebook.files.bindings_json import (
    NOTEBOOK_FILE,
    NotebookOwnFile,
    new_proofs,
    read_proof,
    read_status,
)
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.notebook.goals import NotebookGoal

NAME = "goals.yaml"
_MAX_GOAL_NUMBER = 9999
_GOAL_ID = re.compile(r"goal-(?P<number>[0-9]{4})", re.IGNORECASE)
_ID_LINE = re.compile(r"""[\s{-]*+id:\s*+["']?(?P<goal_id>goal-[0-9]{4})\b""", re.IGNORECASE)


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
            problem, line = _shared_id(goal_id, id_lines[goal_id])
            notebook.warn("duplicate_id", problem, NAME, line)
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


def _shared_id(goal_id: str, lines: list[int]) -> tuple[str, int | None]:
    places = " and ".join(f"{NAME}:{line}" for line in lines) or NAME
    return f"{goal_id} is the id of more than one goal, at {places}", max(lines, default=None)


def plain_number(value: str | float) -> int | float | None:
    """The number as people write it, so 3 and not 3.0. None if it is no finite number."""
    with suppress(ValueError):
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return None


class GoalEdit:
    """A change to one goal, which is made under the lock.

    The file is read twice, in the same order: as plain values, and as a document that keeps the
    comments and can be changed.
    """

    def __init__(self, notebook: NotebookFolder, goal_id: str | None) -> None:
        """With no id, append a goal that has nothing yet but the next one."""
        self._notebook = notebook
        self._own = NotebookOwnFile.read(notebook)
        self._own_texts: dict[str, str] = {}
        text = notebook.read(NAME) or ""
        entries, id_lines = _parse(notebook, text), _id_lines(text)
        if not entries and read_yaml(text, NAME) is None:  # Empty, or only comments.
            text += "\nversion: 1\ngoals:\n"
        self._document = YamlDocument(text.lstrip("\n"), notebook.path(NAME))
        if not entries:
            self._document.data["goals"] = []
        ids, goals = list(map(_id_of, entries)), self._document.data["goals"]
        if goal_id is None:
            goal_id = _next_id([*ids, *id_lines])
            ids.append(goal_id)
            entries.append({"id": goal_id, "title": "", "status": "open"})
            goals.append({"id": self._document.quoted(goal_id)})
        if ids.count(goal_id) > 1:
            raise notebook.unusable(NAME, *_shared_id(goal_id, id_lines[goal_id]))
        if goal_id not in ids or not (goal := _as_goal(entries[ids.index(goal_id)], self._own)):
            raise NotFound(f"There is no {goal_id}", field="goal_id")
        self.goal, self._index = goal, ids.index(goal_id)
        self._line = max(id_lines[goal_id], default=None)
        # The goal's mapping in the document. A change to it is saved.
        self.fields: dict[str, Any] = goals[self._index]

    def add_proofs(self, proofs: list[Proof]) -> None:
        """File proofs under the goal, each bound to the title that it proves."""
        if not self.fields.get("proofs"):
            self.fields["proofs"] = []
        elif not isinstance(self.fields["proofs"], list):
            raise self._notebook.unusable(NAME, "This goal's proofs must be a list", self._line)
        for proof in new_proofs(proofs, self.goal.proofs):
            stored = self._own.bind(proof, self.goal.title, self._notebook.context.clock())
            self.fields["proofs"].append(self._document.quoted(stored))
        self._own_texts = self._own.texts(self._notebook, NOTEBOOK_FILE)

    def save(self, changes: dict[str, object], pins: Sequence[str] = ()) -> NotebookGoal:
        """Apply the changes that are not None, write the file, and give the goal as it reads back.

        `pins` are the sessions that newly cited proofs rest on.
        """
        now = iso_time(self._notebook.context.clock())
        for key, value in (changes | {"updatedAt": now}).items():
            if value is not None and not _says(self.fields.get(key), value):
                self.fields[key] = self._document.quoted(value)
        text = self._document.text()
        self._notebook.save(self._own_texts | {NAME: text}, pins)
        saved = _as_goal(_parse(self._notebook, text)[self._index], self._own)
        return replace(saved or self.goal, warnings=self._notebook.warnings)


def _next_id(taken: list[str]) -> str:
    numbers = (int(found["number"]) for found in map(_GOAL_ID.fullmatch, taken) if found)
    number = max(numbers, default=0) + 1
    check_limit("max_goals", number, _MAX_GOAL_NUMBER, "The next goal's number")
    return f"goal-{number:04}"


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
    raise notebook.unusable(NAME, "Expected a list under goals:", 1)


def _id_of(fields: Any) -> str:
    """A goal's id, even if the rest is unreadable; empty if it has none."""
    match fields:
        case {"id": str(goal_id)}:
            return goal_id.lower()
    return ""


def _as_goal(fields: Any, own: NotebookOwnFile | None) -> NotebookGoal | None:
    """A goal as a reply gives it, or None if it lacks an id, a title or a status."""
    if not (_id_of(fields) and (status := read_status(fields.get("status")))):
        return None
    title, listed = fields.get("title"), fields.get("proofs")
    if not isinstance(title, str):
        return None
    readable = filter(None, map(read_proof, listed if isinstance(listed, list) else ()))
    proofs = [own.as_proof(stored) for stored in readable if own and own.proves(stored, title)]
    if status == "proven" and not proofs:
        status = "claimed"
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    return NotebookGoal(
        goal_id=_id_of(fields),
        title=title,
        status=status,
        target=plain_number(texts.get("target", "")),
        current=plain_number(texts.get("current", "")),
        unit=texts.get("unit"),
        proofs=proofs,
        created_at=texts.get("createdAt", ""),
        updated_at=texts.get("updatedAt", ""),
    )
