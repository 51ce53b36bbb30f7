"""Whether a command line proves a command, and whether it is the one that a `match` means.

A line proves a command if that command ran, unaltered and in the right folder, and the line's
success implies its success. When in doubt, it does not.
"""

import os
import re
import shlex
from typing import Literal

from msgspec import Struct

from lifeloop.evidence.places import Place, place_of
from lifeloop.evidence.shell import Part, glimpsed_parts, parts_of
from lifeloop.evidence.wrappers import lifeloop_arguments
from lifeloop.formats.shell_programs import script_in
from lifeloop.formats.shell_words import EXPANDS
from lifeloop.project.locate import Project
from lifeloop.system.paths import join_path
from lifeloop.system.powershell import for_powershell
from lifeloop.system.shell import Shell

# These change how a program talks, and not what it checks.
_is_harmless_variable = re.compile(
    r"(CI|COLUMNS|LINES|TERM|LANG|LC_\w+|(GIT_)?PAGER|VERBOSE|(NO|FORCE)_COLOR|CLICOLOR(_FORCE)?"
    r"|PY_COLORS|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|FAULTHANDLER|IOENCODING|UTF8)"
    r"|CARGO_TERM_COLOR|RUST_(BACKTRACE|LOG)|NODE_NO_WARNINGS)(=|\Z)"
).match
_PREPARING = {".", "export", "set", "source", "unset"}
# These check nothing and, unless they are redirected, change no tracked file.
_is_bystander = re.compile(
    r"(:|cat|cut|date|echo|exit|false|grep|head|less|ls|printf|pwd|rg|sleep|sort|tail|tee|tr|true"
    r"|uniq|wc|git (add|commit|diff|log|push|rev-parse|show|status|tag))( |\Z)"
).match
# These may change files, but only reshape a check's output or tidy up after it.
_is_chore = re.compile(r"awk|column|deactivate|jq|kill|more|nl|popd|rm|sed|tac|xargs").fullmatch
# What only a shell can do: operators, expansions, assignments, keywords and built-in commands.
_needs_a_shell = re.compile(r"[;&|<>()\n$`*?~{\[#]|^\s*(\w+=|(!|\.|cd|source|time)\s)").search

_is_script_or_cmdlet = re.compile(r"(?i:.*\.ps1)|[A-Z][a-z]+-[A-Z]\w+").fullmatch
_may_set_a_variable = re.compile(r"(?i)env:|environment|\bset\s").search


class Line(Struct, frozen=True):
    """A command line, and the folder that it began in if that is known."""

    text: str
    cwd: str | None = None
    shell: Shell = "sh"
    # A run had no shell. Its words are quoted as for `sh`, and `shell` is its machine's usual one.
    is_run: bool = False

    @property
    def written_for(self) -> Shell:
        return "sh" if self.is_run else self.shell

    @property
    def parts(self) -> tuple[Part, ...] | None:
        return parts_of(self.text, self.written_for)

    def parts_meant_by(self, command: str) -> tuple[Part, ...]:
        """What a command would mean to whoever wrote this line."""
        parts = parts_of(command, self.shell)
        return (parts_of(command) if parts is None and self.is_run else parts) or ()


class Fit(Struct, frozen=True):
    """The line proves the command."""

    place: Place
    # Whether the line went on to something that may have changed the files.
    goes_on: bool


class Misfit(Struct, frozen=True):
    verdict: Literal["wrong_command", "masked_status"]
    why: str
    # Whether the command did run, though not in a way that proves it.
    did_run: bool = True


_ANOTHER = Misfit("wrong_command", "that is another command", did_run=False)
NO_SHELL = Misfit("wrong_command", "that call ran no shell command", did_run=False)
MASKED = Misfit("masked_status", "the line can succeed even if that command fails")


def fit(project: Project, line: Line, wanted: str) -> Fit | Misfit:
    """Whether the success of `line` proves `wanted`, a command for the checkout's top."""
    judged = _fit_as_written(project, line, wanted)
    if judged is _ANOTHER and (script := _windows_script(project, line)):
        return _fit_as_written(project, script, wanted)
    return judged


def _windows_script(project: Project, line: Line) -> Line | None:
    """The script, if all that a line does is to give one to PowerShell or cmd."""
    match line.parts:
        case (part,) if part.is_decisive and all(map(_is_harmless_variable, part.variables)):
            script = script_in(part.words)
            if script and script[1] != "sh" and EXPANDS not in script[0]:
                place = place_of(project, line.cwd, part.moves)
                if place.checkout:
                    return Line(script[0], join_path(place.checkout, place.folder), script[1])
    return None


