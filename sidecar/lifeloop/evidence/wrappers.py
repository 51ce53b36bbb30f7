"""Programs that only run another command, and exit with its status."""

import re
from collections.abc import Sequence

from msgspec import Struct

from lifeloop.formats.shell_programs import program_name
from lifeloop.formats.shell_words import EXPANDS

# For each, a pattern for what may stand between its name and the command, a space after each word.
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
_is_shell = re.compile(r"(ba|da|k|z)?sh").fullmatch
_SHELL_FLAGS = re.compile(r"(?:-[elux]*o pipefail |-[elux]+ )*-[elux]*c[elux]* ")


class Wrapped(Struct, frozen=True):
    words: tuple[str, ...]
    assignments: tuple[str, ...] = ()
    # Whether the wrapper is `lifeloop run`, which keeps a record of its own.
    is_recorded: bool = False


class ShellScript(Struct, frozen=True):
    """The argument of `sh -c`."""

    text: str
    has_pipefail: bool


def unwrap(words: tuple[str, ...]) -> Wrapped | ShellScript | None:
    """What `words` runs in turn, if it is such a program."""
    program, arguments = program_name(words[0]), words[1:]
    if (ours := lifeloop_arguments(words)) is not None:
        return _lifeloop_run(ours)
    if _is_shell(program):
        rest = _after(_SHELL_FLAGS, arguments)
        if rest and EXPANDS not in rest[0]:
            return ShellScript(rest[0], has_pipefail="pipefail" in arguments[: -len(rest)])
    elif program in _OWN_ARGUMENTS:
        rest = _after(re.compile(_OWN_ARGUMENTS[program]), arguments)
        count = next((at for at, word in enumerate(rest) if not _is_assignment(word)), len(rest))
        if rest[count:] and not rest[count].startswith("-"):
            return Wrapped(rest[count:], assignments=rest[:count])
    return None


def lifeloop_arguments(words: Sequence[str]) -> tuple[str, ...] | None:
    """The arguments, if the program is Lifeloop itself."""
    program, *arguments = words
    if program_name(program) == "lifeloop":
        return tuple(arguments)
    if program_name(program).startswith("python") or program_name(program) == "py":
        for flags in (["-m", "lifeloop"], ["-P", "-m", "lifeloop"]):
            if arguments[: len(flags)] == flags:
                return tuple(arguments[len(flags) :])
    return None


def _lifeloop_run(arguments: tuple[str, ...]) -> Wrapped | None:
    settings = r"(?:--[\w-]+[ =]\S+ )*"
    rest = _after(re.compile(f"{settings}run {settings}(?:-- )?"), arguments)
    return Wrapped(rest, is_recorded=True) if rest else None


def _after(pattern: re.Pattern[str], words: tuple[str, ...]) -> tuple[str, ...]:
    """The words that are left once `pattern` has taken the first; none if it does not match."""
    found = pattern.match("".join(f"{word.replace(' ', '_')} " for word in words))
    return words[found[0].count(" ") :] if found else ()
