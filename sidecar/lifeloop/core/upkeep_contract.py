"""What a family gives to `check`, `export` and `import`."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.system.shell import quoted

if TYPE_CHECKING:  # Every hook loads this module, and none needs these.
    from lifeloop_protocol.upkeep import Check, Export

# How a member of an archive compares with what is stored under its name.
Standing = Literal["new", "same", "conflict"]


class Damage(Struct, frozen=True):
    """Something stored that cannot be used, and what a person should do about it."""

    where: str
    problem: str
    next_step: str
    # Whether `repair` mends it.
    is_repairable: bool = False


def repairable(state_dir: str, where: str, problem: str) -> Damage:
    """Damage in the state folder that `repair` mends."""
    advice = (
        f"Run `lifeloop repair --state-dir {quoted(state_dir)} --path BACKUP`, or without"
        " --path if you have no backup. It keeps the damaged file aside, and all that is sound."
    )
    return Damage(where, problem, advice, is_repairable=True)


class Lost(Struct):
    """What a table lacks, now that it is rebuilt."""

    kind: str
    kept: int
    # None if nothing tells any more.
    names: list[str] | None


class Rebuilt(Struct):
    """What came of rebuilding a family's database."""

    # How many of the backup's members filled a gap.
    imported: int
    lost: list[Lost]


class Move(Struct, frozen=True):
    """What is filed under the path `old` belongs to the project at `new`."""

    old: str
    new: str
    # False if the files have stayed where they were, as when a repository is made around them.
    has_moved: bool = True

    def place(self, path: str) -> str:
        """Where a file or a folder is now."""
        is_inside = self.has_moved and f"{path}/".startswith(f"{self.old}/")
        return self.new + path.removeprefix(self.old) if is_inside else path

    def checkout(self, path: str) -> str:
        return self.new if path == self.old else self.place(path)


class Member(Struct, frozen=True):
    """One file of an archive. Its name is relative to its family's folder there."""

    name: str
    size: int
    content: IO[bytes]
    # By their paths in the archive, the projects that are elsewhere on this machine.
    moves: Mapping[str, Move] = {}

    def chunks(self) -> Iterator[bytes]:
        self.content.seek(0)
        return iter(lambda: self.content.read(min(self.size, 2**20)), b"")

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def lines(self) -> Iterator[bytes]:
        self.content.seek(0)
        return iter(self.content.readline, b"")


class Part(Protocol):
    """The `upkeep` module of a family that stores in the state folder."""

    def check(self, context: Context, request: "Check") -> Iterable[Damage | None]:
        """One item for each stored thing: its damage, or None if it is sound."""

    def export(self, context: Context, request: "Export") -> Iterable[Member | Damage]:
        """The family's files for the archive, and the damage of whatever is left out."""

    def compare(self, context: Context, member: Member) -> Standing:
        """Say how a member compares with what is stored, and write nothing.

        Raises InvalidArchive for a member that could not be restored.
        """

    def restore(self, context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
        """Store members that `compare` has passed, and count those of which any part was written.

        Without `overwrite`, what is stored already is kept.
        """
