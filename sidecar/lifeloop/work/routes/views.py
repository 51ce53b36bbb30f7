"""The methods that summarize a goal."""

from functools import partial

from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.handlers import evidence, on_demand
from lifeloop.work.handlers.binding import handler_route, read_route
from lifeloop.work.views import graph, summaries
from lifeloop_protocol.work import board as board_methods
from lifeloop_protocol.work import views as view_methods


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        read_route(view_methods.AGENT_VIEW, summaries.agent_view),
        read_route(view_methods.STATUS, summaries.status),
        handler_route(view_methods.REVIEW, partial(evidence.review, neighbours)),
        read_route(view_methods.GRAPH, graph.graph),
        handler_route(view_methods.FRESHNESS, on_demand.freshness),
        handler_route(board_methods.BOARD, partial(_board, neighbours)),
    )


def _board(
    neighbours: Neighbours, context: Context, request: board_methods.GetBoard
) -> board_methods.Board:
    from lifeloop.work.handlers.board import board  # No other command should pay to load it.

    return board(neighbours, context, request)
