"""The methods about a goal as a whole, and its files."""

from functools import partial

from msgspec.structs import replace

from lifeloop.core.binding import AnyRoute
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.handlers import goals as goal_handlers
from lifeloop.work.handlers import on_demand
from lifeloop.work.handlers.binding import handler_route, write_route
from lifeloop.work.rules import goals as goal_rules
from lifeloop_protocol.work import goals as goal_methods
from lifeloop_protocol.work import plans as plan_methods
from lifeloop_protocol.work import views as view_methods


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        handler_route(goal_methods.CREATE_GOAL, goal_handlers.create_goal),
        write_route(goal_methods.UPDATE_GOAL, goal_handlers.update_goal, changes="settings"),
        handler_route(goal_methods.CLOSE_GOAL, partial(on_demand.close_goal, neighbours)),
        write_route(goal_methods.REOPEN_GOAL, goal_rules.reopen_goal, changes="status"),
        handler_route(goal_methods.GET_GOAL, goal_handlers.get_goal),
        handler_route(goal_methods.LIST_GOALS, goal_handlers.list_goals),
        replace(handler_route(plan_methods.LOAD_PLAN, on_demand.load_plan), prose="preview"),
        handler_route(view_methods.WORKBENCH, on_demand.render_workbench),
        handler_route(view_methods.READ_MARKDOWN, on_demand.read_markdown),
        handler_route(goal_methods.PREVIEW_CUTOVER, on_demand.preview_cutover),
        handler_route(goal_methods.APPLY_CUTOVER, on_demand.apply_cutover),
    )
