"""How OpenCode's shell tool reports a command's end, to a plugin and in its database alike."""

from lifeloop.system.shell import ANY_SHELL, Shell
from lifeloop_protocol.evidence import Outcome

SHELL_TOOL = "bash"
# On Windows that tool may run PowerShell, Git Bash or cmd, and no record says which.
SHELL: Shell = ANY_SHELL


def outcome_of(exit_status: object) -> Outcome:
    """From `metadata.exit`, which is null for a command that was killed."""
    if exit_status is None:
        return "failed"
    if type(exit_status) is not int:
        return "unknown"
    return "failed" if exit_status else "succeeded"
