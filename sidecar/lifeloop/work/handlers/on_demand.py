"""The handlers that are seldom needed or slow to load, each loaded when it is first called.

A one-shot command loads all the family's routes, and most commands need none of these.
"""

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop_protocol.work import goals, plans, views


def load_plan(context: Context, request: plans.LoadPlan) -> plans.PlanLoaded:
    from lifeloop.work.handlers import plans as plan_handlers

    return plan_handlers.load_plan(context, request)


def close_goal(
    neighbours: Neighbours, context: Context, request: goals.CloseGoal
) -> goals.GoalWritten:
    from lifeloop.work.handlers import closing

    return closing.close_goal(neighbours, context, request)


def render_workbench(context: Context, request: views.RenderWorkbench) -> views.Workbench:
    from lifeloop.work.handlers import workbench

    return workbench.render(context, request.goal_id)


def freshness(context: Context, request: views.GetFreshness) -> views.Freshness:
    from lifeloop.work.handlers import workbench

    return workbench.freshness(context, request)


def read_markdown(context: Context, request: views.ReadMarkdown) -> views.MarkdownTodos:
    from lifeloop.work.loopx.document import read_document

    document = read_document(request.path)
    return views.MarkdownTodos(
        objective=document.objective,
        todos=document.todos,
        archived_todos=document.archived,
        diagnostics=document.diagnostics,
    )


def preview_cutover(context: Context, request: goals.PreviewCutover) -> goals.CutoverPlan:
    from lifeloop.work.handlers import cutover

    return cutover.preview(context, request)


def apply_cutover(context: Context, request: goals.ApplyCutover) -> goals.GoalWritten:
    from lifeloop.work.handlers import cutover

    return cutover.apply(context, request)
