"""Plan files: a Markdown checklist, loaded as a goal's todos."""

from __future__ import annotations

from typing import Annotated, Literal

from lifeloop_protocol import errors
from lifeloop_protocol.method import Method, Path, Project, Result, doc
from lifeloop_protocol.work.common import (
    WRITE,
    Committed,
    Name,
    ReturnedGoalId,
    ReturnedTodoId,
    Write,
)
from lifeloop_protocol.work.todos import FullText

__all__ = ["LOAD_PLAN", "LoadPlan", "PlanChange", "PlanLoaded"]

MAX_LISTED_CHANGES = 1000


class LoadPlan(Write, frozen=True, kw_only=True):
    """Load a Markdown checklist as todos, all at once or not at all.

    If there is no goal, the file's heading becomes one. Loading again adds and updates, and undoes
    no progress. Under an item, the bullets after:, check: and files: give what it waits for, the
    commands that must pass, and the files that it changes.
    """

    path: Annotated[Path, doc("The Markdown file that holds the checklist.")]
    project: Project = None
    dry_run: Annotated[bool, doc("Show what would change, and change nothing.")] = False
    operator_id: Annotated[
        Name | None, doc("The operator who lets the file drop a check, or tick a todo past one.")
    ] = None


class PlanChange(Result, frozen=True, kw_only=True):
    """What loading a plan file does to one todo."""

    action: Annotated[
        Literal["added", "updated"],
        doc("Whether the item is a new todo, or changes one that was loaded before."),
    ]
    todo_id: ReturnedTodoId
    line: Annotated[int, doc("Where the item is in the file, counting from 1.")]
    text: FullText
    details: Annotated[list[str], doc("What is set or changed, in words.")]


class PlanLoaded(Committed, frozen=True, kw_only=True):
    """What loading a plan file changed, or on a dry run would change."""

    goal_id: ReturnedGoalId
    goal_created: Annotated[bool, doc("True if the goal is new, made for this file.")]
    counts: Annotated[dict[str, int], doc("How many items were added, updated and unchanged.")]
    changes: Annotated[list[PlanChange], doc("The first 1,000, in the file's order.")]
    truncated: Annotated[bool, doc("True if there are more changes than are listed.")]
    preview: Annotated[str | None, doc("On a dry run, all this laid out for a person.")] = None


LOAD_PLAN = Method(
    "work.plan.load",
    LoadPlan,
    PlanLoaded,
    "write",
    (*WRITE, errors.UnusableFile, errors.NotPermitted, errors.AlreadyExists),
    "PLAN.md --dry-run",
)
