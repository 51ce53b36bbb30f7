"""The content of a checkout: its tracked files, and the untracked ones that git does not ignore.

The digest is taken over each file's path, mode and blob id, whether or not git has stored that
blob. So adding, committing or rewording changes nothing, and equal checkouts have equal digests.
The files of a submodule or an inner clone count, but not those of the repository's own worktrees.
"""

import hashlib
import os
import re
import stat
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache

from lifeloop.project.blobs import Blobs
from lifeloop.project.git import Git, ask_git, entries_in
from lifeloop.project.git_layout import index_version, shared_git_dir, work_tree_of
from lifeloop.project.locate import NOTEBOOKS
from lifeloop.system.change_times import change_times, changed_at_ns, status_of, unseen_by_git
from lifeloop.system.paths import join_path, spelled

# A larger file that git has no blob for is known by its size and time, and is not read.
_MAX_HASHED_BYTES = 32 * 2**20

_LIST_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
_SUBMODULE, _SYMLINK, _PROGRAM, _PLAIN = b"160000", b"120000", b"100755", b"100644"
# In the index's listing: a submodule, or a file that git has been told not to look at.
_SPECIAL_ENTRY = re.compile(rb"\0(?:[^H]|H 160000)[^\t]*\t([^\0]*)")


class Listing:
    """A list of files in the form in which git prints its index: a line a file, sorted by path.

    A line is an entry (`TAG MODE ID STAGE`), a tab, and a path. Lines are kept whole and found by
    bisection, since taking each one apart would cost a large checkout more than git does.
    """

    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    def paths(self, holding: bytes = b"") -> list[bytes]:
        """Every path, or at least those that hold some text."""
        lines = [line for line in self.lines if holding in line] if holding else self.lines
        return [line.partition(b"\t")[2] for line in lines]

    def entry(self, path: bytes) -> bytes:
        """What is said of a path, or nothing if it is not listed."""
        lines = self.lines[self._lines_of(path)]
        return lines[-1].partition(b"\t")[0] if lines else b""

    def updated(self, entries: Mapping[bytes, bytes | None]) -> "Listing":
        """A copy with these entries put in. None takes a path out."""
        if not entries:
            return self
        lines: list[bytes] = []
        copied = 0
        for path, entry in sorted(entries.items()):
            replaced = self._lines_of(path)
            lines += self.lines[copied : replaced.start]
            if entry:
                lines.append(b"%b\t%b" % (entry, path))
            copied = replaced.stop
        return Listing(lines + self.lines[copied:])

    def _lines_of(self, path: bytes) -> slice:
        """Where a path's lines are, or would be. One with a merge conflict has several."""
        start = bisect_left(self.lines, path, key=_path_of)
        return slice(start, bisect_right(self.lines, path, start, key=_path_of))


def _path_of(line: bytes) -> bytes:
    return line.partition(b"\t")[2]


@lru_cache(maxsize=1)
def _read_index(checkout: str, version: object) -> tuple[bytes, Listing, list[bytes]]:
    """Git's index as it prints it, as a listing, and its special entries.

    It is kept for as long as `version` is the same, since a run reads its checkout twice.
    """
    text = ask_git(checkout, "ls-files", "-z", "--stage", "-v")
    return text, Listing(entries_in(text)), _SPECIAL_ENTRY.findall(b"\0" + text)


