"""How a family binds a method to its handler."""

from collections.abc import Callable
from typing import Any, Generic

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop_protocol.method import Method, P, R

# What a request touches, from the general to the particular, such as a family, a thread and a key.
# It includes all that it prefixes, so the empty subject is everything.
Subject = tuple[str, ...]


def everything(params: object) -> Subject:
    return ()


class Route(Struct, Generic[P, R], frozen=True):
    """A method and its handler. A mismatched pair fails mypy."""

    method: Method[P, R]
    handler: Callable[[Context, P], R]
    # The sidecar keeps requests in order where their subjects meet.
    subject: Callable[[P], Subject] = everything
    # Runs without a worker thread. Nothing else in the sidecar moves meanwhile, so such a handler
    # must never write or wait.
    inline: bool = False


AnyRoute = Route[Any, Any]
