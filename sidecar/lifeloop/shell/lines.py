"""A call's line as parts, the runs within it, and the lines that we tell an agent to run."""

import re
import shlex

from lifeloop.shell.call import Call
from lifeloop.shell.parts import Part, parts_of
from lifeloop.shell.programs import EXPANDS
from lifeloop.system.shell import USUAL_SHELL, Shell, for_powershell

# These change how a program talks, and not what it checks.
is_harmless_variable = re.compile(
    r"(CI|COLUMNS|LINES|TERM|LANG|LC_\w+|(GIT_)?PAGER|VERBOSE|(NO|FORCE)_COLOR|CLICOLOR(_FORCE)?"
    r"|PY_COLORS|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|FAULTHANDLER|IOENCODING|UTF8)"
    r"|CARGO_TERM_COLOR|RUST_(BACKTRACE|LOG)|NODE_NO_WARNINGS|NODE_ENV=test$"
    # The checkout's own code, which the tests are meant to import.
    r"|PYTHONPATH=(\.|(\./)?src)/?(:(\.|(\./)?src)/?)?$)(=|\Z)"
).match
# What only a shell can do: operators, expansions, assignments, keywords and built-in commands.
_needs_a_shell = re.compile(r"[;&|<>()\n$`*?~{\[#]|^\s*(\w+=|(!|\.|cd|source|time)\s)").search
_is_script_or_cmdlet = re.compile(r"(?i:.*\.ps1)|[A-Z][a-z]+-[A-Z]\w+").fullmatch
_may_set_a_variable = re.compile(r"(?i)env:|environment|\bset\s").search


def parts_in(call: Call) -> tuple[Part, ...] | None:
    return parts_of(call.command, call.written_for)


def glimpsed_parts(line: str, shell: Shell) -> tuple[Part, ...]:
    """What a line runs, or for a Windows one that cannot be parsed, what it seems to."""
    return parts_of(line, shell, roughly=shell != "sh") or ()


def runs_under_lifeloop(call: Call) -> bool:
    """Whether the line gives some command to `lifeloop run`, whose own record then knows more."""
    return "lifeloop" in call.command.lower() and bool(_recorded_parts(call))


def recorded_commands(call: Call) -> list[str]:
    """The commands that a line ran under `lifeloop run`, as their records name them.

    One for which the line set a variable that matters is left out, since a record has none.
    """
    if parts_in(call) is None and _may_set_a_variable(call.command):
        return []
    return [
        shlex.join(map(readable, part.words))
        for part in _recorded_parts(call)
        if all(map(is_harmless_variable, part.variables))
    ]


def _recorded_parts(call: Call) -> list[Part]:
    parts = glimpsed_parts(call.command, call.written_for)
    return [part for part in parts if part.is_recorded and part.is_program]


def under_lifeloop_run(command: str, shell: Shell = USUAL_SHELL) -> str:
    """The command as `shell` gives it to `lifeloop run`, which starts no shell of its own."""
    if shell == "sh":
        if _needs_a_shell(command):
            command = shlex.join(["bash", "-c", command])
    elif not _is_one_program(command):
        # Only PowerShell 7, which Windows does not come with, knows these operators.
        program = "pwsh" if "&&" in command or "||" in command else "powershell"
        command = f"{program} -NoProfile -Command {for_powershell(command)}"
    else:
        command = command.lstrip("& ")
    return f"lifeloop run -- {command}"


def _is_one_program(command: str) -> bool:
    parts = parts_of(command, "powershell") or ()
    return any(not (part.moves or _is_script_or_cmdlet(part.words[0])) for part in parts)


def in_folder(folder: str, command: str, shell: Shell) -> str:
    if shell == "sh":
        # `&&` would reach only the first part of a list.
        is_list = re.search(r"[;\n]|\|\||(?<![&>])&(?![&>])", command)
        ending = "\n)" if "#" in command or "<<" in command else ")"
        return f"cd {shlex.quote(folder)} && {f'({command}{ending}' if is_list else command}"
    return f"cd {for_powershell(folder)}; {command}"


def as_line(part: Part) -> str:
    """The part as one could type it."""
    commands = [*(("cd", move) for move in part.moves), part.words]
    return " && ".join(
        " ".join(readable(word) if EXPANDS in word else shlex.quote(word) for word in words)
        for words in commands
    )


def readable(word: str) -> str:
    return word.replace(EXPANDS, "")
