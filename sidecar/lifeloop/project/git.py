"""Asks git about a checkout. No other module starts it, and nothing here makes it write."""

import os
import subprocess
from contextlib import suppress
from typing import Self

from lifeloop.project.git_layout import work_tree_of
from lifeloop.system.processes import start_unseen

GIT_WAIT_S = 30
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
            output, complaint = self._process.communicate(stdin, GIT_WAIT_S)
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git gave no answer in {GIT_WAIT_S} s") from None
        if self._process.returncode:
            raise GitFailed(complaint.decode(errors="replace").strip().partition("\n")[0])
        return output


def ask_git(folder: str, *arguments: str, stdin: bytes = b"") -> bytes:
    with Git(folder, *arguments) as git:
        return git.output(stdin)


def head_commit(checkout: str) -> str | None:
    """The commit that is checked out, or None if there is none or git cannot say."""
    if work_tree_of(checkout):
        with suppress(GitFailed):
            return ask_git(checkout, "rev-parse", "--verify", "HEAD").decode().strip()
    return None


def head_by_git(checkout: str) -> tuple[str, str]:
    """As `git_layout.head_of`."""
    branch = b""
    with suppress(GitFailed):
        branch = ask_git(checkout, "branch", "--show-current")
    return os.fsdecode(branch).strip(), head_commit(checkout) or ""


def commits_made(checkout: str, since_s: float, until_s: float) -> list[str]:
    """The id and subject of those made in this very checkout that a branch still has, newest first.

    They are known by their subjects, since a rebase changes their ids.
    """

    def log(*arguments: str) -> list[list[str]]:
        found = ask_git(checkout, "log", "-200", "--no-show-signature", *arguments, "HEAD", "--")
        return [line.split("\0", 1) for line in found.decode(errors="replace").split("\n")[:-1]]

    with suppress(GitFailed):
        made = log("-g", "--grep-reflog=^commit", "--format=%ct%x00%s")
        subjects = {subject for at_s, subject in made if since_s <= int(at_s) <= until_s}
        kept = subjects and log("--branches", f"--since=@{since_s:.0f}", "--format=%h%x00%s")
        return [f"{commit} {subject}" for commit, subject in kept or () if subject in subjects]
    return []


def committed_lines(checkout: str, pattern: str) -> tuple[list[str], list[str], list[str]]:
    """The lines of some files at HEAD; and those that commits made here have added, and removed."""
    committed = patches = b""
    with suppress(GitFailed):
        plain = "--no-color", "--no-line-number", "--no-column"
        committed = ask_git(checkout, "grep", "-ha", *plain, "", "HEAD", "--", pattern)
        made_here = "-g", "--grep-reflog=^commit", "--no-show-signature", "HEAD"
        as_patches = "-paU0", "--format=", "--no-color", "--no-ext-diff", "--no-textconv"
        patches = ask_git(checkout, "log", *made_here, *as_patches, "--", pattern)
    lines = patches.decode(errors="replace").split("\n")
    added, removed = ([line[1:] for line in lines if line[:1] == sign] for sign in "+-")
    return committed.decode(errors="replace").split("\n"), added, removed


def has_any_commit(checkout: str, commits: list[str]) -> bool:
    with suppress(GitFailed):
        names = "".join(f"{commit}\n" for commit in commits if commit.isalnum()).encode()
        return b" commit " in ask_git(checkout, "cat-file", "--batch-check", stdin=names)
    return False


def lacks_commit(checkout: str, commit: str) -> bool:
    """Whether a checkout in git is without a commit, which it may never have fetched."""
    if not work_tree_of(checkout):
        return False
    try:
        ask_git(checkout, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
    except GitFailed:
        return True
    return False
