"""Creating and updating the notebook's goals."""

from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.notebook.files.folder import NotebookFolder, one_line
from lifeloop.notebook.files.goals_yaml import GoalEdit, plain_number
from lifeloop_protocol.notebook import goals as wire


def create_goal(context: Context, request: wire.CreateNotebookGoal) -> wire.NotebookGoal:
    fields = {"title": one_line(request.title, "title"), "status": "open", **_measure(request)}
    notebook = NotebookFolder(context, request)
    with notebook.locked():
        return GoalEdit(notebook, None).save(fields | {"createdAt": iso_time(context.clock())})


def update_goal(context: Context, request: wire.UpdateNotebookGoal) -> wire.NotebookGoal:
    """Change a goal. A new title drops its proofs, which were of the old words."""
    title = None if request.title is None else one_line(request.title, "title")
    notebook = NotebookFolder(context, request)
    with notebook.locked(must_exist=request.goal_id):
        edit = GoalEdit(notebook, request.goal_id)
        status = edit.goal.status
        if title and title != edit.goal.title:
            edit.fields.pop("proofs", None)
            status = "claimed" if status == "proven" else status
        return edit.save({"title": title, "status": request.status or status, **_measure(request)})


def _measure(request: wire.CreateNotebookGoal | wire.UpdateNotebookGoal) -> dict[str, object]:
    """The fields that measure a goal, tidied for the file. One that was not given is None."""
    return {
        "target": plain_number(request.target) if request.target else request.target,
        "current": plain_number(request.current) if request.current else request.current,
        "unit": one_line(request.unit, "unit") if request.unit else request.unit,
    }
