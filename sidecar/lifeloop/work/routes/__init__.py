"""The family's methods, each bound to the rule, view or handler that answers it."""

from lifeloop.core.binding import AnyRoute
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.routes import goals, todos, views


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (*goals.routes(neighbours), *todos.routes(neighbours), *views.routes(neighbours))
