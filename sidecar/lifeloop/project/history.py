"""What a repository's commits hold, and who made them. Every question may raise `GitFailed`.

A file's version is its mode and blob id, and is empty if there is no such file. Paths are relative
to the folder that is asked. Nothing here runs a filter, or leaves anything in the repository.
"""

import os
import re
import tempfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from lifeloop.project import git_layout
from lifeloop.project.blobs import Blobs
from lifeloop.project.content import Content
from lifeloop.project.git import PLAIN_LOG, Git, GitFailed, ask_git, entries_in, read_log, try_git
from lifeloop.project.git_layout import file_version, head_of, index_version, shared_git_dir
from lifeloop.system.paths import is_link, join_path

MAX_TEXT_BYTES = 2**20
# How far back a branch's commits, and a checkout's moves, are read.
FEW_COMMITS, MAX_COMMITS = 200, 5000
_MAX_MOVES = 500
# How git's log of HEAD's moves words those that make a commit, and do not merely fetch one.
_made_a_commit = re.compile(
    r"commit(?! \(merge)|cherry-pick|revert|am\b"
    r"|(rebase|pull)[^:]*\((pick|continue|reword|edit|squash|fixup)\)"
).match


def _name(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names if re.fullmatch(r"\^?\w+", name)).encode()


def versions_in(content: Content) -> dict[str, str]:
    """The version of each file that a checkout holds now."""
    entries = (line.partition(b"\t") for line in content.files.lines)
    return {
        _name(path): (entry[2:-2] if entry[1:2] == b" " else entry).decode()
        for entry, _, path in entries
    }


def as_committed(
    content: Content, versions: dict[str, str], head: dict[str, str]
) -> dict[str, str]:
    """The same versions, but HEAD's for each file that git has as it is.

    The content knows a plan file, a filtered file and a submodule by ids that are not git's.
    """
    doubted = {name for name, _ in versions.items() - head.items() if name in head}
    if not doubted:
        return versions
    with Blobs(content.checkout).listing_touched() as touched:
        index = ask_git(content.checkout, "ls-files", "-z", "--stage", "-v")
        doubted -= set(map(_name, touched.output().split(b"\0")))
    clean = {name for name in doubted if os.fsencode(f"H {head[name]} 0\t{name}\0") in index}
    for path, inner in content.submodules.items():
        if (name := _name(path)) in clean:
            commit = head_of(inner.checkout)[1]
            its_head = versions_at(inner.checkout, commit)
            is_clean = as_committed(inner, versions_in(inner), its_head) == its_head
            if not (is_clean and head[name].endswith(commit)):
                clean.remove(name)
    return versions | {name: head[name] for name in clean}


def head_in(repository: str) -> str:
    """The commit at HEAD, even of a bare repository. Empty before the first."""
    newest = "rev-list", "-1", "--ignore-missing", "HEAD"
    return head_of(repository)[1] or ask_git(repository, *newest).decode().strip()


@lru_cache(maxsize=4)
def versions_at(folder: str, commit: str) -> dict[str, str]:
    """The version of each file in a commit. Before the first commit there are none."""
    listed = ask_git(folder, "ls-tree", "-rz", "--end-of-options", commit) if commit else b""
    entries = re.findall(rb"(\d+) \w+( \w+)\t([^\0]*)\0", listed)
    return {_name(path): (mode + blob).decode() for mode, blob, path in entries}


class _Past:
    """The versions that a commit and those before it gave each file."""

    def __init__(self, folder: str, commit: str, count: int) -> None:
        raw = "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--root", "--format=%H"
        arguments = *PLAIN_LOG, *raw, "--date-order", f"-{count}", commit, "--"
        log = ask_git(folder, *arguments) if commit else b""
        # How many commits are later than each; and each file's versions with that, latest first.
        self.ages: dict[str, int] = {}
        self.versions: dict[str, list[tuple[int, str]]] = defaultdict(list)
        change_or_commit = rb":\d+ (\d+) \w+( \w+) \w+\0([^\0]*)\0|(\w+)\0"
        for mode, blob, path, made_by in re.findall(change_or_commit, log):
            if made_by:
                self.ages[made_by.decode()] = len(self.ages)
            else:
                version = (mode + blob).decode() if int(mode) else ""
                self.versions[_name(path)].append((len(self.ages) - 1, version))


_past = lru_cache(maxsize=2)(_Past)


def versions_between(folder: str, first: str, last: str, name: str) -> list[str]:
    """A file's versions from one commit to a later one, the latest first."""
    past = _past(folder, last, FEW_COMMITS)
    if first not in past.ages:
        past = _past(folder, last, MAX_COMMITS)
    versions = past.versions.get(name, [])
    later = bisect_left(versions, (past.ages.get(first, MAX_COMMITS),))
    return [versions_at(folder, last).get(name, ""), *(each for _, each in versions[: later + 1])]


def texts_of(folder: str, versions: Iterable[str]) -> dict[str, str]:
    """The text of each version, but for those that git lacks and those that are no short text."""
    blobs = {version: version.rpartition(" ")[2] for version in versions if version}
    if not blobs:
        return {}
    sizes = ask_git(folder, "cat-file", "--batch-check", stdin=_lines(set(blobs.values())))
    found = re.findall(r"(\w+) blob (\d+)", sizes.decode())
    wanted = {blob: int(size) for blob, size in found if int(size) <= MAX_TEXT_BYTES}
    output = ask_git(folder, "cat-file", "--batch", stdin=_lines(wanted)) if wanted else b""
    texts, end = {}, 0
    for blob, size in wanted.items():
        start = output.index(b"\n", end) + 1
        end = start + size + 1
        texts[blob] = _as_text(output[start : end - 1])
    return {each: text for each, blob in blobs.items() if (text := texts.get(blob)) is not None}


