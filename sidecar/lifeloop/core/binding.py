"""How a family binds a method to its handler."""

from collections.abc import Callable
from typing import Any, Generic

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.method import Method, P, R

# What a request touches, from the general to the particular. It includes all that it prefixes,
# so the empty subject is everything.
Subject = tuple[str, ...]


def everything(params: object) -> Subject:
    return ()


class Route(Struct, Generic[P, R], frozen=True):
    """A method and its handler. A mismatched pair fails mypy.

    Nothing else in the sidecar moves while an `inline` handler runs: it must never write or wait.
    """

    method: Method[P, R]
    handler: Callable[[Context, P], R]
    subject: Callable[[P], Subject] = everything
    inline: bool = False

    def run(self, context: Context, params: P) -> R:
        try:
            return self.handler(context, params)
        except OSError as error:
            raise StorageFailure(describe(error)) from error


AnyRoute = Route[Any, Any]


def describe(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{cause}: {error.filename}" if isinstance(error.filename, str) else cause
