"""PowerShell, as `system.shell` says. What is written here suits both 5.1 and 7."""

import json
import re
from typing import Final

from msgspec import Raw

from lifeloop.system.powershell import for_powershell, powershell_string

USUAL_SHELL: Final = "powershell"
# The little that we read of cmd runs the same program in PowerShell and in Git Bash.
ANY_SHELL: Final = "cmd"
BASIC_VARIABLES = (
    *("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERNAME", "USERDOMAIN"),
    *("USERPROFILE", "LOCALAPPDATA", "APPDATA", "TEMP", "TMP"),
)


quoted = for_powershell


def as_program(path: str) -> str:
    """Without `&`, a quoted path would only be printed."""
    return path if quoted(path) == path else f"& {quoted(path)}"


def setting(variable: str, value: str) -> str:
    return f"$env:{variable} = {powershell_string(value)}"


def in_turn(first: str, second: str) -> str:
    return f"{first}; {second}"


def from_bash(path: str) -> str:
    return re.sub(r"^/([A-Za-z])(?:/|\Z)", lambda drive: f"{drive[1].upper()}:/", path)


def safe_from_the_shell(value: object) -> object:
    """In ASCII, since PowerShell may pass a program's output through the console's code page."""
    return Raw(json.dumps(value))