class Content:
    """One reading of a checkout. Paths are bytes, relative to it. Raises `GitFailed`."""

    def __init__(
        self,
        checkout: str,
        left_out: Collection[str] = (),
        plans: Collection[str] = (),
        *,
        takes_digest: bool = False,
        takes_times: bool = False,
    ) -> None:
        """The files and folders that are `left_out` do not count, nor do the ticks in `plans`.

        Without `takes_digest` and `takes_times`, those are taken when asked for, which is slower.
        """
        self.checkout = checkout
        self._left_out = list(map(os.fsencode, left_out))
        self._plans = set(map(os.fsencode, plans))
        with ExitStack() as stack:
            # Git's commands run side by side, and while we read the index and the files' times.
            others = stack.enter_context(Git(checkout, *_LIST_UNTRACKED))
            touched = stack.enter_context(self._blobs.listing_touched()) if takes_digest else None
            text, index, special = _read_index(checkout, index_version(checkout))
            self._index = self._counted_part(index, text)
            self._special = set(filter(self.counts, special))
            self._times = change_times(self.checkout, self._index.paths()) if takes_times else {}
            untracked = list(filter(self.counts, entries_in(others.output())))
            self._touched = entries_in(touched.output()) if touched else None
        self.untracked = {path for path in untracked if path[-1:] != b"/"}
        inner = [path[:-1] for path in untracked if path[-1:] == b"/"]
        inner += (path for path in self._special if _mode_of(self._index.entry(path)) == _SUBMODULE)
        found = {path: Content(self.locate(path)) for path in inner if self._is_another(path)}
        self.submodules = {path: each for path, each in found.items() if not each.is_empty}
        if takes_digest:
            _ = self.digest

    @cached_property
    def _blobs(self) -> Blobs:
        return Blobs(self.checkout)

    def counts(self, path: bytes) -> bool:
        return os.fsencode(NOTEBOOKS) not in path.split(b"/") and not any(
            path == name or path.startswith(name + b"/") for name in self._left_out
        )

    def _counted_part(self, index: Listing, text: bytes) -> Listing:
        """The same as asking `counts` of each tracked path, and much quicker."""
        names = [name for name in (os.fsencode(NOTEBOOKS), *self._left_out) if name in text]
        suspects = {path for name in names for path in index.paths(holding=name)}
        return index.updated({path: None for path in suspects if not self.counts(path)})

    def _is_another(self, path: bytes) -> bool:
        """Whether a folder is the checkout of another repository."""
        folder, top = self.locate(path), work_tree_of(self.checkout) or self.checkout
        return work_tree_of(folder) == folder and shared_git_dir(folder) != shared_git_dir(top)

    def is_tracked(self, name: str) -> bool:
        return bool(self._index.entry(os.fsencode(name)))

    def is_sparse(self, path: bytes) -> bool:
        """Whether git means a tracked file to be absent, as in a sparse checkout."""
        return path in self._special and self._index.entry(path)[:1] in b"Ss"

    def locate(self, path: bytes) -> str:
        return join_path(self.checkout, os.fsdecode(path))

    @property
    def is_empty(self) -> bool:
        return not (self._index.lines or self.untracked)

    def change_times(self) -> dict[bytes, float | None]:
        """When each file last changed, or None if it is missing."""
        paths = set(self.untracked) if self._times else {*self._index.paths(), *self.untracked}
        # One that was edited since its time was read must not pass into the digest unnoticed.
        paths.update(filter(self.counts, self._touched or ()))
        self._times.update(change_times(self.checkout, paths))
        for path in self.submodules:
            self._times.pop(path, None)
        return self._times

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"\0".join(self.files.lines)).hexdigest()

    def differing_from(self, other: "Content") -> list[str]:
        """The paths at which two readings differ."""
        if self.digest == other.digest:
            return []
        lines = set(self.files.lines).symmetric_difference(other.files.lines)
        return sorted({os.fsdecode(_path_of(line)) for line in lines})

    @cached_property
    def files(self) -> Listing:
        """What the index would say if every file were added as it is now."""
        if self._touched is None:
            with self._blobs.listing_touched() as git:
                self._touched = entries_in(git.output())
        doubted = {*self._touched, *unseen_by_git(self.checkout, self._index.paths)}
        doubted.update(self._blobs.filtered(), filter(self._index.entry, self._plans))
        entries: dict[bytes, bytes | None] = {}
        for path in self._special.union(filter(self.counts, doubted), self.untracked):
            indexed = self._index.entry(path)
            is_left_out = self.is_sparse(path) and not os.path.lexists(self.locate(path))
            # If it is not checked out, the index stands. Otherwise it is looked for below.
            stands = is_left_out or _mode_of(indexed) == _SUBMODULE
            entries[path] = b"H" + indexed[1:] if stands else None
        entries |= {path: each.digest.encode() for path, each in self.submodules.items()}
        on_disk = self._entries_for([path for path, entry in entries.items() if entry is None])
        return self._index.updated(entries | on_disk)

    def _entries_for(self, paths: list[bytes]) -> dict[bytes, bytes]:
        entries, modes = {}, {}
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = status_of(file := self.locate(path))
                if stat.S_ISLNK(status.st_mode):
                    target = os.fsencode(spelled(os.readlink(file)))
                    entries[path] = _entry(_SYMLINK, self._blobs.id_of(target))
                elif stat.S_ISREG(status.st_mode) and status.st_size > _MAX_HASHED_BYTES:
                    entries[path] = b"%d %d" % (status.st_size, changed_at_ns(file))
                elif stat.S_ISREG(status.st_mode):
                    modes[path] = self._mode_on_disk(path, status.st_mode)
        ids = self._blobs.ids_of({path: self._index.entry(path)[9:-2] for path in modes})
        for path in self._plans & modes.keys():
            ids[path] = self._blobs.id_of(without_ticks(self.locate(path)))
        return entries | {path: _entry(mode, ids[path]) for path, mode in modes.items()}

    def _mode_on_disk(self, path: bytes, mode: int) -> bytes:
        on_disk = _PROGRAM if mode & stat.S_IXUSR else _PLAIN
        indexed = _mode_of(self._index.entry(path)) or _PLAIN
        return on_disk if on_disk == indexed or self._modes_matter else indexed

    @cached_property
    def _modes_matter(self) -> bool:
        setting = ask_git(self.checkout, "config", "--bool", "--default=true", "core.fileMode")
        return setting.strip() == b"true"


def _entry(mode: bytes, blob_id: bytes) -> bytes:
    return b"H %b %b 0" % (mode, blob_id)


def _mode_of(entry: bytes) -> bytes:
    return entry[2:8]


def without_ticks(path: str) -> bytes:
    """A plan with every box empty. Taskmaster, beads and Backlog.md tick by a status and a date."""
    with open(path, "rb") as file:
        plan = file.read().replace(b"\r\n", b"\n")
    plan = re.sub(rb"(?m)^([\s>#]*(?:[-*+]|\d+[.)])?[ \t]*)\[[xX~/-]\]", rb"\1[ ]", plan)
    fields = rb"(?:status|updated_?[aA]t|updated_date|closed_at)"
    return re.sub(rb'(?m)"%b": ?"[^"]*",?|^%b:.*' % (fields, fields), b"", plan)
