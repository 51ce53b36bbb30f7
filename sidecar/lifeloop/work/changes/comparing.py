"""Compares a checkout with what it held when a todo was claimed.

Git is asked to store nothing, so a claim notes only the commit and the versions of the files that
differ from it. A file is the todo's change if it differs since, and the difference is uncommitted
or came by a commit of the todo's own. So merging the main branch, or another todo's work, is none.
"""

import os
import platform
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff
from functools import cache
from itertools import pairwise

from msgspec import Struct

from lifeloop.project import history
from lifeloop.project.content import Content
from lifeloop.project.git import GitFailed
from lifeloop.project.git_layout import head_of
from lifeloop.work.changes.weakening import weakenings
from lifeloop.work.rules.claiming import covers
from lifeloop.work.store.stored import FileChange, Snapshot, Work
from lifeloop_protocol.work.todos import Changes

_MAX_UNCOMMITTED_FILES = 10_000
_MAX_FILES_KEPT = 1000
MAX_FILES_NAMED = 200
# Of the lines that a file gained, and of those that it lost.
_MAX_MARKS = 24
# A file that a line writes: after a redirection, `tee`, or a flag such as `--junitxml`.
_OUTPUT = re.compile(
    r"""(?:>\s*|\btee\s+(?:-a\s+)?|\s-o\s+"""
    r"""|\s--?[\w.-]*(?:xml|html|report|profile|log|out|output)(?:-?[fF]ile)?[=\s]+)"""
    r"""["']?(?:\w\w+:)?([^\s"';&|<>]+)"""
)


def snapshot_of(content: Content) -> Snapshot | None:
    """None if too much is uncommitted to keep a note of."""
    branch, commit = head_of(content.checkout)
    committed = history.versions_at(content.checkout, commit)
    uncommitted = _differing(content, committed, history.versions_in(content))
    if len(uncommitted) > _MAX_UNCOMMITTED_FILES:
        return None
    return Snapshot(content.checkout, branch, commit, uncommitted)


