"""Whether a command line proves a command, and whether it is the one that a `match` means.

A line proves a command if that command ran, unaltered and in the right folder, and the line's
success implies its success. When in doubt, it does not.
"""

import os
import re
from itertools import filterfalse
from typing import Literal

from msgspec import Struct

from lifeloop.formats.secrets import BLANK, blank_secrets
from lifeloop.project.git_layout import work_tree_of
from lifeloop.project.locate import Project, is_within
from lifeloop.shell.call import Call
from lifeloop.shell.lines import as_line, glimpsed_parts, is_harmless_variable, parts_in, readable
from lifeloop.shell.parts import Part, folder_after, parts_of
from lifeloop.shell.programs import EXPANDS, lifeloop_arguments, script_in
from lifeloop.shell.runners import SHORT_TEST, essential_words, is_spelling_of
from lifeloop.system.paths import join_path, realpath, relpath, spelled
from lifeloop.system.shell import from_bash

_PREPARING = {".", "export", "set", "source", "unset"}
# These check nothing and, unless they are redirected, change no tracked file.
_is_bystander = re.compile(
    r"(:|cat|cut|date|echo|exit|false|grep|head|less|ls|printf|pwd|rg|sleep|sort|tail|tee|tr|true"
    r"|uniq|wc|git (add|commit|diff|log|push|rev-parse|show|status|tag))( |\Z)"
).match
# These may change files, but only reshape a check's output or tidy up after it.
_is_chore = re.compile(r"awk|column|deactivate|jq|kill|more|nl|popd|rm|sed|tac|xargs").fullmatch


class Place(Struct, frozen=True):
    """Where a command ran."""

    # None if the folder is in no checkout of the project, or cannot be known.
    checkout: str | None
    # Relative to the checkout, whose top is `.`. Otherwise a path, or the `cd`s that led there.
    folder: str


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
MASKED = Misfit("masked_status", "the line can succeed even if that command fails")


def fit(project: Project, call: Call, wanted: str) -> Fit | Misfit:
    """Whether the success of a call proves `wanted`, a command for the checkout's top."""
    if not call.command:
        return Misfit("wrong_command", "that call ran no shell command", did_run=False)
    judged = _fit_as_written(project, call, wanted)
    if judged is _ANOTHER and (script := _windows_script(project, call)):
        return _fit_as_written(project, script, wanted)
    return judged


def _windows_script(project: Project, call: Call) -> Call | None:
    """The script, if all that a line does is to give one to PowerShell or cmd."""
    match parts_in(call):
        case (part,) if part.is_decisive and all(map(is_harmless_variable, part.variables)):
            script = script_in(part.words)
            if script and script[1] != "sh" and EXPANDS not in script[0]:
                place = place_of(project, call.cwd, part.moves)
                if place.checkout:
                    folder = join_path(place.checkout, place.folder)
                    return Call(command=script[0], cwd=folder, shell=script[1])
    return None


def _fit_unparsed(project: Project, call: Call, wanted: str) -> Fit | Misfit:
    """A line that we cannot follow proves a command only by being it, letter for letter."""
    place = place_of(project, call.cwd, ())
    # To cmd, what follows `;` is more arguments for the first program.
    is_misread = call.written_for == "cmd" and ";" in wanted
    if call.command.strip() == wanted.strip() and place.folder == "." and not is_misread:
        return Fit(place, goes_on=False)
    if parts_in(call) is None:
        seen = parts_of(call.command, call.written_for, roughly=True) or ()
        needed = glimpsed_parts(wanted, call.written_for)
        if needed and all(any(_is_same(part, need) for part in seen) for need in needed):
            return MASKED
    return _ANOTHER


def _fit_as_written(project: Project, call: Call, wanted: str) -> Fit | Misfit:
    parts, wanted_parts = parts_in(call), _parts_meant_by(call, wanted)
    needed = [part for part in wanted_parts if part.is_outermost]
    if parts is None or not needed:
        return _fit_unparsed(project, call, wanted)
    at = -1
    for need in needed:
        twins = [index for index in range(at + 1, len(parts)) if _is_same(parts[index], need)]
        flaws = {index: _flaw(project, call, parts[index], need) for index in twins}
        if all(flaws.values()):
            return next(filter(None, reversed(flaws.values())), _ANOTHER)
        at = next(index for index, flaw in flaws.items() if flaw is None)
    # What is inside the last needed part follows it, in the line as in the wanted command.
    inside = wanted_parts[::-1].index(needed[-1])
    later = parts[at + 1 + inside :]
    goes_on = any(
        part.redirects or (part.is_program and not _only_stands_by(part)) for part in later
    )
    return Fit(place_of(project, call.cwd, parts[at].moves), goes_on)


def _is_same(part: Part, need: Part) -> bool:
    return is_spelling_of(part.words, need.words)


def _flaw(project: Project, call: Call, part: Part, need: Part) -> Misfit | None:
    """What keeps a part from standing for a needed one that has the same words."""
    if need.is_decisive and not part.is_decisive:
        return MASKED
    folder = place_of(project, call.cwd, part.moves).folder
    if folder != (needed_folder := place_of(project, None, need.moves).folder):
        wanted = "at the checkout's top" if needed_folder == "." else f"in {needed_folder}"
        ran = "at the checkout's top" if folder == "." else f"in {folder}"
        return Misfit("wrong_command", f"it ran {ran}, and not {wanted}")
    if lacking := (need.variables - part.variables) | (need.redirects - part.redirects):
        return Misfit("wrong_command", f"it lacks {readable(min(lacking))}")
    if extra := list(filterfalse(is_harmless_variable, part.variables - need.variables)):
        name = readable(min(extra).partition("=")[0])
        return Misfit("wrong_command", f"it sets {name}, which may change what is checked")
    return None


