"""The project in which evidence is being judged, with what has been read of it for one request."""

import os
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours, Run
from lifeloop.project.content import Content, read_content
from lifeloop.project.git import GitFailed
from lifeloop.project.locate import Project, is_within
from lifeloop.system.paths import realpath, relpath
from lifeloop_protocol.errors import StorageFailure


class Unchecked(Struct, frozen=True):
    """Why a checkout's content cannot be known."""

    why: str
    is_outside_git: bool = False


class Scene:
    def __init__(
        self, context: Context, neighbours: Neighbours, project: Project, *, takes_digest: bool
    ) -> None:
        """`takes_digest` is for a caller that stores or compares the content's digest."""
        self.context = context
        self.project = project
        self._neighbours = neighbours
        self._takes_digest = takes_digest
        self._contents: dict[str, Content | Unchecked] = {}

    @cached_property
    def runs(self) -> list[Run]:
        return self._neighbours.runs(self.context, self.project)

    def content(self, checkout: str, *, takes_times: bool = False) -> Content | Unchecked:
        """A checkout's content, read once. `takes_times` says that its change times are wanted."""
        if checkout not in self._contents:
            self._contents[checkout] = self._read(checkout, takes_times)
        return self._contents[checkout]

    def _read(self, checkout: str, takes_times: bool) -> Content | Unchecked:
        if not os.path.isdir(checkout):
            return Unchecked(f"there is no folder {checkout}")
        try:
            content = read_content(
                checkout,
                lambda: self._own_files,
                takes_digest=self._takes_digest,
                takes_times=takes_times,
            )
        except GitFailed as failure:
            return Unchecked(f"git cannot read {checkout} ({failure})")
        return content or Unchecked(f"{checkout} is not in git", is_outside_git=True)

    @cached_property
    def _own_files(self) -> list[str]:
        """What Lifeloop writes in any checkout, relative to it."""
        paths = [self.context.settings.state_dir]
        with suppress(
            StorageFailure
        ):  # Then a workbench counts as content, which is the safe side.
            paths += self._neighbours.workbenches(self.context, self.project)
        return [
            relpath(path, checkout.checkout)
            for path in map(realpath, paths)
            for checkout in self.project.every_checkout()
            if is_within(path, checkout.checkout)
        ]
