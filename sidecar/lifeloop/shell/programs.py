"""What a command's words say without a parser: which program it is, and what that runs in turn."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

from msgspec import Struct

from lifeloop.shell.runners import SHORT_TEST, essential_words
from lifeloop.system.shell import Shell

# Stands before whatever the shell would still expand, so that `*.py` differs from `'*.py'`.
# No real word can hold a NUL.
EXPANDS = "\0"

# None of these changes what the script does, or how its status is reported.
_POWERSHELL_FLAGS = r"(?:-(?:nop|noprofile|nologo|noni|noninteractive) |-executionpolicy \w+ )*"
_BEFORE_THE_SCRIPT: dict[Shell, str] = {
    "sh": r"-l?c ",
    "powershell": rf"(?i){_POWERSHELL_FLAGS}-(?:c|command) ",
    # Git Bash needs the slash doubled.
    "cmd": r"(?i)(?://?[dqs] )*//?c ",
}
# Programs that only run another command, and exit with its status. For each, a pattern for what
# may stand between its name and the command, a space after each word.
_OWN_ARGUMENTS = {
    "command": "",
    "env": r"(?:-- )?",
    "exec": "",
    "nice": r"(?:-n -?\d+ |-\d+ )?",
    "nohup": "",
    "stdbuf": r"(?:-[ioe]\w+ )+",
    "time": r"(?:-[pv] )?",
    # Not --preserve-status, under which a program that was cut short may still exit with 0.
    "timeout": r"(?:-[ks] \S+ |--(?:kill-after|signal)=\S+ |--foreground |-v )*[\d.]+[smhd]? ",
}
_is_assignment = re.compile(r"[A-Za-z_]\w*=").match
_BOURNE_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SHELLS: dict[str, Shell] = {"pwsh": "powershell", "powershell": "powershell", "cmd": "cmd"}
_SHELL_FLAGS = r"(?:-[elux]*o pipefail |-[elux]+ )*-[elux]*c[elux]* "


class Wrapped(Struct, frozen=True):
    words: tuple[str, ...]
    assignments: tuple[str, ...] = ()


class ShellScript(Struct, frozen=True):
    """The argument of `sh -c`."""

    text: str
    has_pipefail: bool


def could_run(line: str, command: str) -> bool:
    """A quick test of whether a line could run a command, which spares most lines a parse."""
    line = line.replace(SHORT_TEST, "npm test")
    return all(word in line for word in _telling_words(command))


@lru_cache(maxsize=256)
def _telling_words(command: str) -> list[str]:
    # What stands before the command's last `&&` may be a `cd`, which the line need not have.
    # A variable's value may have been blanked.
    words = dropwhile(_is_assignment, command.rpartition("&&")[2].split())
    essential = " ".join(essential_words(tuple(words)))
    return re.findall(r"\w+", essential)[:3]


def program_name(word: str) -> str:
    """Without its folder, and for a Windows program, without its `.exe` and in lower case."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return name.lower().removesuffix(".exe") if name.lower().endswith(".exe") else name


def shell_named(program: str) -> Shell | None:
    name = program_name(program).lower()
    return "sh" if name in (*_BOURNE_SHELLS, "fish") else _SHELLS.get(name)


def script_in(words: Sequence[str]) -> tuple[str, Shell] | None:
    """The script and its shell, if these words are a shell that is only to run one."""
    shell = shell_named(words[0]) if words else None
    if shell is None:
        return None
    rest = _after(_BEFORE_THE_SCRIPT[shell], tuple(words[1:]))
    if shell == "cmd" and any('"' in word or (" " in word and len(rest) > 1) for word in rest):
        return None  # It reads the quotes that its caller adds by rules of its own.
    if not rest or (shell == "sh" and len(rest) > 1):
        return None
    return " ".join(rest), shell


def unwrap(words: tuple[str, ...]) -> Wrapped | ShellScript | None:
    """What `words` runs in turn, if it is such a program."""
    program, arguments = program_name(words[0]), words[1:]
    if command := recorded_words(words):
        return Wrapped(command)
    if program in _BOURNE_SHELLS:
        rest = _after(_SHELL_FLAGS, arguments)
        if rest and EXPANDS not in rest[0]:
            return ShellScript(rest[0], has_pipefail="pipefail" in arguments[: -len(rest)])
    elif program in _OWN_ARGUMENTS:
        rest = _after(_OWN_ARGUMENTS[program], arguments)
        count = next((at for at, word in enumerate(rest) if not _is_assignment(word)), len(rest))
        if rest[count:] and not rest[count].startswith("-"):
            return Wrapped(rest[count:], assignments=rest[:count])
    return None


def lifeloop_arguments(words: tuple[str, ...]) -> tuple[str, ...] | None:
    """The arguments, if the program is Lifeloop itself."""
    program, arguments = program_name(words[0]), words[1:]
    if program.startswith("python") or program == "py":
        module = _after("(?:-P )?-m (?=lifeloop )", arguments)
        return module[1:] if module else None
    return arguments if program == "lifeloop" else None


def recorded_words(words: tuple[str, ...]) -> tuple[str, ...]:
    """The command that these words give to `lifeloop run`; empty if they do anything else."""
    settings = r"(?:--[\w-]+[ =]\S+ )*"
    return _after(f"{settings}run {settings}(?:-- )?", lifeloop_arguments(words) or ())


def _after(pattern: str, words: tuple[str, ...]) -> tuple[str, ...]:
    """The words that are left once `pattern` has taken the first; none if it does not match."""
    found = re.match(pattern, "".join(f"{word.replace(' ', '_')} " for word in words))
    return words[found[0].count(" ") :] if found else ()
