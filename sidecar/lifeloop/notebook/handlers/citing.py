"""Proving steps and goals, and listing the calls to cite.

Logs and git are read before any lock is taken.
"""

from lifeloop.core.context import Context
from lifeloop.journal.reading import runs_of
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.files.goals_yaml import GoalEdit
from lifeloop.notebook.handlers.plans import open_plan, plan_meant
from lifeloop.notebook.handlers.sessions import logs_of
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.judge import verify
from lifeloop.proof.logs import last_calls
from lifeloop.shell.call import Call, latest_first
from lifeloop_protocol.errors import InvalidParams, PreconditionFailed
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.notebook import goals, plans
from lifeloop_protocol.notebook import views as wire

MAX_COMMAND_CHARS = 500


def prove_step(context: Context, request: plans.ProveStep) -> plans.Plan:
    notebook = NotebookFolder(context, request)
    plan = open_plan(notebook, plan_meant(notebook, request.plan_id))
    plan.refuse_change()  # Before the long search of the logs.
    command = plan.step(request.step).command
    if not (request.evidence or command):
        reason = "This step names no command, so cite a call, as by the start of its line in match"
        raise InvalidParams(reason, field="evidence")
    proofs, pins = _cite(notebook, request.evidence or (Reference(match=command),), command)
    with notebook.locked():
        plan = open_plan(notebook, plan.plan_id)
        step = plan.step(request.step)
        if step.command != command:
            raise PreconditionFailed("The step's command changed meanwhile", field="step")
        plan.prove(step, proofs)
        return plan.save(pins)


def prove_goal(context: Context, request: goals.ProveNotebookGoal) -> goals.NotebookGoal:
    notebook = NotebookFolder(context, request)
    proofs, pins = _cite(notebook, request.evidence)
    with notebook.locked(must_exist=request.goal_id):
        edit = GoalEdit(notebook, request.goal_id)
        edit.add_proofs(proofs)
        return edit.save({"status": "proven"}, pins)


def _cite(
    notebook: NotebookFolder, evidence: tuple[Reference, ...], command: str | None = None
) -> tuple[list[Proof], list[str]]:
    """Verify the cited calls. Gives their proofs, and the sessions whose logs must be kept.

    Those include each session's parents, since a child's log is reached only through theirs.
    """
    checkouts = Checkouts(notebook.context, notebook.project, takes_digest=False)
    verified = verify(checkouts, logs_of(notebook), evidence, [command] if command else [])
    notebook.warnings += dict.fromkeys(warning for each in verified for warning in each.warnings)
    pins = [session_id for each in verified for session_id in reversed(each.lineage)]
    return [each.proof for each in verified], pins


def list_calls(context: Context, request: wire.ListCalls) -> wire.RecentCalls:
    """A session's latest tool calls, or the project's runs, for a caller to choose among."""
    logs = logs_of(NotebookFolder(context, request))
    calls: list[Call] = []
    if logs.means_runs(request.session_id, request.transcript):
        calls = runs_of(context, logs.project)
    else:
        for log, _ in logs.walk(logs.open(request.session_id, request.transcript)):
            calls = latest_first(last_calls(log, request.limit + 1) + calls)[: request.limit + 1]
    listed = [
        wire.ListedCall(
            tool_use_id=call.call_id,
            session_id=call.session_id,
            tool_name=call.tool_name,
            command=call.command[:MAX_COMMAND_CHARS] or None,
            outcome=call.outcome,
        )
        for call in calls[: request.limit]
    ]
    return wire.RecentCalls(calls=listed, truncated=len(calls) > request.limit)
