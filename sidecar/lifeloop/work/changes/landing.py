"""Whether the main checkout's branch has a finished todo's work, and if not, where that is.

Most work is settled for all todos at once, by its commit. The rest is judged by its files, so that
a squash or a rebase counts: a file has landed if the branch ever held its version, or one with most
of the lines that it gained and without most of those that it lost. Holding dependents wrongly is
the worst mistake, so work has vanished only if the branch has had less than half of it.
"""

import os
import platform
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, partial
from statistics import fmean

from msgspec.structs import replace

from lifeloop.project import history
from lifeloop.project.git_layout import head_of
from lifeloop.work.changes.comparing import marks_in
from lifeloop.work.store.stored import FileChange, Work
from lifeloop_protocol.work.todos import Landing

# Of a file's versions since the work began: so many of the first, and of the latest.
_MAX_VERSIONS_READ = 20
_HALF = 0.5
LANDED, UNKNOWN = Landing(state="landed"), Landing(state="unknown")
_is_like_a_report = re.compile(
    r"(^|/)(\.[^/]*|[^/]*(cov|report|result|cache)[^/]*/.*)$"
    r"|\.(xml|json|html|txt|log|out|tap|info|lcov|prof|db|pyc|tmp)$"
).search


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

    def _shares(self, work: Work, name: str, file: FileChange) -> tuple[float, float]:
        """How much of a file's gains, and of its losses, the likeliest of its versions had."""
        since = self._versions_since(work, name)
        if file.after in since:
            return 1, 1
        if not (file.after and (file.gained or file.lost)):
            return 0, 0
        read = {*since[:_MAX_VERSIONS_READ], *since[-_MAX_VERSIONS_READ:]}
        shares = [(0.0, 0.0)]
        for text in history.texts_of(self._folder, read).values():
            marks = marks_in(text)
            gained = [each in marks for each in file.gained]
            lost = [each not in marks for each in file.lost]
            shares.append((fmean(gained or lost), fmean(lost or gained)))
        return max(shares)

    def landing_of(self, work: Work, later: Sequence[Work]) -> Landing:
        """`later` is the work of the todos that were done next, which may have built on this."""
        files, shares = _without_leftovers(work), {}
        for name, file in files.items():
            chain = [file]
            for each in later:
                if name in each.files and each.files[name].before == chain[-1].after:
                    chain.append(each.files[name])
            # One that only undid the change says nothing of it.
            chain[1:] = (each for each in chain[1:] if each.after != file.before)
            shares[name] = max(self._shares(work, name, each) for each in chain)
        lacking = {name: file for name, file in files.items() if min(shares[name]) <= _HALF}
        found = self._look_for(work, lacking) if lacking else LANDED
        if found.state != "vanished":
            return found
        sizes = [len(file.gained) or 1 for file in files.values()]
        if fmean([gained for gained, _ in shares.values()], sizes) > _HALF:
            return LANDED
        # The branch has changed the same places, which may be this work in other words.
        is_unsure = fmean(map(fmean, shares.values()), sizes) >= _HALF
        return replace(UNKNOWN, branch=found.branch) if is_unsure else found

    def _look_for(self, work: Work, lacking: dict[str, FileChange]) -> Landing:
        branch, (branch_now, head) = work.changes.branch, head_of(work.checkout)
        is_whole = not work.changes.uncommitted and history.known_commits(
            self._folder, [work.commit]
        )
        if is_whole and (holders := self._holders(work.commit)):
            branch = branch if branch in holders else next(iter(holders))
            return self._on_branch(work, lacking, branch, self.tip_of(branch))
        # It was committed, amended or rebased afterwards, and may have been edited on the way.
        made = self._made_since(work.checkout, work.commit)
        merged = history.merged_from(self._folder, branch, work.commit) if branch else set()
        if lacking.keys() <= history.paths_changed_by(self._folder, self.having(made | merged)):
            return LANDED
        if is_whole and history.signatures(self._folder, work.commit, 1) <= self._signatures:
            return LANDED
        on_disk = self._versions_now(work.checkout)
        if on_disk and self._keeps(on_disk, lacking):
            committed = history.versions_at(work.checkout, head)
            if any(on_disk.get(name) != committed.get(name) for name in lacking):
                return Landing(state="to_merge", branch=branch, uncommitted=True)
            return self._on_branch(work, lacking, branch_now or None, head)
        if tip := self.tip_of(branch):
            at_tip = history.versions_at(self._folder, tip)
            ahead = history.commits_in(self._folder, [tip], [self.commit])
            own = history.paths_changed_by(self._folder, ahead) & lacking.keys()
            if any(at_tip.get(name, "") != lacking[name].before for name in own):
                return self._on_branch(work, lacking, branch, tip)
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

    def _on_branch(
        self, work: Work, lacking: dict[str, FileChange], branch: str | None, tip: str
    ) -> Landing:
        """It is still to merge, unless the files were edited there and then squashed in."""
        at_tip = history.versions_at(self._folder, tip)
        if all(
            at_tip.get(name, "") in {*self._versions_since(work, name)} - {file.before}
            for name, file in lacking.items()
        ):
            return LANDED
        conflicts = self._would_conflict(self.commit, tip)
        return Landing(state="to_merge", branch=branch, conflicts=conflicts)


def _without_leftovers(work: Work) -> dict[str, FileChange]:
    """Its files, but for new ones that a check may have written, which nobody will commit."""
    files = work.files
    if work.changes.uncommitted:
        for is_leftover in (_is_like_a_report, work.changes.outside.__contains__):
            kept = {
                name: file for name, file in files.items() if file.before or not is_leftover(name)
            }
            files = kept or files
    return files
