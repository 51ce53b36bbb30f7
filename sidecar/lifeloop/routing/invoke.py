"""Runs a method. The sidecar, the CLI, the hook and the MCP server all come through here."""

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop.routing.table import find_route
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Method, P, R


def invoke(context: Context, route: Route[P, R], params: P) -> R:
    """The method's result. Whatever goes wrong is raised as a `LifeloopError`."""
    try:
        return route.handler(context, params)
    except LifeloopError:
        raise
    except Exception as error:
        raise as_lifeloop_error(error) from error


def call_method(context: Context, method: Method[P, R], params: P) -> R:
    """As `invoke`, for a door that knows which method it wants."""
    route: Route[P, R] = find_route(method.name)
    return invoke(context, route, params)
