"""A cutover changes where a goal's truth is kept. It is previewed, and then applied as previewed.

This module brings a Markdown goal's todos into the database, and backs the file up first. A cutover
that names a database to go `to` is a move, and is passed on to `move.py`.
"""

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.storage.files import open_regular, unusable, write_files
from lifeloop.work.access.locate import choose_goal_id, reading_database, scratch_goal
from lifeloop.work.handlers import move
from lifeloop.work.handlers.binding import write
from lifeloop.work.harness.loopx_document import Document, read_document
from lifeloop.work.harness.loopx_todos import load_todos, losses
from lifeloop.work.rules.goals import goal_written
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.work import goals as wire
from lifeloop_protocol.work import views

# With one of these, a cutover would lose a todo, or a rule about one.
_FATAL_WARNINGS = ("duplicate_id", "unreadable_line", "dependency_cycle")


def preview(context: Context, request: wire.PreviewCutover) -> wire.CutoverPlan:
    if request.to:
        return move.preview(context, choose_goal_id(context, request.goal_id), request.to)
    with reading_database(context, request.goal_id) as goal:
        document = _source_document(goal)
    with scratch_goal(context, goal.stored, goal.database_kind) as rehearsal:
        load_todos(rehearsal, document, wake_deferred=True)
        return wire.CutoverPlan(
            goal_id=goal.id,
            source="markdown",
            target=goal.database_kind,
            plan_sha256=document.sha256,
            counts=rehearsal.counts(),
            backup=_backup_path(document),
            warnings=[*document.diagnostics, *losses(document)],
        )


def apply(context: Context, request: wire.ApplyCutover) -> wire.GoalWritten:
    if not request.operation_id:  # Every cutover leaves a receipt, so that it is safe to repeat.
        request = replace(request, operation_id=f"cutover-{request.plan_sha256}")
    if request.to:
        return move.apply(context, choose_goal_id(context, request.goal_id), request.to, request)
    return write(context, wire.APPLY_CUTOVER, request, _import_todos, "settings")


def _import_todos(goal: GoalTx, request: wire.ApplyCutover) -> wire.GoalWritten:
    """Load the file's todos into the goal, and make the database their authority."""
    document = _source_document(goal)
    if document.sha256 != request.plan_sha256:
        raise PreconditionFailed("The file has changed since the preview", field="plan_sha256")
    load_todos(goal, document, wake_deferred=True)
    _refuse_losses(document, keep_generated_ids=request.keep_generated_ids)
    goal.judge_goal_revision()  # The last refusal comes before the backup, which cannot roll back.
    with open_regular(document.path) as file:
        write_files({_backup_path(document): file.read().decode()})
    goal.stored.is_markdown = False
    goal.stored.markdown_sha256 = document.sha256
    return goal_written(goal)


def _refuse_losses(document: Document, *, keep_generated_ids: bool) -> None:
    for diagnostic in document.diagnostics:
        if diagnostic.warning in _FATAL_WARNINGS:
            raise unusable(document.path, diagnostic.message, diagnostic.line)
        if diagnostic.warning == "generated_id" and not keep_generated_ids:
            cure = "give it one, or set keep_generated_ids"
            reason = f"The todo on line {diagnostic.line} has no id; {cure}"
            raise PreconditionFailed(reason, field="keep_generated_ids")


def _source_document(goal: GoalTx) -> Document:
    if not goal.stored.is_markdown:
        raise PreconditionFailed(f"Goal {goal.id} is in {goal.database_kind} already", field="to")
    return read_document(goal.stored.workbench or "")


def _backup_path(document: Document) -> str:
    return f"{document.path}.{document.sha256[:12]}.bak"


def read_markdown(context: Context, request: views.ReadMarkdown) -> views.MarkdownTodos:
    document = read_document(request.path)
    return views.MarkdownTodos(
        objective=document.objective,
        todos=document.todos,
        archived_todos=document.archived,
        diagnostics=document.diagnostics,
    )
