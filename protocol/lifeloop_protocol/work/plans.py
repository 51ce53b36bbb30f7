"""Plan files: a checklist or another tool's plan, loaded as a goal's todos."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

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

PlanFormat = Literal[
    "checklist",
    "spec-kit",
    "kiro",
    "openspec",
    "superpowers",
    "claude-code",
    "taskmaster",
    "beads",
    "backlog",
]


class LoadPlan(Write, frozen=True, kw_only=True):
    """Load a plan file as todos, all at once or not at all.

    If there is no goal, the file's heading becomes one. Loading again adds and updates, and undoes
    no progress. Under an item, the bullets after:, check: and files: give what it waits for, the
    commands that must pass, and the files that it changes. The plans of other tools are recognised
    by their content. Later loads of the file keep format, in_order, take_checks and check.
    """

    path: Annotated[Path, doc("The file that holds the plan.")]
    project: Project = None
    dry_run: Annotated[bool, doc("Show what would change, and change nothing.")] = False
    operator_id: Annotated[
        Name | None, doc("The operator who lets the file drop a check, or tick a todo past one.")
    ] = None
    format: Annotated[PlanFormat | None, doc("Read the file as this, whatever it seems.")] = None
    in_order: Annotated[bool | None, doc("Have each item wait for the one before it.")] = None
    take_checks: Annotated[
        bool | None, doc("Make checks of the Run: lines that are expected to pass.")
    ] = None
    check: Annotated[
        Annotated[str, Meta(max_length=4000)] | None, doc("A check for every todo that has none.")
    ] = None
    tag: Annotated[str | None, doc("Which list of a Taskmaster file; else master.")] = None
    even_if_older: Annotated[bool, doc("Load a copy that may undo a newer one.")] = False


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
    format: Annotated[PlanFormat, doc("What the file was read as.")] = "checklist"
    with_check: Annotated[int | None, doc("How many of the file's todos have a check.")] = None
    ordered: Annotated[int | None, doc("How many of them wait, or are waited for.")] = None
    goal_commands: Annotated[tuple[str, ...], doc("The goal's own checks.")] = ()
    preview: Annotated[str | None, doc("On a dry run, all this laid out for a person.")] = None


LOAD_PLAN = Method(
    "work.plan.load",
    LoadPlan,
    PlanLoaded,
    "write",
    (*WRITE, errors.UnusableFile, errors.NotPermitted, errors.AlreadyExists),
    "PLAN.md --dry-run",
)
