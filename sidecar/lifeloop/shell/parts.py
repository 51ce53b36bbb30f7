"""What a command line runs, and which of those things must have succeeded if the line did.

A shell reports one status for a whole line. A part of the line is *decisive* if that status can
be 0 only when the part ran and succeeded: both sides of `&&` are, and the left of `|`, `;` or `||`
is not. Where the flow cannot be followed, nothing is decisive.

`set -e` is given no credit. Hosts run a line inside their own `&&` list, where Bash ignores it.

Of a line for PowerShell or cmd, only a lone program is understood.
"""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.project.git_layout import work_tree_of
from lifeloop.shell import syntax
from lifeloop.shell.programs import EXPANDS, ShellScript, recorded_words, unwrap
from lifeloop.shell.windows import commands_within, plain_command
from lifeloop.system.paths import expanduser, join_path, normpath, realpath
from lifeloop.system.shell import Shell, from_bash

# Stands for a `cd` that may or may not have happened, or whose target we cannot know.
_SOMEWHERE = EXPANDS + "?"
_MAX_WRAPPERS = 8
# Each part has its own copy of the variables and the moves before it, so both have a limit.
MAX_PARTS, MAX_SETTINGS = 5000, 200

# After one of these, a command may not run, may mean something else, or may not set the status.
_DERAILING = {"alias", "enable", "exec", "exit", "hash", "logout", "return", "trap"}
_KEEPING_A_FAILURE = {("false",), ("exit",), ("exit", EXPANDS + "$?")}
# What follows one of these still acts on the shell itself.
_IN_THE_SAME_SHELL = {"builtin", "command", "time"}
_TO_THE_TOP = ("$(git rev-parse --show-toplevel)", "`git rev-parse --show-toplevel`")
_TO_HERE = ("$PWD", "${PWD}", "$(pwd)", "`pwd`")


class Part(Struct, frozen=True, kw_only=True):
    """One program that a line runs, or one construct of several, such as a pipeline."""

    # A program's arguments. A construct has one word, which is equal for equal constructs.
    words: tuple[str, ...] = ()
    is_program: bool = True
    # `NAME=value`, for each variable that the line has set for it.
    variables: frozenset[str] = frozenset()
    redirects: frozenset[str] = frozenset()
    # The targets of the `cd` commands before it, in order.
    moves: tuple[str, ...] = ()
    is_decisive: bool = True
    # Whether it is sure to have run, given that the line succeeded.
    is_certain: bool = True
    # False inside a construct or a wrapper, which is then a part too.
    is_outermost: bool = True
    # Whether it ran under `lifeloop run`.
    is_recorded: bool = False
    # How many programs such as `env` and `sh -c` it ran under.
    wrappers: int = 0


class _Shell(Struct):
    """What earlier commands have done to a shell. A subshell gets a copy."""

    moves: tuple[str, ...] = ()
    variables: frozenset[str] = frozenset()
    has_pipefail: bool = False
    is_derailed: bool = False


@lru_cache(maxsize=64)
def parts_of(line: str, shell: Shell = "sh", *, roughly: bool = False) -> tuple[Part, ...] | None:
    """The parts in the order in which they stand, or None if the line cannot be parsed.

    With `roughly`, such a line gives what it seems to run, and none of that is decisive.
    """
    if shell != "sh":
        if command := plain_command(line, shell):
            return (_windows_part(*command, is_decisive=True),)
        seen = (_windows_part(*each, is_decisive=False) for each in commands_within(line, shell))
        return tuple(seen) if roughly else None
    script = syntax.parse_script(line, roughly=roughly)
    if script is None:
        return None
    reader = _Reader()
    try:
        reader.script(script, _Shell(), Part())
    except (RecursionError, OverflowError):
        return None
    return tuple(reader.parts)


