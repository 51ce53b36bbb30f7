"""Whether the main checkout's branch has a finished todo's work, and if not, where that is.

Most work is settled for all todos at once, by its commit. The rest is judged by its files, so that
a squash or a rebase counts: a file has landed if the branch ever held its version, or one with the
lines that it gained and without those that it lost. Nothing is stored, since branches move.
"""

import os
import platform
from collections.abc import Callable, Collection
from functools import cache, cached_property, partial

from lifeloop.project import history
from lifeloop.project.git_layout import head_of
from lifeloop.work.changes.comparing import marks_in
from lifeloop.work.store.stored import FileChange, Work
from lifeloop_protocol.work.todos import Landing

MAX_VERSIONS_READ = 20
LANDED, UNKNOWN = Landing(state="landed"), Landing(state="unknown")


class MainBranch:
    """One reading of a repository. Whatever it is asked may raise `GitFailed`."""

    def __init__(self, repository: str, versions_now: Callable[[str], dict[str, str]]) -> None:
        """`versions_now` gives the files of a checkout, and none if it has gone."""
        self._folder = repository
        self._versions_now = cache(versions_now)
        self._made_since = cache(history.made_since)
        self._would_conflict = cache(partial(history.would_conflict, repository))
        self._holders = cache(partial(history.branch_tips, repository))
        self.commit = history.head_in(repository)

    def having(self, commits: Collection[str]) -> set[str]:
        """Those of the commits that are in its history."""
        known = history.known_commits(self._folder, commits) if commits else set()
        return known and known - history.commits_in(self._folder, known, [self.commit])

    def tip_of(self, branch: str | None) -> str:
        return self._holders("").get(branch or "", "")

    @cached_property
    def _signatures(self) -> set[bytes]:
        return history.signatures(self._folder, self.commit) if self.commit else set()

    def _versions_since(self, work: Work, name: str) -> list[str]:
        return history.versions_between(self._folder, work.forked_at, self.commit, name)

    def has_very_files(self, work: Work) -> bool:
        """The quick test, which starts no git for one todo alone."""
        return all(
            file.after in self._versions_since(work, name) for name, file in work.files.items()
        )

    def _lacking(self, work: Work) -> dict[str, FileChange]:
        since = {name: self._versions_since(work, name) for name in work.files}
        unsure = {
            name: since[name][:MAX_VERSIONS_READ]
            for name, file in work.files.items()
            if file.after not in since[name]
        }
        texts = history.texts_of(self._folder, (each for some in unsure.values() for each in some))
        return {
            name: work.files[name]
            for name, versions in unsure.items()
            if not any(_shows(texts[each], work.files[name]) for each in versions if each in texts)
        }

    def landing_of(self, work: Work) -> Landing:
        lacking = self._lacking(work)
        if not lacking:
            return LANDED
        branch, (_, head) = work.changes.branch, head_of(work.checkout)
        is_whole = not work.changes.uncommitted and history.known_commits(
            self._folder, [work.commit]
        )
        if is_whole and (holders := self._holders(work.commit)):
            return self._to_merge(branch if branch in holders else next(iter(holders)))
        # It was committed, amended or rebased afterwards, and may have been edited on the way.
        later = self.having(self._made_since(work.checkout, work.commit))
        if lacking.keys() <= history.paths_changed_by(self._folder, later):
            return LANDED
        if is_whole and history.signatures(self._folder, work.commit, 1) <= self._signatures:
            return LANDED
        on_disk = self._versions_now(work.checkout)
        if on_disk and self._keeps(on_disk, lacking):
            committed = history.versions_at(work.checkout, head)
            if any(on_disk.get(name) != committed.get(name) for name in lacking):
                return Landing(state="to_merge", branch=branch, uncommitted=True)
            conflicts = self._would_conflict(self.commit, head)
            branch = head_of(work.checkout)[0] or None
            return Landing(state="to_merge", branch=branch, conflicts=conflicts)
        tip = self.tip_of(branch)
        if tip and self._keeps(history.versions_at(self._folder, tip), lacking):
            return self._to_merge(branch)
        if work.machine != platform.node() or (os.path.isdir(work.checkout) and not on_disk):
            return Landing(state="unknown", branch=branch)
        return Landing(state="vanished", branch=branch, uncommitted=work.changes.uncommitted)

    def _keeps(self, versions: dict[str, str], files: dict[str, FileChange]) -> bool:
        """Whether any of the files is still changed there, in a way that the branch lacks."""
        main = history.versions_at(self._folder, self.commit)
        return any(
            versions.get(name, "") not in (file.before, main.get(name, ""))
            for name, file in files.items()
        )

    def _to_merge(self, branch: str | None) -> Landing:
        conflicts = self._would_conflict(self.commit, self.tip_of(branch))
        return Landing(state="to_merge", branch=branch, conflicts=conflicts)


def _shows(text: str, file: FileChange) -> bool:
    if not (file.after and (file.gained or file.lost)):
        return False
    marks = marks_in(text)
    return marks.issuperset(file.gained) and marks.isdisjoint(file.lost)
