"""The methods that summarize a goal."""

from functools import partial

from lifeloop.core.binding import AnyRoute
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.handlers import evidence, on_demand
from lifeloop.work.handlers.binding import handler_route, read_route
from lifeloop.work.views import graph, summaries
from lifeloop_protocol.work import views as view_methods


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        read_route(view_methods.AGENT_VIEW, summaries.agent_view),
        read_route(view_methods.STATUS, summaries.status),
        handler_route(view_methods.REVIEW, partial(evidence.review, neighbours)),
        read_route(view_methods.GRAPH, graph.graph),
        handler_route(view_methods.FRESHNESS, on_demand.freshness),
    )