def _fit_unparsed(project: Project, line: Line, wanted: str) -> Fit | Misfit:
    """A line that we cannot follow proves a command only by being it, letter for letter."""
    place = place_of(project, line.cwd, ())
    # To cmd, what follows `;` is more arguments for the first program.
    is_misread = line.written_for == "cmd" and ";" in wanted
    if line.text.strip() == wanted.strip() and place.folder == "." and not is_misread:
        return Fit(place, goes_on=False)
    if line.parts is None:
        seen = {part.words for part in glimpsed_parts(line.text, line.written_for)}
        needed = {part.words for part in glimpsed_parts(wanted, line.written_for)}
        if needed and needed <= seen:
            return MASKED
    return _ANOTHER


def _fit_as_written(project: Project, line: Line, wanted: str) -> Fit | Misfit:
    parts, wanted_parts = line.parts, line.parts_meant_by(wanted)
    needed = [part for part in wanted_parts if part.is_outermost]
    if parts is None or not needed:
        return _fit_unparsed(project, line, wanted)
    at = -1
    for need in needed:
        twins = [index for index in range(at + 1, len(parts)) if parts[index].words == need.words]
        flaws = {index: _flaw(project, line, parts[index], need) for index in twins}
        if all(flaws.values()):
            return next(filter(None, reversed(flaws.values())), _ANOTHER)
        at = next(index for index, flaw in flaws.items() if flaw is None)
    # What is inside the last needed part follows it, in the line as in the wanted command.
    inside = wanted_parts[::-1].index(needed[-1])
    later = parts[at + 1 + inside :]
    goes_on = any(
        part.redirects or (part.is_program and not _only_stands_by(part)) for part in later
    )
    return Fit(place_of(project, line.cwd, parts[at].moves), goes_on)


def _flaw(project: Project, line: Line, part: Part, need: Part) -> Misfit | None:
    """What keeps a part from standing for a needed one that has the same words."""
    if need.is_decisive and not part.is_decisive:
        return MASKED
    folder = place_of(project, line.cwd, part.moves).folder
    if folder != (needed_folder := place_of(project, None, need.moves).folder):
        wanted = "at the checkout's top" if needed_folder == "." else f"in {needed_folder}"
        ran = "at the checkout's top" if folder == "." else f"in {folder}"
        return Misfit("wrong_command", f"it ran {ran}, and not {wanted}")
    if lacking := (need.variables - part.variables) | (need.redirects - part.redirects):
        return Misfit("wrong_command", f"it lacks {_readable(min(lacking))}")
    if extra := [
        each for each in part.variables - need.variables if not _is_harmless_variable(each)
    ]:
        name = min(extra).partition("=")[0]
        return Misfit(
            "wrong_command", f"it sets {_readable(name)}, which may change what is checked"
        )
    return None


def runs(project: Project, line: Line, wanted: str) -> bool:
    """Whether the line is an attempt at the command, whatever its status may hide."""
    judged = fit(project, line, wanted)
    return isinstance(judged, Fit) or judged is MASKED


def matches(project: Project, line: Line, match: str) -> bool:
    """Whether the line, or a command in it, starts with `match`. Calls to Lifeloop never do."""
    if (script := _windows_script(project, line)) and matches(project, script, match):
        return True
    parts = line.parts
    if parts is None:
        seen = glimpsed_parts(line.text, line.written_for)
        naming = [part for part in seen if match.strip() in " ".join(part.words)]
        return match.strip() in line.text and not (naming and all(map(_is_ours, naming)))
    programs = _programs(parts)
    if programs and line.text.lstrip().startswith(match) and not _is_ours(parts[0]):
        return True
    targets = _targets(line.parts_meant_by(match))
    return bool(targets) and all(
        any(_is_meant(project, line, part, target) for part in programs) for target in targets
    )


def _is_meant(project: Project, line: Line, part: Part, target: Part) -> bool:
    if not (_starts_with(part, target) and target.variables <= part.variables):
        return False
    if not target.moves:
        return True
    folder = place_of(project, line.cwd, part.moves).folder
    return folder == place_of(project, None, target.moves).folder


