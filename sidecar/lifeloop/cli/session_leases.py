"""Ties a lease that is claimed in an agent's shell to its session, whose hooks then renew it."""

from lifeloop.core.context import Context
from lifeloop.hosts.catalog import session_of_shell
from lifeloop_protocol.work.todos import Claim, Leased


def note_claim(context: Context, request: Claim, leased: Leased) -> None:
    if session_id := session_of_shell():
        from lifeloop.agents.session_ties import note_lease
        from lifeloop.work.watching import choose_goal_id

        goal_id = choose_goal_id(context, request.goal_id)
        note_lease(context, session_id, goal_id, leased, request.ttl_s)
