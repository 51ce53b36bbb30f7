"""Asks git about a checkout. No other module starts it, and nothing here makes it write."""

import os
import subprocess
from contextlib import suppress
from typing import Self

from lifeloop.project.git_layout import work_tree_of
from lifeloop.system.processes import start_unseen

_GIT_WAIT_S = 30
PLAIN_LOG = "log", "--no-show-signature", "--no-color"
_MADE_HERE = "-g", "--grep-reflog=^commit"
# Inside a git hook, these name the hook's repository, which need not be the one that we ask about.
_LOCATING_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}


class GitFailed(Exception):
    """Git is missing, refused the checkout, or took too long. The message is its complaint."""


class Git:
    """One git command, started at once so that several can run side by side."""

    def __init__(
        self, folder: str, *arguments: str, variables: dict[str, str] | None = None
    ) -> None:
        environment = {
            name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES
        }
        try:
            self._process = start_unseen(
                # A file system monitor would be a daemon of our starting.
                ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", folder, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment | (variables or {}),
            )
        except OSError as error:
            raise GitFailed(f"git cannot be started ({error.strerror})") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._process:
            self._process.kill()

    def output(self, stdin: bytes = b"") -> bytes:
        try:
            output, complaint = self._process.communicate(stdin, _GIT_WAIT_S)
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git gave no answer in {_GIT_WAIT_S} s") from None
        if self._process.returncode:
            raise GitFailed(complaint.decode(errors="replace").strip().partition("\n")[0])
        return output


def ask_git(folder: str, *arguments: str, stdin: bytes = b"") -> bytes:
    with Git(folder, *arguments) as git:
        return git.output(stdin)


def try_git(folder: str, *arguments: str, stdin: bytes = b"") -> bytes:
    """Like `ask_git`, but a failure is an empty answer, as before the first commit."""
    with suppress(GitFailed):
        return ask_git(folder, *arguments, stdin=stdin)
    return b""


def entries_in(output: bytes) -> list[bytes]:
    """What git has listed under `-z`."""
    return output.split(b"\0")[:-1]


def read_log(checkout: str, *options: str, paths: str | None = None) -> list[str]:
    """The lines of HEAD's log, whatever the user's settings. With `-g`, it is that of its moves."""
    log = try_git(checkout, *PLAIN_LOG, *options, "HEAD", "--", *filter(None, [paths]))
    return log.decode(errors="replace").split("\n")[:-1]


def head_commit(checkout: str) -> str | None:
    """The commit that is checked out, or None if there is none or git cannot say."""
    commit = work_tree_of(checkout) and try_git(checkout, "rev-parse", "--verify", "HEAD")
    return commit.decode().strip() if commit else None


def head_by_git(checkout: str) -> tuple[str, str]:
    """As `git_layout.head_of`."""
    branch = try_git(checkout, "branch", "--show-current")
    return os.fsdecode(branch).strip(), head_commit(checkout) or ""


def commits_made(checkout: str, since_s: float, until_s: float) -> list[str]:
    """The id and subject of those made in this very checkout that a branch still has, newest first.

    They are known by their subjects, since a rebase changes their ids.
    """
    log = read_log(checkout, "-200", *_MADE_HERE, "--format=%ct %s")
    made = (line.partition(" ") for line in log)
    subjects = {subject for at_s, _, subject in made if since_s <= int(at_s) <= until_s}
    if not subjects:
        return []
    kept = read_log(checkout, "-200", "--branches", f"--since=@{since_s:.0f}", "--format=%h %s")
    return [line for line in kept if line.partition(" ")[2] in subjects]


def committed_lines(checkout: str, pattern: str) -> tuple[list[str], list[str], list[str]]:
    """The lines of some files at HEAD; and those that commits made here have added, and removed."""
    plain = "--no-color", "--no-line-number", "--no-column"
    committed = try_git(checkout, "grep", "-ha", *plain, "", "HEAD", "--", pattern)
    as_patches = "-paU0", "--format=", "--no-ext-diff", "--no-textconv"
    lines = read_log(checkout, *_MADE_HERE, *as_patches, paths=pattern) if committed else []
    added, removed = ([line[1:] for line in lines if line[:1] == sign] for sign in "+-")
    return committed.decode(errors="replace").split("\n"), added, removed


def has_any_commit(checkout: str, commits: list[str]) -> bool:
    names = "".join(f"{commit}\n" for commit in commits if commit.isalnum()).encode()
    return b" commit " in try_git(checkout, "cat-file", "--batch-check", stdin=names)


def lacks_commit(checkout: str, commit: str) -> bool:
    """Whether a checkout in git is without a commit, which it may never have fetched."""
    if not work_tree_of(checkout):
        return False
    with suppress(GitFailed):
        ask_git(checkout, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
        return False
    return True
