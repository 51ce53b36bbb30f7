"""What a handler is given besides its params. One context lives as long as one connection."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from msgspec.structs import replace

from lifeloop.config import Settings
from lifeloop.core.clock import Clock, system_clock

T = TypeVar("T")
_to_close: "ContextVar[list[Context] | None]" = ContextVar("to_close", default=None)


def _ignore(news: object) -> None:
    """Nobody is listening."""


class Context:
    def __init__(self, settings: Settings, clock: Clock = system_clock) -> None:
        self.settings = settings
        self.limits = settings.limits
        self.clock = clock
        # A long job calls this once for each thing that it has dealt with.
        self.progress: Callable[[str], None] = _ignore
        # One that knows how much there is to do also says what share is done.
        self.share_done: Callable[[float], None] = _ignore
        # Whoever finds out how few seconds the caller will wait says so, to a door with a deadline.
        self.shorten_deadline: Callable[[float], None] = _ignore
        # If set, no wait for a notebook or a database is longer than this. Hooks cannot wait long.
        self.patience_s: float | None = None
        # False in a one-shot command, whose memory ends with its one request.
        self.long_lived = False
        self.closers: list[Callable[[], None]] = []
        self._shared: dict[object, Any] = {}
        if (contexts := _to_close.get()) is not None:
            contexts.append(self)

    @property
    def database_wait_s(self) -> float:
        return self.patience_s or self.limits.lock_wait_s

    def in_folder(self, state_dir: str | None) -> "Context":
        """The same, with another state folder."""
        if state_dir in (None, self.settings.state_dir):
            return self
        return self.with_settings(state_dir=state_dir, unused_dirs={})

    def with_settings(self, **changes: object) -> "Context":
        """The same, with some other settings. It is closed with this one."""
        other = Context(replace(self.settings, **changes), self.clock)
        other.progress = self.progress
        self.closers.append(other.close)
        return other

    def of_family(self, family: str) -> "Context":
        return self.in_folder(self.settings.family_dirs.get(family))

    def shared(self, build: "Callable[[Context], T]") -> T:
        """The connection's one `build(context)`. Racing threads may build, but all get the same."""
        value: T | None = self._shared.get(build)
        if value is None:
            value = self._shared.setdefault(build, build(self))
        return value

    def close(self) -> None:
        """Close what was kept open for later requests."""
        while self.closers:
            self.closers.pop()()


@contextmanager
def closing_contexts() -> Iterator[list[Context]]:
    """Gather every context that the block makes, and close them all however it ends.

    Python's own exit may not close a database, which leaves its latest writes in its log.
    """
    contexts: list[Context] = []
    token = _to_close.set(contexts)
    try:
        yield contexts
    finally:
        _to_close.reset(token)
        for context in contexts:
            context.close()
