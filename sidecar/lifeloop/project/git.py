"""Asks git about a checkout. No other module starts it."""

import os
import subprocess
from contextlib import suppress

GIT_WAIT_S = 3


def head_commit(checkout: str) -> str | None:
    """The commit that is checked out, or None if git cannot say."""
    # Inside a git hook, GIT_DIR would name another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["git", "-C", checkout, "rev-parse", "--verify", "HEAD"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            timeout=GIT_WAIT_S,
            text=True,
        ).strip()
    return None