def hint_of(command: str) -> str:
    """Some text that every line which runs or matches the command must hold. It spares a parse."""
    targets = _targets(parts_of(command) or ())
    words = [word for part in targets for word in part.words if EXPANDS not in word]
    # Bash drops the backslash of `tests\unit`, which a Windows line keeps.
    hints = [hint for hint in re.findall("[A-Za-z0-9_]+", " ".join(words)) if hint in command]
    return max(hints, key=len, default="")


def masked_command(project: Project, line: Line, match: str | None) -> str | None:
    """For a call cited for no particular command: what it ran whose failure it would hide.

    That is what `match` names, or failing that, the last thing of substance in the line.
    """
    line = _windows_script(project, line) or line
    parts = line.parts
    if parts is None:
        return line.text
    programs = _programs(parts)
    targets = _targets(line.parts_meant_by(match)) if match else []
    for target in targets:
        meant = [part for part in programs if _starts_with(part, target)]
        if meant and not meant[-1].is_decisive:
            return _as_line(meant[-1])
    if any(map(_is_of_substance, targets)):
        return None
    last = next(filter(_is_of_substance, reversed(programs)), None)
    return _as_line(last) if last and not last.is_decisive else None


def place_of_line(project: Project, line: Line) -> Place:
    """Where the line ended up."""
    parts = line.parts
    return place_of(project, line.cwd, parts[-1].moves if parts else ())


def may_have_left(project: Project, line: Line, checkout: str) -> bool:
    """Whether the shell that ran a line may now be somewhere else than at a checkout's top."""
    top = Place(checkout, ".")
    return place_of(project, line.cwd, ()) != top or place_of_line(project, line) != top


def under_lifeloop_run(command: str, shell: Shell) -> str:
    """The command as `shell` gives it to `lifeloop run`, which starts no shell of its own."""
    if shell == "sh":
        if _needs_a_shell(command):
            command = shlex.join(["bash", "-c", command])
    elif _needs_powershell(command):
        # Only PowerShell 7, which Windows does not come with, knows these operators.
        program = "pwsh" if "&&" in command or "||" in command else "powershell"
        command = f"{program} -NoProfile -Command {for_powershell(command)}"
    else:
        command = command.lstrip("& ")
    return f"lifeloop run -- {command}"


def _needs_powershell(command: str) -> bool:
    match parts_of(command, "powershell"):
        case (part,) if not part.moves:
            return bool(_is_script_or_cmdlet(part.words[0]))
    return True


def in_folder(folder: str, command: str, shell: Shell) -> str:
    if shell == "sh":
        return f"cd {shlex.quote(folder)} && {command}"
    return f"cd {for_powershell(folder)}; {command}"


def recorded_command(line: Line) -> str | None:
    """The last command that a line ran under `lifeloop run`, if any."""
    parts = glimpsed_parts(line.text, line.written_for)
    recorded = [part for part in parts if part.is_recorded and part.is_program]
    return _as_line(recorded[-1]) if recorded else None


def recorded_commands(line: Line) -> list[str]:
    """The commands that a line ran under `lifeloop run`, as their records name them.

    One for which the line set a variable that matters is left out, since a record has none.
    """
    if line.parts is None and _may_set_a_variable(line.text):
        return []
    parts = glimpsed_parts(line.text, line.written_for)
    return [
        shlex.join(map(_readable, part.words))
        for part in parts
        if part.is_recorded and part.is_program and all(map(_is_harmless_variable, part.variables))
    ]


def _programs(parts: tuple[Part, ...]) -> list[Part]:
    return [part for part in parts if part.is_program and not _is_ours(part)]


def _targets(parts: tuple[Part, ...]) -> list[Part]:
    return [part for part in _programs(parts) if part.words[0] not in _PREPARING]


def _is_ours(part: Part) -> bool:
    return lifeloop_arguments(part.words) is not None


def _starts_with(part: Part, target: Part) -> bool:
    return " ".join(part.words).startswith(" ".join(target.words))


def _only_stands_by(part: Part) -> bool:
    return (
        _is_ours(part) or part.words[0] in _PREPARING or bool(_is_bystander(" ".join(part.words)))
    )


def _is_of_substance(part: Part) -> bool:
    return not _only_stands_by(part) and not _is_chore(os.path.basename(part.words[0]))


def _as_line(part: Part) -> str:
    """The part as one could type it."""
    commands = [*(("cd", move) for move in part.moves), part.words]
    return " && ".join(
        " ".join(_readable(word) if EXPANDS in word else shlex.quote(word) for word in words)
        for words in commands
    )


def _readable(word: str) -> str:
    return word.replace(EXPANDS, "")
