"""The shell that people and agents use here. What is written for PowerShell suits 5.1 and 7."""

import re
import shlex
import sys
from typing import Final, Literal

# `sh` stands for Bash and its kin.
Shell = Literal["sh", "powershell", "cmd"]

if sys.platform != "win32":
    # The one in which a person types, and which hosts choose unless told otherwise.
    USUAL_SHELL: Final = "sh"
    # How to read a line that may have run in any of this platform's shells.
    ANY_SHELL: Final = "sh"
    # What a host leaves a server when it strips the rest.
    BASIC_VARIABLES = ("HOME", "PATH", "SHELL", "LANG", "TERM", "TMPDIR")
else:
    import json

    from msgspec import Raw

    USUAL_SHELL: Final = "powershell"
    # The little that we read of cmd runs the same program in PowerShell and in Git Bash.
    ANY_SHELL: Final = "cmd"
    BASIC_VARIABLES = (
        *("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERNAME", "USERDOMAIN"),
        *("USERPROFILE", "LOCALAPPDATA", "APPDATA", "TEMP", "TMP"),
    )


def quoted(text: str) -> str:
    """The text as one word for the usual shell."""
    return for_powershell(text) if sys.platform == "win32" else shlex.quote(text)


def as_program(path: str) -> str:
    """The path as a word that names a program."""
    word = quoted(path)
    # Without `&`, PowerShell would only print a quoted path.
    return f"& {word}" if sys.platform == "win32" and word != path else word


def setting(variable: str, value: str) -> str:
    """The command that sets a variable."""
    if sys.platform == "win32":
        return f"$env:{variable} = {_powershell_string(value)}"
    return f"export {variable}={quoted(value)}"


def in_turn(first: str, second: str) -> str:
    """Two commands as one line."""
    return f"{first}; {second}" if sys.platform == "win32" else f"{first} && {second}"


def from_bash(path: str) -> str:
    """The path that Bash means by a word. Git Bash spells `C:/a` as `/c/a`."""
    if sys.platform == "win32":
        return re.sub(r"^/([A-Za-z])(?:/|\Z)", lambda drive: f"{drive[1].upper()}:/", path)
    return path


def safe_from_the_shell(value: object) -> object:
    """A JSON value in a form that reaches the host unchanged."""
    if sys.platform == "win32":
        # In ASCII, since PowerShell may pass a program's output through the console's code page.
        return Raw(json.dumps(value))
    return value


def for_powershell(text: str) -> str:
    """The text as one argument for PowerShell, which an agent may use on any platform."""
    return text if re.fullmatch(r"[A-Za-z][\w:./\\-]*", text) else _powershell_string(text)


def _powershell_string(text: str) -> str:
    # It takes typographic quotes for plain ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
