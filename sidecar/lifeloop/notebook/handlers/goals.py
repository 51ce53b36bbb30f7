"""`goals.yaml`. An entry that we cannot read is reported, and stays in the file."""

import math
import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.formats.yaml_text import YamlEditor, quoted, read_yaml
from lifeloop.notebook.files.bindings_json import (
    NOTEBOOK_FILE,
    NotebookFile,
    read_proof,
    read_status,
    unseen,
)
from lifeloop.notebook.files.folder import Store, one_line
from lifeloop.notebook.handlers.citing import cite
from lifeloop.storage.files import unusable
from lifeloop_protocol.errors import NotFound, check_limit
from lifeloop_protocol.notebook import goals as wire

NAME = "goals.yaml"
MAX_GOAL_NUMBER = 9999


def _entries(store: Store, text: str) -> list[Any]:
    match read_yaml(text, store.path(NAME)):
        case {"goals": list(entries)}:
            return entries
        case None | {"goals": None}:
            return []
    raise unusable(store.path(NAME), "Expected a list under goals:", 1)


def read_goals(store: Store, own: NotebookFile | None) -> list[wire.NotebookGoal]:
    """Without `own`, which could not be read, no proof can be told from a stale one."""
    goals = []
    for position, entry in enumerate(_entries(store, store.read(NAME) or ""), 1):
        if goal := _goal(entry, own):
            goals.append(goal)
            if goal.status != read_status(entry["status"]):
                message = f"{goal.goal_id} is marked proven, but no proof is of these words"
                store.warn("unproven", message, NAME)
        else:
            store.warn("unreadable_line", f"Goal {position} lacks an id, a title or a status", NAME)
    return goals


def _goal(entry: Any, own: NotebookFile | None) -> wire.NotebookGoal | None:
    match entry:
        case {"id": str(goal_id), "title": str(title), "status": marked}:
            status = read_status(marked)
        case _:
            return None
    listed = entry.get("proofs")
    stored = filter(None, map(read_proof, listed if isinstance(listed, list) else ()))
    proofs = [own.shown(proof) for proof in stored if own.proves(proof, title)] if own else []
    texts = {key: value for key, value in entry.items() if isinstance(value, str)}
    return status and wire.NotebookGoal(
        goal_id=goal_id.lower(),
        title=title,
        status="claimed" if status == "proven" and not proofs else status,
        target=_number(texts.get("target", "")),
        current=_number(texts.get("current", "")),
        unit=texts.get("unit"),
        proofs=proofs,
        created_at=texts.get("createdAt", ""),
        updated_at=texts.get("updatedAt", ""),
    )


def _number(value: str | float) -> int | float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(value)):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return None


class _Goals:
    """The file, read under the lock in order to change one entry."""

    def __init__(self, store: Store, editor: YamlEditor) -> None:
        self._store, self._editor = store, editor
        self.own = NotebookFile.read(store)
        text = store.read(NAME) or ""
        self._entries = _entries(store, text)
        if read_yaml(text, NAME) is None:  # Empty, or only comments.
            text += "\nversion: 1\ngoals:\n"
        self._document = editor.load(text.lstrip("\n"), store.path(NAME))
        if not self._entries:
            self._document["goals"] = []

    def add(self) -> dict[str, Any]:
        ids = [entry.get("id") for entry in self._entries if isinstance(entry, dict)]
        found = [
            re.fullmatch(r"(?i)goal-([0-9]{4})", each) for each in ids if isinstance(each, str)
        ]
        number = max((int(each[1]) for each in found if each), default=0) + 1
        check_limit("max_goals", number, MAX_GOAL_NUMBER, "The next goal's number")
        entry = {"id": quoted(f"goal-{number:04}")}
        self._document["goals"].append(entry)
        return entry

    def find(self, goal_id: str) -> tuple[wire.NotebookGoal, dict[str, Any]]:
        for entry, editable in zip(self._entries, self._document["goals"], strict=True):
            if (goal := _goal(entry, self.own)) and goal.goal_id == goal_id:
                return goal, editable
        raise NotFound(f"There is no {goal_id}", field="goal_id")

    def save(self, entry: dict[str, Any], pins: list[str], **changes: object) -> wire.NotebookGoal:
        changes["updatedAt"] = iso_time(self._store.context.clock())
        for key, value in changes.items():
            if value is not None and value != entry.get(key):
                entry[key] = quoted(value)
        text = self._editor.dump(self._document)
        self._store.save(({NOTEBOOK_FILE: self.own.text()} if pins else {}) | {NAME: text}, pins)
        self._entries = _entries(self._store, text)
        return replace(self.find(entry["id"].lower())[0], warnings=self._store.warnings)


def _measures(request: wire.CreateNotebookGoal | wire.UpdateNotebookGoal) -> dict[str, object]:
    return {
        "target": request.target and _number(request.target),
        "current": request.current and _number(request.current),
        "unit": request.unit and one_line(request.unit, "unit"),
    }


def create_goal(context: Context, request: wire.CreateNotebookGoal) -> wire.NotebookGoal:
    fields = {"title": one_line(request.title, "title"), "status": "open", **_measures(request)}
    store, editor = Store(context, request), YamlEditor()
    with store.locked():
        goals = _Goals(store, editor)
        return goals.save(goals.add(), [], **fields, createdAt=iso_time(context.clock()))


def update_goal(context: Context, request: wire.UpdateNotebookGoal) -> wire.NotebookGoal:
    title = None if request.title is None else one_line(request.title, "title")
    store, editor = Store(context, request), YamlEditor()
    with store.locked(must_exist=request.goal_id):
        goals = _Goals(store, editor)
        goal, entry = goals.find(request.goal_id)
        status = goal.status
        if title and title != goal.title:
            entry.pop("proofs", None)
            status = "claimed" if status == "proven" else status
        status = request.status or status
        return goals.save(entry, [], title=title, status=status, **_measures(request))


def prove_goal(context: Context, request: wire.ProveNotebookGoal) -> wire.NotebookGoal:
    store, editor = Store(context, request), YamlEditor()
    proofs, pins = cite(store, request.evidence)
    with store.locked(must_exist=request.goal_id):
        goals = _Goals(store, editor)
        goal, entry = goals.find(request.goal_id)
        if not isinstance(entry.get("proofs"), list):
            entry["proofs"] = []
        for proof in unseen(proofs, goal.proofs):
            entry["proofs"].append(quoted(goals.own.bind(proof, goal.title, context.clock())))
        return goals.save(entry, pins, status="proven")
