"""The family's methods, each bound to the rule, view or handler that answers it."""

from collections.abc import Callable

from msgspec.structs import replace

from lifeloop.core.binding import AnyRoute, Named, Route
from lifeloop.work.handlers import goals as goal_handlers
from lifeloop.work.handlers.binding import handler_route, read_route, ready_route, write_route
from lifeloop.work.harness import graph, records
from lifeloop.work.rules import goals as goal_rules
from lifeloop.work.rules import leases, members, oversight, todos, turns
from lifeloop.work.views import listings, summaries
from lifeloop_protocol.method import P, R
from lifeloop_protocol.work import acceptance as evidence_methods
from lifeloop_protocol.work import board as board_methods
from lifeloop_protocol.work import goals as goal_methods
from lifeloop_protocol.work import journal as journal_methods
from lifeloop_protocol.work import plans as plan_methods
from lifeloop_protocol.work import todos as todo_methods
from lifeloop_protocol.work import views as view_methods


def _named(handler: str) -> Named:
    return Named(f"lifeloop.work.handlers.{handler}")


def _by_operator(route: Route[P, R], outcome: Callable[[P, R], str] | None = None) -> Route[P, R]:
    """A person's verb, whose operator on the command line is the user."""
    return replace(route, users_name="operator_id", outcome=outcome)


ROUTES: tuple[AnyRoute, ...] = (
    handler_route(goal_methods.CREATE_GOAL, goal_handlers.create_goal),
    write_route(goal_methods.UPDATE_GOAL, goal_handlers.update_goal, changes="settings"),
    handler_route(goal_methods.CLOSE_GOAL, _named("evidence.close_goal")),
    write_route(goal_methods.REOPEN_GOAL, goal_rules.reopen_goal, changes="status"),
    handler_route(goal_methods.GET_GOAL, goal_handlers.get_goal),
    handler_route(goal_methods.LIST_GOALS, goal_handlers.list_goals),
    replace(handler_route(plan_methods.LOAD_PLAN, _named("plans.load_plan")), prose="preview"),
    handler_route(view_methods.WORKBENCH, _named("workbench.render")),
    handler_route(view_methods.READ_MARKDOWN, _named("cutover.read_markdown")),
    handler_route(goal_methods.PREVIEW_CUTOVER, _named("cutover.preview")),
    handler_route(goal_methods.APPLY_CUTOVER, _named("cutover.apply")),
    write_route(goal_methods.REGISTER_AGENT, members.register_agent, changes="settings"),
    write_route(todo_methods.ADD, todos.add_todo),
    write_route(todo_methods.UPDATE, todos.update_todo),
    write_route(todo_methods.SUPERSEDE, todos.supersede_todo),
    _by_operator(write_route(todo_methods.REOPEN, oversight.reopen)),
    _by_operator(
        write_route(todo_methods.ASSIGN, oversight.assign),
        lambda request, _: f"for {request.agent_id or 'any agent'}",
    ),
    _by_operator(write_route(todo_methods.CANCEL, oversight.cancel), lambda *_: "cancelled"),
    _by_operator(write_route(todo_methods.FREE, oversight.free), lambda *_: "freed"),
    _by_operator(write_route(todo_methods.ACCEPT, oversight.accept), lambda *_: "accepted"),
    replace(handler_route(view_methods.DIFF, _named("evidence.diff")), prose="text"),
    read_route(evidence_methods.GET_TODO, listings.get_todo),
    read_route(board_methods.HISTORY, listings.history),
    read_route(todo_methods.LIST, listings.list_todos),
    ready_route(todo_methods.READY, listings.list_ready),
    replace(handler_route(todo_methods.CLAIM, _named("claims.claim")), gives_lease=True),
    write_route(todo_methods.RENEW, leases.renew),
    write_route(todo_methods.RELEASE, leases.release),
    write_route(todo_methods.HAND_OVER, leases.hand_over),
    write_route(todo_methods.ASK, todos.ask),
    handler_route(evidence_methods.COMPLETE, _named("evidence.complete")),
    _by_operator(
        handler_route(todo_methods.SIGN_OFF, _named("evidence.sign_off")),
        lambda _, todo: "done" if todo.status == "done" else "signed, not yet done",
    ),
    write_route(todo_methods.CREATE_GATE, todos.create_gate),
    _by_operator(
        write_route(todo_methods.DECIDE_GATE, todos.decide_gate),
        lambda request, _: "approved" if request.decision == "approve" else "rejected",
    ),
    handler_route(evidence_methods.ADD_EVIDENCE, _named("evidence.add_evidence")),
    write_route(evidence_methods.OBSERVE, records.observe),
    handler_route(evidence_methods.CHECK_EVIDENCE, _named("evidence.check_evidence")),
    write_route(journal_methods.BEGIN_TURN, turns.begin),
    write_route(journal_methods.INTEND, turns.intend),
    write_route(journal_methods.CHECKPOINT, turns.checkpoint),
    write_route(journal_methods.READ_BACK, turns.read_back),
    write_route(journal_methods.END_TURN, turns.end),
    read_route(journal_methods.RECOVER_TURN, turns.recover),
    write_route(journal_methods.SPEND, records.spend),
    write_route(journal_methods.ADD_RUN, records.add_run),
    _by_operator(write_route(journal_methods.REWARD_RUN, records.reward_run)),
    read_route(journal_methods.LIST_RUNS, listings.list_runs),
    read_route(journal_methods.LIST_EVENTS, listings.list_events),
    handler_route(goal_methods.GET_RECEIPT, goal_handlers.get_receipt),
    ready_route(view_methods.AGENT_VIEW, summaries.agent_view),
    ready_route(view_methods.STATUS, summaries.status),
    handler_route(view_methods.REVIEW, _named("evidence.review")),
    read_route(view_methods.GRAPH, graph.graph),
    handler_route(view_methods.FRESHNESS, _named("workbench.freshness")),
    handler_route(board_methods.BOARD, _named("board.board")),
    # Its subject is everything, as an export's is, so that a later `import` finds the file.
    Route(
        goal_methods.ARCHIVE_GOAL,
        Named("lifeloop.upkeep.exporting.archive_goal"),
        positional="goal_id",
    ),
)
