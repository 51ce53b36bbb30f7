"""Who is at the command line: a person, or an agent's session."""

import getpass
import re

from lifeloop.agents.session_ties import Caller, note_lease
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import is_agents_shell, session_of_shell
from lifeloop.work.watching import choose_goal_id
from lifeloop_protocol.errors import InvalidParams, NotPermitted
from lifeloop_protocol.work.todos import Claim, Leased


def note_claim(context: Context, request: Claim, leased: Leased) -> None:
    """Tie a lease that is claimed in an agent's shell to its session, for hooks to renew."""
    if session_id := session_of_shell():
        goal_id = choose_goal_id(context, request.goal_id)
        note_lease(context, Caller(session_id), goal_id, leased, request.ttl_s)


def operator(named: str | None) -> str:
    """The name in which a person acts: the one that they give, or else their login, as an id."""
    # An agent must not come to act in its user's name, nor be told how it could.
    if is_agents_shell():
        raise NotPermitted(
            "This is a person's decision, and this is an agent's shell: tell your user, and wait"
        )
    if named is not None:
        return named
    try:
        return re.sub(r"[^A-Za-z0-9._-]|^\.", "_", getpass.getuser())[:64]
    except (KeyError, OSError):
        raise InvalidParams("You have no login name; give one", field="operator_id") from None
