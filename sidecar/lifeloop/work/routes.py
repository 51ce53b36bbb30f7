"""The family's methods."""

from lifeloop.core.binding import Route
from lifeloop.work.access.commit import write_route
from lifeloop.work.access.locate import read_route, subject
from lifeloop.work.handlers import cutover, workbench
from lifeloop.work.handlers import goals as registry
from lifeloop.work.loopx import document as markdown
from lifeloop.work.rules import acceptance, leases, todos, turns
from lifeloop.work.rules import runs as history
from lifeloop.work.views import summaries as projections
from lifeloop_protocol.work import acceptance as accepting
from lifeloop_protocol.work import goals, journal, views
from lifeloop_protocol.work import todos as todo

ROUTES = (
    Route(goals.CREATE_GOAL, registry.create_goal, subject),
    write_route(goals.UPDATE_GOAL, registry.update_goal, "registry"),
    write_route(goals.CLOSE_GOAL, registry.close_goal, "registry"),
    write_route(goals.REOPEN_GOAL, registry.reopen_goal, "status"),
    Route(goals.GET_GOAL, registry.get_goal, subject),
    Route(goals.LIST_GOALS, registry.list_goals, subject),
    write_route(goals.REGISTER_AGENT, registry.register_agent, "registry"),
    read_route(views.AGENT_VIEW, projections.agent_view),
    write_route(todo.ADD, todos.add_todo),
    write_route(todo.UPDATE, todos.update_todo),
    write_route(todo.SUPERSEDE, todos.supersede_todo),
    read_route(accepting.GET_TODO, acceptance.get_todo),
    read_route(todo.LIST, todos.list_todos),
    read_route(todo.READY, todos.list_ready),
    write_route(todo.CLAIM, leases.claim),
    write_route(todo.RENEW, leases.renew),
    write_route(todo.RELEASE, leases.release),
    write_route(todo.HAND_OVER, leases.hand_over),
    acceptance.evidence_route(accepting.COMPLETE, acceptance.complete),
    write_route(todo.SIGN_OFF, todos.sign_off),
    write_route(todo.CREATE_GATE, todos.create_gate),
    write_route(todo.DECIDE_GATE, todos.decide_gate),
    acceptance.evidence_route(accepting.ADD_EVIDENCE, acceptance.only_record),
    write_route(accepting.OBSERVE, acceptance.observe),
    read_route(accepting.CHECK_EVIDENCE, acceptance.check_evidence),
    write_route(journal.BEGIN_TURN, turns.begin),
    write_route(journal.INTEND, turns.intend),
    write_route(journal.CHECKPOINT, turns.checkpoint),
    write_route(journal.END_TURN, turns.end),
    read_route(journal.RECOVER_TURN, turns.recover),
    write_route(journal.SPEND, turns.spend),
    write_route(journal.ADD_RUN, history.add_run),
    write_route(journal.REWARD_RUN, history.reward_run),
    read_route(journal.LIST_RUNS, history.list_runs),
    read_route(journal.LIST_EVENTS, history.list_events),
    Route(goals.GET_RECEIPT, registry.get_receipt, subject),
    read_route(views.STATUS, projections.status),
    read_route(views.REVIEW, projections.review),
    read_route(views.GRAPH, projections.graph),
    read_route(views.FRESHNESS, projections.freshness),
    Route(views.WORKBENCH, workbench.render_workbench, subject),
    Route(views.READ_MARKDOWN, markdown.read_markdown, subject),
    Route(goals.PREVIEW_CUTOVER, cutover.preview, subject),
    Route(goals.APPLY_CUTOVER, cutover.apply, subject),
)
