"""What a host's `setup.py` gives: the files that connect it to us, and how to change each."""

from collections.abc import Callable

from msgspec import Struct


class Commands(Struct, frozen=True, kw_only=True):
    """What the host should run, as argument lists. Neither names a path of this machine."""

    hook: list[str]
    server: list[str]


class Installed(Struct, frozen=True, kw_only=True):
    """The commands of ours that a file holds, whichever release wrote them."""

    # By the host's name for an event.
    hooks: dict[str, list[str]] = {}
    server: list[str] | None = None


class SettingsFile(Struct, frozen=True, kw_only=True):
    """Our part of one file. Two parts may share a path, and are then changed in turn.

    The functions get the text without its BOM, and with LF for CRLF; both are put back. An absent
    file is empty. They raise ValueError for a text that they cannot read, or change safely.
    """

    path: str
    # The new text. Given no commands, it takes ours out. A file that is left empty is removed.
    change: Callable[[Commands | None, str], str]
    read: Callable[[str], Installed]


def _session_start(folder: str) -> object:
    return {"hook_event_name": "SessionStart", "source": "startup", "cwd": folder}


class HostSetup(Struct, frozen=True, kw_only=True):
    # From the checkout's path.
    project_files: Callable[[str], list[SettingsFile]]
    # Those that cover every project. Their paths are absolute too.
    user_files: Callable[[], list[SettingsFile]]
    # From a repository's main checkout: uncommitted files there that the host also reads from
    # subfolders and worktrees. They get a copy of the project's hooks.
    personal_files: Callable[[str], list[SettingsFile]] = lambda checkout: []
    # What the user must still do by hand.
    next_steps: tuple[str, ...]
    # From a folder, an event there that the hook answers with the brief. `doctor` sends it.
    trial_event: Callable[[str], object] = _session_start
    # Whether the host finds the project's hooks when it is started in a subfolder.
    looks_upward: bool = True
    # The variable that names the start folder, if the host runs hooks in other folders.
    start_folder_variable: str | None = None
    # The only variables that the host gives our MCP server; None if it gives them all.
    server_variables: tuple[str, ...] | None = None