def fit_as_recorded(project: Project, call: Call, wanted: str) -> Fit | Misfit:
    """Like `fit`, for a line in which the journal may have blanked what looks like a secret."""
    return fit(project, call, blank_secrets(wanted) if BLANK in call.command else wanted)


def runs(project: Project, call: Call, wanted: str) -> bool:
    """Whether the line is an attempt at the command, whatever its status may hide."""
    judged = fit_as_recorded(project, call, wanted)
    return isinstance(judged, Fit) or judged is MASKED


def matches(project: Project, call: Call, match: str) -> bool:
    """Whether the line, or a command in it, starts with `match`. Calls to Lifeloop never do."""
    if (script := _windows_script(project, call)) and matches(project, script, match):
        return True
    parts = parts_in(call)
    if parts is None:
        seen = glimpsed_parts(call.command, call.written_for)
        naming = [part for part in seen if match.strip() in " ".join(part.words)]
        return match.strip() in call.command and not (naming and all(map(_is_ours, naming)))
    programs = _programs(parts)
    if programs and call.command.lstrip().startswith(match) and not _is_ours(parts[0]):
        return True
    targets = _targets(_parts_meant_by(call, match))
    return bool(targets) and all(
        any(_is_meant(project, call, part, target) for part in programs) for target in targets
    )


def _is_meant(project: Project, call: Call, part: Part, target: Part) -> bool:
    if not (_starts_with(part, target) and target.variables <= part.variables):
        return False
    if not target.moves:
        return True
    folder = place_of(project, call.cwd, part.moves).folder
    return folder == place_of(project, None, target.moves).folder


def hint_of(command: str) -> str:
    """A pattern found in every line which runs or matches the command. It spares a parse."""
    essential = (essential_words(part.words) for part in _targets(parts_of(command) or ()))
    words = [word for each in essential for word in each if EXPANDS not in word]
    # Bash drops the backslash of `tests\unit`, which a Windows line keeps.
    hints = [hint for hint in re.findall("[A-Za-z0-9_]+", " ".join(words)) if hint in command]
    hint = max(hints, key=len, default="")
    return f"{hint}|{SHORT_TEST}" if hint == "test" else hint


def masked_command(project: Project, call: Call, match: str | None) -> str | None:
    """For a call cited for no particular command: what it ran whose failure it would hide.

    That is what `match` names, or failing that, the last thing of substance in the line.
    """
    call = _windows_script(project, call) or call
    parts = parts_in(call)
    if parts is None:
        return call.command
    programs = _programs(parts)
    targets = _targets(_parts_meant_by(call, match)) if match else []
    for target in targets:
        meant = [part for part in programs if _starts_with(part, target)]
        if meant and not meant[-1].is_decisive:
            return as_line(meant[-1])
    if any(map(_is_of_substance, targets)):
        return None
    last = next(filter(_is_of_substance, reversed(programs)), None)
    return as_line(last) if last and not last.is_decisive else None


def place_of(project: Project, cwd: str | None, moves: tuple[str, ...]) -> Place:
    """Where `moves` lead from `cwd`. A log that names no folder is taken to be at the top."""
    start = project.checkout
    cwd = cwd and spelled(from_bash(cwd))
    # Outside git, nothing says that another folder holds other files.
    if cwd and "\0" not in cwd and (is_within(cwd, start) or work_tree_of(start)):
        start = join_path(start, cwd)
    folder = folder_after(start, moves)
    if folder is None:
        return Place(None, readable(" then ".join(moves)))
    folder = realpath(folder)
    if holder := project.checkout_holding(folder):
        return Place(holder.checkout, relpath(folder, holder.checkout))
    return Place(None, folder)


def place_of_line(project: Project, call: Call) -> Place:
    """Where the line ended up."""
    parts = parts_in(call)
    return place_of(project, call.cwd, parts[-1].moves if parts else ())


def may_have_left(project: Project, call: Call, checkout: str) -> bool:
    """Whether the shell that ran a line may now be somewhere else than at a checkout's top."""
    top = Place(checkout, ".")
    return place_of(project, call.cwd, ()) != top or place_of_line(project, call) != top


def _parts_meant_by(call: Call, command: str) -> tuple[Part, ...]:
    """What a command would mean to whoever wrote this call's line."""
    parts = parts_of(command, call.shell)
    return (parts_of(command) if parts is None and call.is_run else parts) or ()


def _programs(parts: tuple[Part, ...]) -> list[Part]:
    return [part for part in parts if part.is_program and not _is_ours(part)]


def _targets(parts: tuple[Part, ...]) -> list[Part]:
    return [part for part in _programs(parts) if part.words[0] not in _PREPARING]


def _is_ours(part: Part) -> bool:
    return lifeloop_arguments(part.words) is not None


def _starts_with(part: Part, target: Part) -> bool:
    return " ".join(part.words).startswith(" ".join(target.words)) or _is_same(part, target)


def _only_stands_by(part: Part) -> bool:
    is_bystander = bool(_is_bystander(" ".join(part.words)))
    return is_bystander or part.words[0] in _PREPARING or _is_ours(part)


def _is_of_substance(part: Part) -> bool:
    return not _only_stands_by(part) and not _is_chore(os.path.basename(part.words[0]))
