"""What a project's checkouts hold, and whether that is what a call tested."""

import os
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.journal.reading import commands_in, runs_of
from lifeloop.journal.sessions import name_of
from lifeloop.project.changes import changed_since, differing
from lifeloop.project.content import Content, Exceptions, read_content
from lifeloop.project.git import GitFailed
from lifeloop.project.locate import Project, is_within
from lifeloop.shell.call import Call
from lifeloop.storage.files import read_text, write_files
from lifeloop.system.paths import join_path, normpath, realpath, relpath
from lifeloop_protocol.errors import UnusableFile

MAX_PATH_BYTES = 2**16
# Folders of notes in the state folder, each of which names one file.
_WORKBENCHES, _PLAN_FILES = "workbenches", "plan_files"
# Logs give whole milliseconds, rounded down.
_ROUNDING_S = 0.001


class Stale(Struct, frozen=True):
    why: str
    files: list[str]


class Unchecked(Struct, frozen=True):
    """Why a checkout's content cannot be known."""

    why: str
    is_outside_git: bool = False


class Checkouts:
    """A project's files and runs, each read once for one request."""

    def __init__(self, context: Context, project: Project, *, takes_digest: bool) -> None:
        """`takes_digest` is for a caller that stores or compares the content's digest."""
        self.context = context
        self.project = project
        self._takes_digest = takes_digest
        self._commands: dict[str, list[Call]] = {}
        self._contents: dict[str, Content | Unchecked] = {}

    @cached_property
    def runs(self) -> list[Call]:
        return runs_of(self.context, self.project)

    def commands_in(self, checkout: str) -> list[Call]:
        if checkout not in self._commands:
            self._commands[checkout] = commands_in(
                self.context, Project(checkout, self.project.repository)
            )
        return self._commands[checkout]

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
                lambda: self._exceptions,
                takes_digest=self._takes_digest,
                takes_times=takes_times,
            )
        except GitFailed as failure:
            return Unchecked(f"git cannot read {checkout} ({failure})")
        return content or Unchecked(f"{checkout} is not in git", is_outside_git=True)

    @cached_property
    def _exceptions(self) -> Exceptions:
        own = [self.context.settings.state_dir, *_noted(self.context, _WORKBENCHES)]
        return Exceptions(self._relative(own), self._relative(_noted(self.context, _PLAN_FILES)))

    def _relative(self, paths: list[str]) -> list[str]:
        """A file of one checkout stands for the same file in the others."""
        checkouts = [each.checkout for each in self.project.every_checkout()]
        return [
            relpath(path, checkout)
            for path in map(realpath, paths)
            for checkout in checkouts
            if is_within(path, checkout)
        ]


def note_workbench(context: Context, goal_id: str, path: str | None) -> None:
    """Say which file Lifeloop rewrites for a goal, if any, so that it is no checkout's content."""
    _note(f"{context.settings.state_dir}/{_WORKBENCHES}/{name_of(goal_id)}", path)


def note_plan_file(context: Context, path: str) -> None:
    """Say that a plan was loaded from a file, so that a tick in it changes no content."""
    _note(f"{context.settings.state_dir}/{_PLAN_FILES}/{name_of(path)}", path)


def _note(note: str, path: str | None) -> None:
    """Without its note a file counts as any other does, which is the safe side."""
    with suppress(OSError, UnusableFile):
        if path is None:
            os.remove(note)
        elif read_text(note, MAX_PATH_BYTES) != path:
            write_files({note: path})


def _noted(context: Context, name: str) -> list[str]:
    folder, paths = f"{context.settings.state_dir}/{name}", list[str]()
    with suppress(OSError, UnusableFile):
        for each in os.listdir(folder):
            paths += filter(None, [read_text(f"{folder}/{each}", MAX_PATH_BYTES)])
    return paths


def freshness(
    checkouts: Checkouts, call: Call, *, ran_in: str, checkout: str, goes_on: bool
) -> Stale | Unchecked | None:
    """None if `checkout` holds just what the call, which ran in the checkout `ran_in`, tested.

    With `goes_on`, the line itself may have changed files after the command that matters.
    """
    now = checkouts.content(checkout, takes_times=not call.content_after and ran_in == checkout)
    if isinstance(now, Unchecked):
        return now
    there = checkouts.content(ran_in)
    try:
        # The digest is of one checkout, which the command may have left.
        if call.content_after and call.checkout == ran_in:
            stale = _by_digest(call, now, there)
            if goes_on and not stale and isinstance(there, Content):
                return _changed_by_the_line(call, there)
            return stale
        if isinstance(there, Unchecked):
            return Stale(f"it ran in another checkout, and {there.why}", [])
        if there.checkout != now.checkout and there.digest != now.digest:
            return Stale(
                f"it ran in {ran_in}, whose files differ from these", differing(there, now)
            )
        return _by_time(call, there, goes_on=goes_on)
    except GitFailed as failure:
        return Unchecked(f"git cannot read {checkout} ({failure})")


def _by_digest(run: Call, now: Content, there: Content | Unchecked) -> Stale | None:
    if run.changed_meanwhile:
        return Stale("files changed while it ran", list(run.changed_meanwhile))
    if run.content_after == now.digest:
        return None
    if run.checkout == now.checkout:
        return Stale("files have changed since", changed_since(now, run.ended_at_epoch_s or 0))
    files = differing(there, now) if isinstance(there, Content) else []
    return Stale(f"it ran in {run.checkout}, on other files than these", files)


def _by_time(call: Call, content: Content, *, goes_on: bool) -> Stale | Unchecked | None:
    if call.ended_at_epoch_s is None:
        return Unchecked("the log does not say when the call ended")
    changed = changed_since(content, call.ended_at_epoch_s + _ROUNDING_S)
    own_log = call.in_log and call.in_log.path
    if files := [name for name in changed if join_path(content.checkout, name) != own_log]:
        return Stale("files have changed since", files)
    return _changed_by_the_line(call, content) if goes_on else None


def _changed_by_the_line(call: Call, content: Content) -> Stale | None:
    """As in `git stash && make test && git stash pop`, which ends on files that it never tested."""
    if call.started_at_epoch_s:
        # What the command itself left behind is untracked, and is no reason to doubt it.
        changed = changed_since(content, call.started_at_epoch_s + _ROUNDING_S)
        if files := [name for name in changed if content.is_tracked(name)]:
            return Stale("the same line went on to other commands, and files changed", files)
    return None


def runs_on_these_files(checkouts: Checkouts) -> list[Call]:
    """The runs that tested what the checkout now holds, each as though it had run there.

    A failure on other files, as when a fix is taken out to see a test fail, does not count.
    """
    here = checkouts.project.checkout
    content = checkouts.content(here)
    if isinstance(content, Unchecked):
        return checkouts.runs
    return [
        replace(run, checkout=here, cwd=normpath(join_path(here, relpath(run.cwd, run.checkout))))
        for run in checkouts.runs
        if run.cwd and content.digest in (run.content_before, run.content_after)
    ]
