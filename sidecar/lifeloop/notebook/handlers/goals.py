"""Creating, updating and proving the notebook's goals."""

from msgspec.structs import replace

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.notebook.files.folder import NotebookFolder, one_line
from lifeloop.notebook.files.goals_yaml import GoalsFile, plain_number
from lifeloop_protocol.notebook import goals as wire


def create_goal(context: Context, request: wire.CreateNotebookGoal) -> wire.NotebookGoal:
    fields = {"title": one_line(request.title, "title"), "status": "open", **_measure(request)}
    notebook = NotebookFolder(context, request)
    with notebook.locked():
        goals = GoalsFile(notebook)
        saved = goals.save(goals.add(), fields | {"createdAt": iso_time(context.clock())})
    return replace(saved, warnings=notebook.warnings)


def update_goal(context: Context, request: wire.UpdateNotebookGoal) -> wire.NotebookGoal:
    """Change a goal. A new title drops its proofs, which were of the old words."""
    title = None if request.title is None else one_line(request.title, "title")
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.goal_id):
        goals = GoalsFile(notebook)
        goal, editable = goals.find(request.goal_id)
        status = goal.status
        if title and title != goal.title:
            editable.pop("proofs", None)
            if status == "proven":
                status = "claimed"
        changes = {"title": title, "status": request.status or status, **_measure(request)}
        saved = goals.save(editable, changes)
    return replace(saved, warnings=notebook.warnings)


def _measure(request: wire.CreateNotebookGoal | wire.UpdateNotebookGoal) -> dict[str, object]:
    """The fields that measure a goal, tidied for the file. One that was not given is None."""
    return {
        "target": plain_number(request.target) if request.target else request.target,
        "current": plain_number(request.current) if request.current else request.current,
        "unit": one_line(request.unit, "unit") if request.unit else request.unit,
    }
