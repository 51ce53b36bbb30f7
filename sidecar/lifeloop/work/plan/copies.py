"""What a goal remembers of a plan file: how it was read, and which copy of it is the newest.

A checkout dates a file by when it was made, so times decide only where git cannot: a copy is newer
if its history holds the version that was loaded last.
"""

import hashlib
import os
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from lifeloop.project.git import GitFailed, ask_git, head_commit, lacks_commit
from lifeloop.project.git_layout import in_main_checkout, work_tree_of
from lifeloop.storage.files import read_text
from lifeloop.system.paths import realpath
from lifeloop.work.plan.items import Plan, wording
from lifeloop.work.plan.matching import copies_of
from lifeloop.work.plan.reading import read_plan
from lifeloop.work.store.stored import PlanFile, StoredGoal, StoredTodo
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.work.plans import LoadPlan

MAX_FILE_BYTES = 64 * 2**20
# Every call reads the goal's row, so it remembers only the latest files and versions.
_MAX_FILES = 50
_MAX_VERSIONS = 10
MAX_COMMITS = 200
_LOG = f"log -{MAX_COMMITS} --format= --raw --no-abbrev -m --no-show-signature --end-of-options"
# Later loads keep these, so that one without them does not undo an order or a check.
_KEPT_OPTIONS = ("format", "in_order", "take_checks", "check")


def describe(path: str, text: str, checkout: str) -> PlanFile:
    saved_at, commit = os.path.getmtime(path), head_commit(checkout)
    return PlanFile(
        path=realpath(path), modified_at=saved_at, commit=commit, versions=(_version(text),)
    )


def take_last(
    goal: StoredGoal, source: str, plan: Plan, todos: list[StoredTodo]
) -> PlanFile | None:
    """Take out the record of this plan's last load, under this name or an earlier one."""
    # Taskmaster's tags begin as copies of each other, and are different plans.
    names = {source} if plan.format == "taskmaster" else {source, *copies_of(plan.items, todos)}
    earlier = [goal.plans.pop(name) for name in list(goal.plans) if name in names]
    return earlier[-1] if earlier else None


def remember(goal: StoredGoal, source: str, copy: PlanFile, last: PlanFile) -> None:
    versions = (*(each for each in last.versions if each not in copy.versions), *copy.versions)
    goal.plans[source] = replace(copy, versions=versions[-_MAX_VERSIONS:])
    goal.plans = dict(list(goal.plans.items())[-_MAX_FILES:])


def in_main_copy(copy: PlanFile, source: str, todos: list[StoredTodo]) -> PlanFile:
    """Release 0.2.0 kept no record of the copy that it loaded. It is taken to be the main one."""
    folder, name = os.path.split(copy.path)
    path = realpath(os.path.join(in_main_checkout(folder), name))
    was_loaded = any(todo.planned and todo.planned.source == source for todo in todos)
    version = _version_at(path) if was_loaded else None
    return PlanFile(path=path, versions=(version,)) if version else copy


def read_as_before(
    plan: Plan,
    text: str,
    request: LoadPlan,
    last: PlanFile | None,
    source: str,
    todos: list[StoredTodo],
) -> tuple[Plan, dict[str, Any]]:
    """The plan as earlier loads have settled that it is read, and the options that say so."""
    path = plan.remarks.path
    given = {name: value for name in _KEPT_OPTIONS if (value := getattr(request, name)) is not None}
    options: dict[str, Any] = (last.options if last else {}) | given
    as_kept = plan if options == given else read_plan(text, path, replace(request, **options))
    is_settled = request.format or (last and options.get("format") != "checklist")
    if is_settled or not todos or plan.format in ("checklist", "taskmaster", "beads"):
        return as_kept, options
    # Release 0.2.0 made a todo of every box. A format that makes fewer would lose some.
    with suppress(UnusableFile):
        boxes = as_kept if last else read_plan(text, path, replace(request, format="checklist"))
        names = {source, *copies_of(boxes.items, todos)}
        planned = (todo.planned for todo in todos if todo.planned and todo.planned.source in names)
        lost = {wording(each.text) for each in planned}
        lost -= {wording(item.text) for item in plan.items}
        if any(wording(item.text) in lost for item in boxes.items):
            message = "Its boxes are todos already, so it is still read as a checklist"
            cure = f"--format {plan.format} changes that"
            boxes.remarks.warn("read_as_before", None, f"{message}; {cure}")
            return boxes, options | {"format": "checklist"}
    return as_kept, options


def _version(text: str) -> str:
    """Git's ids for the text, in each way in which it may have been saved, and by either hash."""
    saved = (bom + text.replace("\n", end) for bom in ("", "\ufeff") for end in ("\n", "\r\n"))
    return " ".join(
        hashlib.new(name, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()[
            :12
        ]
        for data in map(str.encode, saved)
        for name in ("sha1", "sha256")
    )


def _version_at(path: str) -> str | None:
    with suppress(UnusableFile):
        if (text := read_text(path, MAX_FILE_BYTES)) is not None:
            return _version(text)
    return None


def is_older(copy: PlanFile, last: PlanFile) -> bool:
    """Whether loading `copy` could undo some of `last`, which it has never seen."""
    version, loaded = copy.versions[-1], last.versions[-1]
    if version == loaded:
        return False
    folder = os.path.dirname(copy.path)
    is_same_checkout = work_tree_of(folder) == work_tree_of(os.path.dirname(last.path))
    present = _version_at(last.path)
    if copy.path == last.path or present is None:
        # The same file may be edited back on purpose, but not by checking out an older commit.
        if last.commit and lacks_commit(folder, last.commit):
            is_past = _holds(_history(copy.path, last.commit), version)
            return is_past and not _holds(_history(copy.path, "HEAD"), loaded)
        return not is_same_checkout and version in last.versions
    history = _history(copy.path, "HEAD")
    # The other copy may have been edited since it was loaded, and only then committed.
    if _holds(history, loaded) or (present not in last.versions and _holds(history, present)):
        return False
    if history and not is_same_checkout:
        return version != present or version in last.versions
    return version in last.versions or copy.modified_at < last.modified_at


def _history(path: str, commit: str) -> str:
    """Git's list of the file's versions up to a commit; empty if git does not have the file."""
    folder, name = os.path.split(path)
    if work_tree_of(folder):
        with suppress(GitFailed):
            log = ask_git(folder, *_LOG.split(), commit, "--", f":(literal){name}")
            return log.decode(errors="replace")
    return ""


def _holds(history: str, version: str) -> bool:
    return any(f" {blob}" in history for blob in version.split())