def _differing(content: Content, old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    names = {name for name, _ in old.items() ^ new.items()}
    return {name: new.get(name, "") for name in names if content.counts(os.fsencode(name))}


class Others(Struct, frozen=True):
    """What other todos have done or are doing, which is none of this one's work."""

    commits: list[str]
    # The checkout and the write scopes of each that was worked on since this one's claim.
    scopes: list[tuple[str | None, tuple[str, ...]]]
    # If this one was reopened: each file that only they have changed, with the version they left.
    versions: set[tuple[str, str]]

    def own(self, checkout: str, name: str, our_scopes: Sequence[str]) -> bool:
        """Whether a file is in another's write scopes, and not in this one's."""
        theirs = (scopes for place, scopes in self.scopes if place == checkout)
        return not covers(our_scopes, name) and any(covers(each, name) for each in theirs)


class Comparison:
    """A checkout as it is now, and as it was at the first of some claims. Git may fail."""

    def __init__(
        self, content: Content, repository: str, starts: Sequence[Snapshot], others: Others
    ) -> None:
        checkout = content.checkout
        self._content, self._others = content, others
        self._branch, head = head_of(checkout)
        start = next((each for each in starts if each.checkout == checkout), starts[0])
        main = history.head_in(repository)
        forked_at = head if head == main else history.common_ancestor(checkout, main, head)
        self._start, self._head, self._main, self._forked_at = start, head, main, forked_at
        base, commits = _own_commits(checkout, head, forked_at, start, starts, others)
        # Each of these gives the version of every file.
        self._on_disk = history.versions_in(content)
        self._at_head = history.versions_at(checkout, head)
        self._at_base = self._at_head if base == head else history.versions_at(checkout, base)
        self._now = history.as_committed(content, self._on_disk, self._at_head)
        self._before = self._at_base
        self._uncommitted = _differing(content, self._at_head, self._now)
        self._touched = {*self._uncommitted, *history.paths_changed_by(checkout, commits)}
        if start.checkout == checkout:
            self._before = self._at_base | start.uncommitted
            self._touched.update(
                name for name in start.uncommitted if self._now.get(name) == self._on_disk.get(name)
            )

    def changed_files(self, write_scopes: Sequence[str], lines: Sequence[str]) -> list[str]:
        """Those that the todo has changed, less the output of its checks' `lines`."""
        checkout = self._content.checkout
        outputs = tuple(
            posixpath.normpath(f"/{path.removeprefix(checkout)}".replace("//", "/"))
            for line in lines
            for path in _OUTPUT.findall(line)
        )
        return sorted(
            name
            for name in self._touched
            if self._now.get(name, "") != self._before.get(name, "")
            and self._on_disk.get(name, "") != self._start.uncommitted.get(name)
            and self._content.counts(os.fsencode(name))
            and (name in self._at_head or not f"/{name}".endswith(outputs))
            and (name, self._now.get(name, "")) not in self._others.versions
            # Agents may share a checkout.
            and not (write_scopes and self._others.own(checkout, name, write_scopes))
        )

    def work(self, names: list[str], write_scopes: tuple[str, ...], checks: Sequence[str]) -> Work:
        """The changes to these files, and how they bear on the todo's scopes and checks."""
        checkout, before, changed = self._content.checkout, self._before, set(names)
        in_main = [history.versions_at(checkout, each) for each in (self._main, self._forked_at)]
        wanted = (
            each.get(name, "") for name in names for each in (before, self._at_base, *in_main)
        )
        texts = history.texts_of(checkout, wanted)

        def known_before(name: str) -> str:
            """Git has no text of what was uncommitted at the claim, so the commit's stands in."""
            version = before.get(name, "")
            return version if version in texts or not version else self._at_base.get(name, "")

        @cache
        def new_text(name: str) -> str:
            return history.text_on_disk(checkout, name) or ""

        def old_text(name: str) -> str:
            if name in changed:
                return texts.get(known_before(name), "")
            return new_text(name) if name in self._now else ""

        def change_to(name: str) -> FileChange:
            main_texts = (texts.get(each.get(name, ""), "") for each in in_main)
            marks = _marks(new_text(name), old_text(name), *main_texts)
            after = self._now.get(name, "")
            return FileChange(before.get(name, ""), after, known_before(name), *marks)

        outside = [name for name in names if not covers(write_scopes, name)]
        existed = {name for name in outside if before.get(name)}
        return Work(
            changes=Changes(
                files=names[:MAX_FILES_NAMED],
                file_count=len(names),
                outside=outside[:MAX_FILES_NAMED] if write_scopes and checks else [],
                weakened=weakenings(checks, names, outside, existed, old_text, new_text),
                branch=self._branch or None,
                uncommitted=not changed.isdisjoint(self._uncommitted),
            ),
            machine=platform.node(),
            checkout=checkout,
            commit=self._head,
            forked_at=self._forked_at,
            write_scopes=write_scopes,
            files={name: change_to(name) for name in names[:_MAX_FILES_KEPT]},
        )


def _own_commits(
    checkout: str,
    head: str,
    forked_at: str,
    start: Snapshot,
    starts: Sequence[Snapshot],
    others: Others,
) -> tuple[str, set[str]]:
    """The commit that the work builds on, and those that are the todo's own."""
    if head == start.commit and len(starts) == 1:
        return head, set()
    if start.commit and not history.known_commits(checkout, [start.commit]):
        raise GitFailed(f"this repository lacks {start.commit[:12]}, at which it was claimed")
    claimed_at = {checkout: start.commit} | {each.checkout: each.commit for each in starts}
    made = {each for place in claimed_at.items() for each in history.made_since(*place)}
    base, first = start.commit, starts[0].commit
    if base != first and made & history.commits_in(checkout, [base], [first]):
        base = first  # This checkout had an earlier holder's work before its own claim.
    if start.checkout != checkout or base != start.commit:
        base = history.common_ancestor(checkout, base, head)
    if start.checkout != checkout:  # Nothing says since when its commits are for this todo.
        made -= history.commits_in(checkout, others.commits, [base])
    # Once a commit is in the main branch, only a checkout's log of moves tells whose it is.
    shared = [forked_at] if history.logs_moves(checkout) or forked_at != head else []
    own = history.commits_in(checkout, [head], [base, *shared, *others.commits])
    own |= made & history.commits_in(checkout, [head], [base])
    # What the main branch brought to a file is no part of the todo's change to it.
    is_ahead = forked_at and history.common_ancestor(checkout, base, forked_at) == base
    if is_ahead and not own & history.commits_in(checkout, [forked_at], [base]):
        base = forked_at
    return base, own


def _line_marks(text: str, *, exact: bool = False) -> list[int]:
    """A checksum of each line; unless `exact`, one that a formatter's spaces and quotes keep."""
    text = text if exact else re.sub(r"[^\S\n]", "", text.replace("'", '"'))
    return [zlib.crc32(line.encode(), exact) for line in text.split("\n") if line.strip()]


def _seams(text: str) -> set[int]:
    """A checksum of each two neighbouring lines, which an insertion between them parts."""
    return {zlib.crc32(b"%d %d" % pair) for pair in pairwise([0, *_line_marks(text), 0])}


def marks_in(text: str) -> set[int]:
    """All by which a change is known again among other changes."""
    return {*_line_marks(text), *_line_marks(text, exact=True), *_seams(text)}


def _marks(new: str, old: str, main: str, forked: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What the main branch has yet to gain and to lose. What it had already shows nothing."""
    exact = _line_marks(new) == _line_marks(old)
    now, was, in_main, at_fork = (
        set(_line_marks(text, exact=exact)) for text in (new, old, main, forked)
    )
    gained, lost = now - was - in_main, (was - now) & in_main
    if not (gained or lost):
        gained, lost = now - at_fork, at_fork - now
    elif not lost:
        lost = set(sorted(_seams(old) - _seams(new))[:1])
    return tuple(sorted(gained)[:_MAX_MARKS]), tuple(sorted(lost)[:_MAX_MARKS])


def diff_lines(folder: str, work: Work) -> Iterator[str]:
    """The work as a unified diff. What git does not have is read from the todo's checkout."""
    versions = (each for file in work.files.values() for each in (file.shown_before, file.after))
    texts = {"": ""} | history.texts_of(folder, versions)
    for name, file in work.files.items():
        old, new = texts.get(file.shown_before), texts.get(file.after)
        if new is None:
            new = history.text_on_disk(work.checkout, name)
        lines: Iterable[str] = ()
        if old is not None and new is not None:
            sides = [text.removesuffix("\n").split("\n") if text else [] for text in (old, new)]
            lines = list(unified_diff(sides[0], sides[1], lineterm=""))[2:]
        yield f"--- a/{name}" if file.before else "--- /dev/null"
        yield f"+++ b/{name}" if file.after else "+++ /dev/null"
        yield from lines or ["(No lines to show: it is binary, large, gone, or the same text.)"]