def text_on_disk(checkout: str, name: str) -> str | None:
    """None unless it is a short text in a plain file."""
    path = join_path(checkout, name)
    if os.path.isfile(path) and not is_link(path):
        with suppress(OSError), open(path, "rb") as file:
            return _as_text(file.read(MAX_TEXT_BYTES + 1))
    return None


def _as_text(data: bytes) -> str | None:
    if len(data) > MAX_TEXT_BYTES or b"\0" in data:
        return None
    return data.decode(errors="replace").replace("\r\n", "\n")


def commits_in(folder: str, tips: Iterable[str], without: Iterable[str] = ()) -> set[str]:
    """The commits in the history of `tips`, and not in that of `without`. Unknown ones are none."""
    names = _lines([*tips, *(f"^{each}" for each in without)])
    listed = ask_git(folder, "rev-list", "--ignore-missing", "--stdin", stdin=names)
    return set(listed.decode().split())


def known_commits(folder: str, commits: Iterable[str]) -> set[str]:
    found = ask_git(folder, "cat-file", "--batch-check", stdin=_lines(commits))
    return set(re.findall(r"(\w+) commit ", found.decode()))


def common_ancestor(folder: str, one: str, other: str) -> str:
    """Empty if they have none."""
    return try_git(folder, "merge-base", "--end-of-options", one, other).decode().strip()


def _moves(checkout: str) -> list[tuple[str, str]]:
    """The commits that a checkout has come to, and how, the latest first."""
    moves = read_log(checkout, "-g", f"-{_MAX_MOVES}", "--format=%H %gs")
    return [line.partition(" ")[::2] for line in moves]


def made_since(checkout: str, commit: str) -> set[str]:
    """The commits that were made in this very checkout since it came to a commit."""
    made = set()
    for moved_to, how in _moves(checkout):
        if moved_to == commit and not how.startswith(("checkout", "reset", "rebase")):
            break
        if _made_a_commit(how):
            made.add(moved_to)
    return made


def merged_from(checkout: str, branch: str, commit: str) -> set[str]:
    """The commits that merging a branch has brought to a checkout, and that a commit lacks."""
    return {
        each
        for (moved_to, how), (moved_from, _) in pairwise(_moves(checkout))
        if how.startswith(f"merge {branch}:")
        for each in commits_in(checkout, [moved_to], [moved_from, commit])
    }


def logs_moves(checkout: str) -> bool:
    return bool(ask_git(checkout, "rev-list", "-g", "-1", "--ignore-missing", "HEAD"))


def paths_changed_by(folder: str, commits: Collection[str]) -> set[str]:
    """A merge changes only what it took from neither side."""
    flags = "--stdin", "-r", "-c", "-z", "--root", "--name-only", "--no-commit-id", "--relative"
    names = ask_git(folder, "diff-tree", *flags, stdin=_lines(commits)) if commits else b""
    return set(map(_name, entries_in(names)))


def signatures(folder: str, commit: str, count: int = MAX_COMMITS) -> set[bytes]:
    """What a rebase keeps of the latest commits: each one's author, time and subject."""
    form = "--format=%ae %at %s"
    log = ask_git(folder, *PLAIN_LOG, form, f"-{count}", "--end-of-options", commit, "--")
    return set(log.splitlines())


def branch_tips(folder: str, holding: str = "") -> dict[str, str]:
    """The commit of each branch, local ones first; or of those whose history has a commit."""
    form = "--format=%(objectname) %(refname:lstrip=2)"
    only = [f"--contains={holding}"] if holding else []
    listed = ask_git(folder, "for-each-ref", form, *only, "refs/heads", "refs/remotes")
    return {name: tip for tip, name in re.findall(r"(\w+) (.*)", _name(listed))}


def would_conflict(folder: str, one: str, other: str) -> bool | None:
    """Whether two commits conflict. None if git cannot say, as before its version 2.38."""
    # A trial merge makes objects, so they go to a folder of our own.
    with suppress(OSError), tempfile.TemporaryDirectory() as scratch:
        objects = ask_git(folder, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        quoted = re.sub(r'["\\]', r"\\\g<0>", os.fsdecode(objects).rstrip("\n"))
        places = {
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted}"',
        }
        merge = "-c", "merge.renormalize=false", "merge-tree", "--write-tree", one, other
        try:
            with Git(folder, *merge, variables=places) as git:
                git.output()
        except GitFailed as failure:
            return None if str(failure) else True  # A conflict fails without a complaint.
        return False
    return None


def branches_version(repository: str) -> list[object]:
    """Something that changes with the branches and the worktrees, read without starting git."""
    checkouts = [repository, *git_layout.in_every_worktree(repository)]
    heads = [(each, head_of(each), index_version(each)) for each in checkouts]
    shared = shared_git_dir(repository)
    return [*heads, file_version(f"{shared}/refs/heads"), file_version(f"{shared}/packed-refs")]
