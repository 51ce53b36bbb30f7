"""Measurable goals."""

from typing import Annotated

from msgspec import Meta

from lifeloop_protocol.method import (
    Method,
    doc,
)
from lifeloop_protocol.notebook.common import (
    CITING_FLAGS,
    PROVE,
    WRITE,
    CreatedAt,
    Evidence,
    FreeStatus,
    InNotebook,
    Line,
    Progress,
    Proofs,
    UpdatedAt,
    Warned,
)

__all__ = [
    "CREATE_GOAL",
    "PROVE_GOAL",
    "UPDATE_GOAL",
    "CreateNotebookGoal",
    "NotebookGoal",
    "ProveNotebookGoal",
    "UpdateNotebookGoal",
]

GoalId = Annotated[str, doc("The goal concerned, such as goal-0001.")]
Amount = Annotated[float, Meta(ge=-1e15, le=1e15)]


class _Measured(InNotebook, frozen=True, kw_only=True):
    target: Annotated[Amount | None, doc("The amount to reach; reaching it proves nothing.")] = None
    current: Annotated[Amount | None, doc("The amount so far.")] = None
    unit: Annotated[Line | None, doc("What the amounts count.")] = None


class CreateNotebookGoal(_Measured, frozen=True, kw_only=True):
    """Create a measurable goal."""

    title: Annotated[Line, doc("What is to be reached, in one line.")]


class UpdateNotebookGoal(_Measured, frozen=True, kw_only=True):
    """Change a goal. Rewording a proven one makes it claimed."""

    goal_id: GoalId
    title: Annotated[Line | None, doc("New wording for what is to be reached, in one line.")] = None
    status: FreeStatus = None


class ProveNotebookGoal(InNotebook, frozen=True, kw_only=True):
    """Mark a goal proven, if the session's log shows that the cited calls succeeded."""

    goal_id: GoalId
    evidence: Evidence


class NotebookGoal(Warned, frozen=True, kw_only=True, omit_defaults=True):
    """A measurable goal in the notebook, which is not a goal of the work family."""

    goal_id: Annotated[str, doc("Its name in the notebook, such as goal-0001.")]
    title: Annotated[str, doc("What is to be reached, in one line.")]
    status: Progress
    target: Annotated[int | float | None, doc("The amount to reach; null if none is set.")]
    current: Annotated[int | float | None, doc("The amount so far; null if none is set.")]
    unit: Annotated[str | None, doc("What the amounts count; null if that is not said.")]
    proofs: Proofs
    created_at: CreatedAt
    updated_at: UpdatedAt


CREATE_GOAL = Method(
    "notebook.goal.create",
    CreateNotebookGoal,
    NotebookGoal,
    "write",
    WRITE,
    "--title 'Shops migrated' --target 12 --unit shops",
)
UPDATE_GOAL = Method(
    "notebook.goal.update",
    UpdateNotebookGoal,
    NotebookGoal,
    "write",
    WRITE,
    "--goal-id goal-0001 --current 4",
)
PROVE_GOAL = Method(
    "notebook.goal.prove",
    ProveNotebookGoal,
    NotebookGoal,
    "write",
    PROVE,
    f"--goal-id goal-0001 {CITING_FLAGS}",
)
