"""What a handler is given besides its params. One context lives as long as one connection."""

from collections.abc import Callable
from typing import Any, TypeVar

from lifeloop.config import Settings
from lifeloop.core.clock import Clock, system_clock

T = TypeVar("T")


def _no_progress(label: str) -> None:
    """Nobody is watching."""


class Context:
    def __init__(self, settings: Settings, clock: Clock = system_clock) -> None:
        self.settings = settings
        self.limits = settings.limits
        self.clock = clock
        # A long job calls this once for each thing that it has dealt with.
        self.progress: Callable[[str], None] = _no_progress
        # If set, no wait for a notebook or a database is longer than this. Hooks cannot wait long.
        self.patience_s: float | None = None
        # False in a one-shot command, whose memory ends with its one request.
        self.long_lived = False
        self.closers: list[Callable[[], None]] = []
        self._shared: dict[object, Any] = {}

    @property
    def database_wait_s(self) -> float:
        return self.patience_s or self.limits.lock_wait_s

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
