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

    def __init__(self, folder: str, *arguments: str) -> None:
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
                env=environment,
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
