"""How a family binds a method to its handler."""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, Generic

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop_protocol.method import Method, P, R

# What a request touches, from the general to the particular, such as a family, a thread and a key.
# It includes all that it prefixes, so the empty subject is everything.
Subject = tuple[str, ...]

# Each write of a group holds a file or two open until the group ends.
MAX_TOGETHER = 64


def everything(params: object) -> Subject:
    return ()


def result_of(outcome: R | Exception) -> R:
    """One request's outcome, as a route's `together` gives it, returned or raised."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class Named:
    """A handler given by its dotted name. Its module is loaded when it is first called.

    This is how a one-shot command loads only what it runs. mypy cannot follow a name, so a test
    compares each such handler's annotations with its method.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def function(self) -> Callable[..., Any]:
        module, _, function = self.name.rpartition(".")
        loaded: Callable[..., Any] = getattr(import_module(module), function)
        return loaded

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


class Streams(Struct, frozen=True, kw_only=True):
    """How a command uses its streams, where a specification fixes that, terminal or not."""

    # The param that is read from stdin, as bytes.
    stdin: str | None = None
    # The result's field that is written to stdout, as bytes. The other fields go to stderr.
    stdout: str | None = None
    # The result's list whose items go to stderr, and the name of the warning that each makes.
    warnings: tuple[str, str] | None = None


class Route(Struct, Generic[P, R], frozen=True):
    """A method and its handler. A mismatched pair fails mypy."""

    method: Method[P, R]
    handler: Callable[[Context, P], R]
    # The sidecar keeps requests in order where their subjects meet.
    subject: Callable[[P], Subject] = everything
    # Runs without a worker thread. Nothing else in the sidecar moves meanwhile, so such a handler
    # must never write or wait.
    inline: bool = False
    # Does what `handler` does for up to MAX_TOGETHER requests with different subjects, sooner than
    # it would one by one. Gives each one's result, or what `handler` would have raised.
    together: Callable[[Context, list[P]], Sequence[R | Exception]] | None = None
    streams: Streams | None = None
    # The result's field that is already laid out for a reader, who is then shown nothing else.
    prose: str | None = None
    # Whether a person needs its whole result, and not the one line that a write gets.
    is_report: bool = False
    # The param that may also be given on the command line without its flag. Several words are a
    # list's items, or else are joined by spaces.
    positional: str | None = None
    # The param that, on the command line, is the user's own name unless it is given.
    users_name: str | None = None
    # What a person is told came of a write, where the result's status would not tell them.
    outcome: Callable[[P, R], str] | None = None
    # The result is a lease for the caller. In an agent's shell, its session's hooks then renew it.
    gives_lease: bool = False


AnyRoute = Route[Any, Any]
