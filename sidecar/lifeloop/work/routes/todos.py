"""The methods by which agents and people get todos done."""

from functools import partial

from msgspec.structs import replace

from lifeloop.core.binding import AnyRoute
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.handlers import evidence
from lifeloop.work.handlers import goals as goal_handlers
from lifeloop.work.handlers.binding import handler_route, read_route, write_route
from lifeloop.work.rules import acceptance, gates, leases, members, oversight, runs, todos, turns
from lifeloop.work.views import history, listings
from lifeloop_protocol.work import acceptance as evidence_methods
from lifeloop_protocol.work import board as board_methods
from lifeloop_protocol.work import goals as goal_methods
from lifeloop_protocol.work import journal as journal_methods
from lifeloop_protocol.work import todos as todo_methods


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        write_route(goal_methods.REGISTER_AGENT, members.register_agent, changes="settings"),
        write_route(todo_methods.ADD, todos.add_todo),
        write_route(todo_methods.UPDATE, todos.update_todo),
        write_route(todo_methods.SUPERSEDE, todos.supersede_todo),
        write_route(todo_methods.REOPEN, oversight.reopen, by_operator=True),
        replace(
            write_route(todo_methods.ASSIGN, oversight.assign, by_operator=True),
            outcome=lambda request, _: f"for {request.agent_id or 'any agent'}",
        ),
        replace(
            write_route(todo_methods.CANCEL, oversight.cancel, by_operator=True),
            outcome=lambda *_: "cancelled",
        ),
        read_route(evidence_methods.GET_TODO, listings.get_todo),
        read_route(board_methods.HISTORY, history.history),
        read_route(todo_methods.LIST, listings.list_todos),
        read_route(todo_methods.READY, listings.list_ready),
        replace(
            handler_route(todo_methods.CLAIM, partial(evidence.claim, neighbours)), gives_lease=True
        ),
        write_route(todo_methods.RENEW, leases.renew),
        write_route(todo_methods.RELEASE, leases.release),
        write_route(todo_methods.HAND_OVER, leases.hand_over),
        write_route(todo_methods.ASK, gates.ask),
        handler_route(evidence_methods.COMPLETE, partial(evidence.complete, neighbours)),
        replace(
            handler_route(
                todo_methods.SIGN_OFF, partial(evidence.sign_off, neighbours), by_operator=True
            ),
            outcome=lambda _, todo: "done" if todo.status == "done" else "signed, not yet done",
        ),
        write_route(todo_methods.CREATE_GATE, gates.create_gate),
        replace(
            write_route(todo_methods.DECIDE_GATE, gates.decide_gate, by_operator=True),
            outcome=lambda request, _: "approved" if request.decision == "approve" else "rejected",
        ),
        handler_route(evidence_methods.ADD_EVIDENCE, partial(evidence.add_evidence, neighbours)),
        write_route(evidence_methods.OBSERVE, acceptance.observe),
        handler_route(
            evidence_methods.CHECK_EVIDENCE, partial(evidence.check_evidence, neighbours)
        ),
        write_route(journal_methods.BEGIN_TURN, turns.begin),
        write_route(journal_methods.INTEND, turns.intend),
        write_route(journal_methods.CHECKPOINT, turns.checkpoint),
        write_route(journal_methods.READ_BACK, turns.read_back),
        write_route(journal_methods.END_TURN, turns.end),
        read_route(journal_methods.RECOVER_TURN, turns.recover),
        write_route(journal_methods.SPEND, turns.spend),
        write_route(journal_methods.ADD_RUN, runs.add_run),
        write_route(journal_methods.REWARD_RUN, runs.reward_run, by_operator=True),
        read_route(journal_methods.LIST_RUNS, listings.list_runs),
        read_route(journal_methods.LIST_EVENTS, listings.list_events),
        handler_route(goal_methods.GET_RECEIPT, goal_handlers.get_receipt),
    )
