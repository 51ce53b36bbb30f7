"""Runs a method. The sidecar, the CLI, the hook and the MCP server all come through here."""

from collections.abc import Sequence
from functools import partial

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


def run_together(context: Context, route: Route[P, R], requests: list[P]) -> list[Route[P, R]]:
    """Do the work of several requests at once. Invoking each route then gives one's outcome."""
    assert route.together
    outcomes: Sequence[R | Exception]
    try:
        outcomes = route.together(context, requests)
    except Exception as error:
        outcomes = [error] * len(requests)
    return [Route(route.method, partial(_report, outcome)) for outcome in outcomes]


def _report(outcome: R | Exception, context: Context, params: object) -> R:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def call_method(context: Context, method: Method[P, R], params: P) -> R:
    """As `invoke`, for a door that knows which method it wants."""
    route: Route[P, R] = find_route(method.name)
    return invoke(context, route, params)
