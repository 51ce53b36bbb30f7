"""Tells the shells among programs, and finds the script in their arguments. It parses none."""

import re
from collections.abc import Sequence

from lifeloop.system.shell import Shell

# None of these changes what the script does, or how its status is reported.
_POWERSHELL_FLAGS = r"(?:-(?:nop|noprofile|nologo|noni|noninteractive) |-executionpolicy \w+ )*"
_BEFORE_THE_SCRIPT: dict[Shell, str] = {
    "sh": r"-l?c ",
    "powershell": rf"(?i){_POWERSHELL_FLAGS}-(?:c|command) ",
    # Git Bash needs the slash doubled.
    "cmd": r"(?i)(?://?[dqs] )*//?c ",
}


def program_name(word: str) -> str:
    """Without its folder, and for a Windows program, without its `.exe` and in lower case."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return name.lower().removesuffix(".exe") if name.lower().endswith(".exe") else name


def shell_named(program: str) -> Shell | None:
    name = program_name(program).lower()
    if name in ("pwsh", "powershell"):
        return "powershell"
    if name == "cmd":
        return "cmd"
    return "sh" if name in ("sh", "bash", "dash", "fish", "ksh", "zsh") else None


def script_in(words: Sequence[str]) -> tuple[str, Shell] | None:
    """The script and its shell, if these words are a shell that is only to run one."""
    shell = shell_named(words[0]) if words else None
    if shell is None:
        return None
    arguments = "".join(f"{word.replace(' ', '_')} " for word in words[1:])
    flags = re.match(_BEFORE_THE_SCRIPT[shell], arguments)
    rest = words[1 + flags[0].count(" ") :] if flags else []
    if shell == "cmd" and any('"' in word or (" " in word and len(rest) > 1) for word in rest):
        return None  # It reads the quotes that its caller adds by rules of its own.
    if not rest or (shell == "sh" and len(rest) > 1):
        return None
    return " ".join(rest), shell
