"""What a project's checkouts hold, and whether that is what a call tested."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.journal.reading import commands_in, runs_of
from lifeloop.journal.sessions import name_of
from lifeloop.project.changes import changed_since
from lifeloop.project.content import Content, without_ticks
from lifeloop.project.git import GitFailed
from lifeloop.project.git_layout import work_tree_of
from lifeloop.project.locate import Project, is_within
from lifeloop.shell.call import Call
from lifeloop.storage.files import read_text, write_files
from lifeloop.system.paths import join_path, normpath, realpath, relpath
from lifeloop_protocol.errors import UnusableFile, printable

_MAX_PATH_BYTES = 2**16
MAX_FILES_NAMED = 5
# Folders of notes in the state folder. Each names one file; a plan's adds a NUL and its wording.
_WORKBENCHES, _PLAN_FILES = "workbenches", "plan_files"
# Logs give whole milliseconds, rounded down.
_ROUNDING_S = 0.001


class Stale(Struct, frozen=True):
    why: str
    files: list[str]

    @property
    def named(self) -> list[str]:
        return [printable(name) for name in self.files[:MAX_FILES_NAMED]]

    def __str__(self) -> str:
        others = len(self.files) - MAX_FILES_NAMED
        more = f" and {others} more" if others > 0 else ""
        return f"{self.why} ({', '.join(self.named)}{more})" if self.files else self.why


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
            project = Project(checkout, self.project.repository)
            self._commands[checkout] = commands_in(self.context, project)
        return self._commands[checkout]

    def content(self, checkout: str, *, takes_times: bool = False) -> Content | Unchecked:
        """A checkout's content, read once. `takes_times` says that its change times are wanted."""
        if checkout not in self._contents:
            self._contents[checkout] = self._read(checkout, takes_times)
        return self._contents[checkout]

    def _read(self, checkout: str, takes_times: bool) -> Content | Unchecked:
        if not os.path.isdir(checkout):
            return Unchecked(f"there is no folder {checkout}")
        if top := work_tree_of(checkout):
            own = [self.context.settings.state_dir, *_noted(self.context, _WORKBENCHES)]
            names = self._relative(own), self._relative(_noted(self.context, _PLAN_FILES))
            try:
                content = Content(
                    checkout, *names, takes_digest=self._takes_digest, takes_times=takes_times
                )
            except GitFailed as failure:
                return Unchecked(f"git cannot read {checkout} ({failure})")
            # A folder that its repository ignores, as under a home folder in git, is not in it.
            if top == checkout or not content.is_empty:
                return content
        return Unchecked(f"{checkout} is not in git", is_outside_git=True)

    def _relative(self, paths: Iterable[str]) -> list[str]:
        """A file of one checkout stands for the same file in the others."""
        checkouts = self.project.owned_paths()
        return [
            relpath(path, checkout)
            for path in map(realpath, paths)
            for checkout in checkouts
            if is_within(path, checkout)
        ]

    def only_ticked(self, checkout: str, epoch_s: float) -> list[str]:
        """The plan files whose wording is still the one that was loaded before some time."""
        return [
            name
            for path, (wording, noted_s) in _noted(self.context, _PLAN_FILES).items()
            for name in self._relative([path])
            if noted_s <= epoch_s and wording and wording == _wording(join_path(checkout, name))
        ]


def note_workbench(context: Context, goal_id: str, path: str | None) -> None:
    """Say which file Lifeloop rewrites for a goal, if any, so that it is no checkout's content."""
    _note(f"{context.settings.state_dir}/{_WORKBENCHES}/{name_of(goal_id)}", path)


def note_plan_file(context: Context, path: str) -> None:
    """Say that a plan was loaded from a file, so that a tick in it changes no content."""
    note = f"{context.settings.state_dir}/{_PLAN_FILES}/{name_of(path)}"
    _note(note, f"{path}\0{_wording(path)}")


def _wording(plan: str) -> str:
    """A digest of a plan file without its ticks; empty if there is no such file."""
    with suppress(OSError):
        return hashlib.sha256(without_ticks(plan)).hexdigest() if os.path.isfile(plan) else ""
    return ""


def _note(note: str, text: str | None) -> None:
    """Without its note a file counts as any other does, which is the safe side."""
    with suppress(OSError, UnusableFile):
        if text is None:
            os.remove(note)
        elif read_text(note, _MAX_PATH_BYTES) != text:
            write_files({note: text})


def _noted(context: Context, kind: str) -> dict[str, tuple[str, float]]:
    """By the path that each note names, what else it says and since when."""
    folder, noted = f"{context.settings.state_dir}/{kind}", {}
    with suppress(OSError, UnusableFile), os.scandir(folder) as notes:
        for note in notes:
            if text := read_text(note.path, _MAX_PATH_BYTES):
                path, _, wording = text.partition("\0")
                noted[path] = wording, note.stat().st_mtime
    return noted


def freshness(
    checkouts: Checkouts, call: Call, ran_in: str, checkout: str, *, goes_on: bool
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
            doubt: Stale | Unchecked | None = _by_digest(call, now, there)
        elif isinstance(there, Unchecked):
            return Stale(f"it ran in another checkout, and {there.why}", [])
        elif there is not now and (files := there.differing_from(now)):
            return Stale(f"it ran in {ran_in}, whose files differ from these", files)
        else:
            doubt = _by_time(checkouts, call, there)
        if goes_on and not doubt and call.started_at_epoch_s and isinstance(there, Content):
            # As in `git stash && make test && git stash pop`, which ends on untested files.
            # What the command itself left behind is untracked, and is no reason to doubt it.
            changed = _changed_after(checkouts, there, call.started_at_epoch_s)
            if files := list(filter(there.is_tracked, changed)):
                return Stale("the same line went on to other commands, and files changed", files)
        return doubt
    except GitFailed as failure:
        return Unchecked(f"git cannot read {checkout} ({failure})")


def _by_digest(run: Call, now: Content, there: Content | Unchecked) -> Stale | None:
    if run.changed_meanwhile:
        return Stale("files changed while it ran", list(run.changed_meanwhile))
    if run.content_after == now.digest:
        return None
    if run.checkout == now.checkout:
        return Stale("files have changed since", changed_since(now, run.ended_at_epoch_s or 0))
    files = there.differing_from(now) if isinstance(there, Content) else []
    return Stale(f"it ran in {run.checkout}, on other files than these", files)


def _by_time(checkouts: Checkouts, call: Call, content: Content) -> Stale | Unchecked | None:
    if call.ended_at_epoch_s is None:
        return Unchecked("the log does not say when the call ended")
    changed = _changed_after(checkouts, content, call.ended_at_epoch_s)
    own_log = call.in_log and call.in_log.path
    files = [name for name in changed if join_path(content.checkout, name) != own_log]
    return Stale("files have changed since", files) if files else None


def _changed_after(checkouts: Checkouts, content: Content, logged_s: float) -> list[str]:
    after_s = logged_s + _ROUNDING_S
    return changed_since(content, after_s, checkouts.only_ticked(content.checkout, after_s))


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
