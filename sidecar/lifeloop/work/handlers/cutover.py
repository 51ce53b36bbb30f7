"""Moves a Markdown goal's todos into the database: preview, backup, commit, then the workbench."""

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.storage.files import open_regular, unusable, write_files
from lifeloop.work.access import locate as authority
from lifeloop.work.access.commit import commit
from lifeloop.work.handlers import move
from lifeloop.work.loopx.as_todos import load_todos
from lifeloop.work.loopx.document import Document, read_document
from lifeloop.work.store.goal_tx import Goal
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.work import goals as wire

# These would lose a todo, or a rule about one.
_BLOCKING = ("duplicate_id", "unreadable_line", "dependency_cycle")


def _document(goal: Goal) -> Document:
    if not goal.head.is_markdown:
        raise PreconditionFailed(f"Goal {goal.id} is in {goal.kind} already", field="to")
    return read_document(goal.head.workbench or "")


def _backup_path(document: Document) -> str:
    return f"{document.path}.{document.sha256[:12]}.bak"


def preview(context: Context, request: wire.PreviewCutover) -> wire.CutoverPlan:
    if request.to:
        return move.preview(context, authority.choose(context, request.goal_id), request.to)
    with authority.registered(context, request.goal_id) as goal:
        document = _document(goal)  # First, so that a later edit can only make the plan stale.
    with authority.reading(context, goal.id) as goal:
        return wire.CutoverPlan(
            goal_id=goal.id,
            source="markdown",
            target=goal.kind,
            plan_sha256=document.sha256,
            counts=goal.counts(),
            backup=_backup_path(document),
            warnings=goal.diagnostics,
        )


def apply(context: Context, request: wire.ApplyCutover) -> wire.GoalWritten:
    operation_id = request.operation_id or f"cutover-{request.plan_sha256}"
    request = replace(request, operation_id=operation_id)
    if request.to:
        return move.apply(context, authority.choose(context, request.goal_id), request.to, request)
    return commit(context, wire.APPLY_CUTOVER, request, _import, "registry")


def _import(goal: Goal, request: wire.ApplyCutover) -> wire.GoalWritten:
    document = _document(goal)
    if document.sha256 != request.plan_sha256:
        raise PreconditionFailed("The file has changed since the preview", field="plan_sha256")
    load_todos(goal, document)
    for each in document.diagnostics:
        if each.warning in _BLOCKING:
            raise unusable(document.path, each.message, each.line)
        if each.warning == "generated_id" and not request.keep_generated_ids:
            reason = (
                f"The todo on line {each.line} has no id; give it one, or set keep_generated_ids"
            )
            raise PreconditionFailed(reason, field="keep_generated_ids")
    goal.judge_revision(goal.revision - 1, f"Goal {goal.id}")  # The last refusal, before any file.
    with open_regular(document.path) as file:
        write_files({_backup_path(document): file.read().decode()})
    goal.head.is_markdown, goal.head.markdown_sha256 = False, document.sha256
    return wire.GoalWritten(goal_id=goal.id, revision=goal.revision)
