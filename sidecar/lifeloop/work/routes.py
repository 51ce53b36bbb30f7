"""The family's methods, each bound to the rule, view or handler that answers it."""

from functools import partial

from lifeloop.core.binding import AnyRoute
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.handlers import evidence, on_demand
from lifeloop.work.handlers import goals as goal_handlers
from lifeloop.work.handlers.binding import handler_route, read_route, write_route
from lifeloop.work.rules import acceptance, gates, leases, members, runs, todos, turns
from lifeloop.work.rules import goals as goal_rules
from lifeloop.work.views import graph, listings, summaries
from lifeloop_protocol.work import acceptance as evidence_methods
from lifeloop_protocol.work import goals as goal_methods
from lifeloop_protocol.work import journal as journal_methods
from lifeloop_protocol.work import todos as todo_methods
from lifeloop_protocol.work import views as view_methods


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        handler_route(goal_methods.CREATE_GOAL, goal_handlers.create_goal),
        write_route(goal_methods.UPDATE_GOAL, goal_handlers.update_goal, changes="settings"),
        write_route(goal_methods.CLOSE_GOAL, goal_rules.close_goal, changes="settings"),
        write_route(goal_methods.REOPEN_GOAL, goal_rules.reopen_goal, changes="status"),
        handler_route(goal_methods.GET_GOAL, goal_handlers.get_goal),
        handler_route(goal_methods.LIST_GOALS, goal_handlers.list_goals),
        write_route(goal_methods.REGISTER_AGENT, members.register_agent, changes="settings"),
        read_route(view_methods.AGENT_VIEW, summaries.agent_view),
        write_route(todo_methods.ADD, todos.add_todo),
        write_route(todo_methods.UPDATE, todos.update_todo),
        write_route(todo_methods.SUPERSEDE, todos.supersede_todo),
        read_route(evidence_methods.GET_TODO, listings.get_todo),
        read_route(todo_methods.LIST, listings.list_todos),
        read_route(todo_methods.READY, listings.list_ready),
        handler_route(todo_methods.CLAIM, partial(evidence.claim, neighbours)),
        write_route(todo_methods.RENEW, leases.renew),
        write_route(todo_methods.RELEASE, leases.release),
        write_route(todo_methods.HAND_OVER, leases.hand_over),
        handler_route(evidence_methods.COMPLETE, partial(evidence.complete, neighbours)),
        handler_route(
            todo_methods.SIGN_OFF, partial(evidence.sign_off, neighbours), by_operator=True
        ),
        write_route(todo_methods.CREATE_GATE, gates.create_gate),
        write_route(todo_methods.DECIDE_GATE, gates.decide_gate, by_operator=True),
        handler_route(evidence_methods.ADD_EVIDENCE, partial(evidence.add_evidence, neighbours)),
        write_route(evidence_methods.OBSERVE, acceptance.observe),
        handler_route(
            evidence_methods.CHECK_EVIDENCE, partial(evidence.check_evidence, neighbours)
        ),
        write_route(journal_methods.BEGIN_TURN, turns.begin),
        write_route(journal_methods.INTEND, turns.intend),
        write_route(journal_methods.CHECKPOINT, turns.checkpoint),
        write_route(journal_methods.END_TURN, turns.end),
        read_route(journal_methods.RECOVER_TURN, turns.recover),
        write_route(journal_methods.SPEND, turns.spend),
        write_route(journal_methods.ADD_RUN, runs.add_run),
        write_route(journal_methods.REWARD_RUN, runs.reward_run, by_operator=True),
        read_route(journal_methods.LIST_RUNS, listings.list_runs),
        read_route(journal_methods.LIST_EVENTS, listings.list_events),
        handler_route(goal_methods.GET_RECEIPT, goal_handlers.get_receipt),
        read_route(view_methods.STATUS, summaries.status),
        handler_route(view_methods.REVIEW, partial(evidence.review, neighbours)),
        read_route(view_methods.GRAPH, graph.graph),
        handler_route(view_methods.FRESHNESS, on_demand.freshness),
        handler_route(view_methods.WORKBENCH, on_demand.render_workbench),
        handler_route(view_methods.READ_MARKDOWN, on_demand.read_markdown),
        handler_route(goal_methods.PREVIEW_CUTOVER, on_demand.preview_cutover),
        handler_route(goal_methods.APPLY_CUTOVER, on_demand.apply_cutover),
    )
