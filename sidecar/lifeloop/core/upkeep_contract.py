"""What a family gives to `check`, `export` and `import`."""

from collections.abc import Iterable, Iterator
from typing import Literal, Protocol

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop_protocol.upkeep import Check, Export

Standing = Literal["new", "same", "conflict"]


class Damage(Struct, frozen=True):
    where: str
    problem: str
    next_step: str


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...
    def readline(self, size: int = ..., /) -> bytes: ...
    def seek(self, offset: int, /) -> int: ...


class Member(Struct, frozen=True):
    """One file of an archive. Its name is relative to its family's folder there."""

    name: str
    size: int
    content: Readable

    def chunks(self) -> Iterator[bytes]:
        self.content.seek(0)
        return iter(lambda: self.content.read(2**20), b"")

    def lines(self) -> Iterator[bytes]:
        self.content.seek(0)
        return iter(self.content.readline, b"")


class Checked(Protocol):
    """A family's `upkeep` module."""

    def check(self, context: Context, request: Check) -> Iterable[Damage | None]:
        """One item for each stored thing: its damage, or None if it is sound."""


class Part(Protocol):
    """The same, for a family that stores in the state folder."""

    def export(self, context: Context, request: Export) -> Iterable[Member | Damage]: ...

    def compare(self, context: Context, member: Member) -> Standing:
        """Writes nothing. Raises InvalidArchive for a member that could not be restored."""

    def restore(self, context: Context, member: Member, *, overwrite: bool) -> bool:
        """Without `overwrite`, keeps what is stored already. False if it restored nothing."""
