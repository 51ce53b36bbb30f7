"""The method table, and the one way in which every door runs a method from it."""

from lifeloop.routing.table import all_routes, find_route

__all__ = ["all_routes", "find_route"]
