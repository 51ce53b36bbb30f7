"""Lets pipelined reads share something that is costly to open, such as their folder."""

from typing import Protocol


class Closeable(Protocol):
    def close(self) -> None: ...


class Burst:
    """Inline requests that had all arrived before the first of them ran.

    None of them can tell that another opened what it uses. Only the latest such thing is kept.
    """

    __slots__ = ("kept", "name")

    def __init__(self) -> None:
        self.name: str | None = None
        self.kept: Closeable | None = None

    def keep(self, name: str, opened: Closeable) -> None:
        """Take over something open, until the burst ends or another is kept."""
        self.end()
        self.name, self.kept = name, opened

    def end(self) -> None:
        if self.kept:
            self.kept.close()
            self.name = self.kept = None