def folder_after(folder: str, moves: tuple[str, ...]) -> str | None:
    """Where a part's `moves` lead from a folder, or None if only the shell could tell."""
    for move in moves:
        expansion = move[1:].strip('"') if move.startswith(EXPANDS) else None
        if expansion in _TO_HERE:
            continue
        if expansion in _TO_THE_TOP:
            folder = work_tree_of(realpath(folder)) or folder
        elif EXPANDS in move.removeprefix(f"{EXPANDS}~"):
            return None
        elif move.startswith(EXPANDS):
            folder = expanduser(move.removeprefix(EXPANDS))
        else:
            folder = normpath(join_path(folder, move))
    return folder


def _windows_part(words: tuple[str, ...], moves: tuple[str, ...], *, is_decisive: bool) -> Part:
    # No other wrapper is looked into: `command`, `time` and `timeout` mean other things there.
    run = recorded_words(words)
    return Part(words=run or words, moves=moves, is_decisive=is_decisive, is_recorded=bool(run))


class _Reader:
    """Walks a script. `at` is a part without words: what follows from that place in the line."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    def script(self, script: syntax.Script, shell: _Shell, at: Part) -> None:
        if len(script) > 1 or not all(map(_is_only_ands, script)):
            at = self._construct(script, shell, at)
        for statement in script:
            sets_status = statement is script[-1] and not statement.in_background
            own_shell = replace(shell) if statement.in_background else shell
            self._statement(statement, own_shell, at if sets_status else _masked(at))

    def _statement(self, statement: syntax.Statement, shell: _Shell, at: Part) -> None:
        # In `a || b && c`, all up to the last `||` may have failed or been passed over.
        # `|| exit 1` rescues nothing, so it does not count.
        pipelines = [each for each in statement.pipelines if not _keeps_the_failure(each)]
        rescues = [index for index, each in enumerate(pipelines) if each.is_fallback]
        for index, pipeline in enumerate(pipelines):
            is_decisive = at.is_decisive and index > max(rescues, default=-1)
            is_certain = at.is_certain and (is_decisive or index == 0)
            position = replace(at, is_decisive=is_decisive, is_certain=is_certain)
            self._pipeline(pipeline, shell, position)

    def _pipeline(self, pipeline: syntax.Pipeline, shell: _Shell, at: Part) -> None:
        is_piped = len(pipeline.commands) > 1
        if is_piped or pipeline.is_negated:
            at = self._construct((pipeline.commands, pipeline.is_negated), shell, at)
        for command in pipeline.commands:
            sets_status = shell.has_pipefail or command is pipeline.commands[-1]
            position = at if sets_status and not pipeline.is_negated else _masked(at)
            self._command(command, replace(shell) if is_piped else shell, position)

    def _command(self, command: syntax.Command, shell: _Shell, at: Part) -> None:
        at = replace(at, redirects=at.redirects | set(command.redirects))
        unsure = replace(at, is_decisive=False, is_certain=False, is_outermost=False)
        if isinstance(command, syntax.Group):
            self.script(command.script, replace(shell) if command.is_subshell else shell, at)
        elif isinstance(command, syntax.Compound):
            self._construct(command.tokens, shell, at)
            shell.is_derailed |= command.kind == "function_definition"
            for inner in command.inner:
                self._command(inner, shell, unsure)
        else:
            for inner in command.inner:
                self._command(inner, replace(shell), unsure)
            if command.words and command.words[0] not in ("cd", "pushd", "popd"):
                self._program(command.words, command.assignments, shell, at)
            _apply(command, shell, is_certain=at.is_certain)
            if len(shell.variables) + len(shell.moves) > MAX_SETTINGS:
                raise OverflowError

    def _program(
        self, words: tuple[str, ...], assignments: tuple[str, ...], shell: _Shell, at: Part
    ) -> None:
        shell = replace(shell, variables=shell.variables | set(assignments))
        wrapped = unwrap(words) if at.wrappers < _MAX_WRAPPERS else None
        if wrapped and recorded_words(words):
            inside = replace(at, is_recorded=True)  # `lifeloop run` is no part of its own.
        else:
            self._add(replace(at, words=words), shell)
            inside = replace(at, is_outermost=False)
        inside = replace(inside, wrappers=at.wrappers + 1)
        if isinstance(wrapped, ShellScript):
            shell.has_pipefail = wrapped.has_pipefail
            self.script(syntax.parse_script(wrapped.text) or (), shell, inside)
        elif wrapped:
            self._program(wrapped.words, wrapped.assignments, shell, inside)

    def _construct(self, tree: object, shell: _Shell, at: Part) -> Part:
        """Add a construct as one part, and give the position of what is inside it."""
        self._add(replace(at, words=(repr(tree),), is_program=False), shell)
        return replace(at, is_outermost=False)

    def _add(self, part: Part, shell: _Shell) -> None:
        if len(self.parts) == MAX_PARTS:
            raise OverflowError
        part = replace(part, variables=shell.variables, moves=shell.moves)
        self.parts.append(_masked(part) if shell.is_derailed else part)


def _masked(part: Part) -> Part:
    return replace(part, is_decisive=False)


def _is_only_ands(statement: syntax.Statement) -> bool:
    return not (statement.in_background or any(each.is_fallback for each in statement.pipelines))


def _keeps_the_failure(pipeline: syntax.Pipeline) -> bool:
    """Whether it follows `||` and fails too, as `exit $?` and `{ echo no; exit 1; }` do."""
    match pipeline:
        case syntax.Pipeline((syntax.Simple(words),), is_negated=False, is_fallback=True):
            return words in _KEEPING_A_FAILURE or _exits_with_failure(words)
        case syntax.Pipeline((syntax.Group(script),), is_negated=False, is_fallback=True) if script:
            *messages, last = (_lone_words(each) for line in script for each in line.pipelines)
            only_talks = all(words[:1] in (("echo",), ("printf",)) for words in messages)
            fails = last == ("false",) or _exits_with_failure(last)
            return only_talks and fails and all(map(_is_only_ands, script))
    return False


def _lone_words(pipeline: syntax.Pipeline) -> tuple[str, ...]:
    """Empty unless the pipeline is just one simple command."""
    match pipeline:
        case syntax.Pipeline((syntax.Simple(words),), is_negated=False):
            return words
    return ()


def _exits_with_failure(words: tuple[str, ...]) -> bool:
    return words in {("exit", str(status)) for status in range(1, 256)}


def _apply(command: syntax.Simple, shell: _Shell, *, is_certain: bool) -> None:
    """Note what a command does to the shell that runs it."""
    match command.words:
        case (prefix, *words) if prefix in _IN_THE_SAME_SHELL and words:
            _apply(replace(command, words=tuple(words)), shell, is_certain=is_certain)
        case ("eval", *words) if not any(EXPANDS in word for word in words):
            # What is computed, as in `eval "$(direnv export bash)"`, is trusted as `source` is.
            shell.is_derailed = True
        case ("exec",) | ("hash", "-r"):
            pass  # One only redirects, and the other only forgets where programs are.
        case ():
            # Without `export`, this reaches programs only if the variable was exported before.
            shell.variables |= {each for each in command.assignments if each[0].isupper()}
        case ("export" | "declare" | "typeset" | "unset", *names):
            shell.variables |= {name for name in names if not name.startswith("-")}
        case ("cd" | "pushd", *_, target) if is_certain and not target.startswith("-"):
            shell.moves += (from_bash(target),)
        case ("cd" | "pushd" | "popd", *_):
            shell.moves += (_SOMEWHERE,)
        case ("set", *flags):
            if "pipefail" in flags[1:]:
                turns_on = flags[flags.index("pipefail") - 1].startswith("-")
                shell.has_pipefail = turns_on and (is_certain or shell.has_pipefail)
            # With -n, the shell only reads what follows.
            shell.is_derailed |= any(re.match("noexec$|-.*n", flag) for flag in flags)
        case (program, *_) if program in _DERAILING:
            shell.is_derailed |= not _exits_with_failure(command.words)
