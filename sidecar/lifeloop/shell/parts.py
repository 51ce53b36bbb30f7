"""What a command line runs, and which of those things must have succeeded if the line did.

A shell reports one status for a whole line. A part of the line is *decisive* if that status can
be 0 only when the part ran and succeeded: both sides of `&&` are, and the left of `|`, `;` or `||`
is not. Where the flow cannot be followed, nothing is decisive.

`set -e` is given no credit. Hosts run a line inside their own `&&` list, where Bash ignores it.

Of a line for PowerShell or cmd, only a lone program is understood.
"""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.project.git_layout import work_tree_of
from lifeloop.shell import syntax
from lifeloop.shell.programs import EXPANDS, ShellScript, Wrapped, unwrap
from lifeloop.shell.windows import PlainCommand, commands_within, plain_command
from lifeloop.system.paths import expanduser, join_path, normpath, realpath
from lifeloop.system.shell import Shell, from_bash

# Stands for a `cd` that may or may not have happened, or whose target we cannot know.
SOMEWHERE = EXPANDS + "?"
MAX_WRAPPERS = 8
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
    words: tuple[str, ...]
    is_program: bool
    # `NAME=value`, for each variable that the line has set for it.
    variables: frozenset[str]
    redirects: frozenset[str]
    # The targets of the `cd` commands before it, in order.
    moves: tuple[str, ...]
    is_decisive: bool
    # False inside a construct or a wrapper, which is then a part too.
    is_outermost: bool
    # Whether it ran under `lifeloop run`.
    is_recorded: bool


class _Shell(Struct):
    """What earlier commands have done to a shell. A subshell gets a copy."""

    moves: tuple[str, ...] = ()
    variables: frozenset[str] = frozenset()
    has_pipefail: bool = False
    is_derailed: bool = False


class _Position(Struct, frozen=True):
    """What follows for a command from where it stands in the line."""

    is_decisive: bool = True
    # Whether it is sure to have run, given that the line succeeded.
    is_certain: bool = True
    is_outermost: bool = True
    is_recorded: bool = False
    redirects: frozenset[str] = frozenset()
    wrappers: int = 0


@lru_cache(maxsize=64)
def parts_of(line: str, shell: Shell = "sh", *, roughly: bool = False) -> tuple[Part, ...] | None:
    """The parts in the order in which they stand, or None if the line cannot be parsed.

    With `roughly`, such a line gives what it seems to run, and none of that is decisive.
    """
    if shell != "sh":
        if command := plain_command(line, shell):
            return (_windows_part(command, is_decisive=True),)
        seen = (_windows_part(each, is_decisive=False) for each in commands_within(line, shell))
        return tuple(seen) if roughly else None
    script = syntax.parse_script(line, roughly=roughly)
    if script is None:
        return None
    reader = _Reader()
    try:
        reader.script(script, _Shell(), _Position())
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


def _windows_part(command: PlainCommand, *, is_decisive: bool) -> Part:
    # No other wrapper is looked into: `command`, `time` and `timeout` mean other things there.
    wrapped = unwrap(command.words)
    run = wrapped if isinstance(wrapped, Wrapped) and wrapped.is_recorded else None
    return Part(
        words=run.words if run else command.words,
        is_program=True,
        variables=frozenset(),
        redirects=frozenset(),
        moves=command.moves,
        is_decisive=is_decisive,
        is_outermost=True,
        is_recorded=run is not None,
    )


class _Reader:
    def __init__(self) -> None:
        self.parts: list[Part] = []

    def script(self, script: syntax.Script, shell: _Shell, at: _Position) -> None:
        if not _is_only_ands(script):
            at = self._construct(script, shell, at)
        for statement in script:
            if statement.in_background:
                self._statement(statement, replace(shell), replace(at, is_decisive=False))
            elif statement is script[-1]:
                self._statement(statement, shell, at)
            else:
                self._statement(statement, shell, replace(at, is_decisive=False))

    def _statement(self, statement: syntax.Statement, shell: _Shell, at: _Position) -> None:
        # In `a || b && c`, all up to the last `||` may have failed or been passed over.
        # `|| exit 1` rescues nothing, so it does not count.
        rescues = [
            index
            for index, link in enumerate(statement.links)
            if link.operator == "||" and not _always_fails(link.pipeline)
        ]
        for index, link in enumerate(statement.links):
            if link.operator == "||" and index not in rescues:
                continue
            is_decisive = at.is_decisive and index > max(rescues, default=-1)
            is_certain = at.is_certain and (is_decisive or index == 0)
            position = replace(at, is_decisive=is_decisive, is_certain=is_certain)
            self._pipeline(link.pipeline, shell, position)

    def _pipeline(self, pipeline: syntax.Pipeline, shell: _Shell, at: _Position) -> None:
        is_piped = len(pipeline.commands) > 1
        if is_piped or pipeline.is_negated:
            at = self._construct(pipeline, shell, at)
        for command in pipeline.commands:
            sets_status = shell.has_pipefail or command is pipeline.commands[-1]
            is_decisive = at.is_decisive and sets_status and not pipeline.is_negated
            own_shell = replace(shell) if is_piped else shell
            self._command(command, own_shell, replace(at, is_decisive=is_decisive))

    def _command(self, command: syntax.Command, shell: _Shell, at: _Position) -> None:
        at = replace(at, redirects=at.redirects | set(command.redirects))
        if isinstance(command, syntax.Group):
            self.script(command.script, replace(shell) if command.is_subshell else shell, at)
            return
        unsure = replace(at, is_decisive=False, is_certain=False, is_outermost=False)
        if isinstance(command, syntax.Compound):
            self._construct(command.tokens, shell, at)
            shell.is_derailed |= command.kind == "function_definition"
            for inner in command.inner:
                self._command(inner, shell, unsure)
            return
        for inner in command.inner:
            self._command(inner, replace(shell), unsure)
        if command.words and command.words[0] not in ("cd", "pushd", "popd"):
            self._program(command.words, shell.variables | set(command.assignments), shell, at)
        _apply(command, shell, is_certain=at.is_certain)
        if len(shell.variables) + len(shell.moves) > MAX_SETTINGS:
            raise OverflowError

    def _program(
        self, words: tuple[str, ...], variables: frozenset[str], shell: _Shell, at: _Position
    ) -> None:
        wrapped = unwrap(words) if at.wrappers < MAX_WRAPPERS else None
        inside = replace(at, wrappers=at.wrappers + 1)
        if isinstance(wrapped, Wrapped) and wrapped.is_recorded:
            inside = replace(inside, is_recorded=True)  # `lifeloop run` is no part of its own.
        else:
            self._add(words, replace(shell, variables=variables), at, is_program=True)
            inside = replace(inside, is_outermost=False)
        if isinstance(wrapped, ShellScript):
            fresh = replace(shell, variables=variables, has_pipefail=wrapped.has_pipefail)
            self.script(syntax.parse_script(wrapped.text) or (), fresh, inside)
        elif wrapped:
            self._program(wrapped.words, variables | set(wrapped.assignments), shell, inside)

    def _construct(self, tree: object, shell: _Shell, at: _Position) -> _Position:
        """Add a construct as one part, and give the position of what is inside it."""
        self._add((repr(tree),), shell, at, is_program=False)
        return replace(at, is_outermost=False)

    def _add(
        self, words: tuple[str, ...], shell: _Shell, at: _Position, *, is_program: bool
    ) -> None:
        if len(self.parts) == MAX_PARTS:
            raise OverflowError
        part = Part(
            words=words,
            is_program=is_program,
            variables=shell.variables,
            redirects=at.redirects,
            moves=shell.moves,
            is_decisive=at.is_decisive and not shell.is_derailed,
            is_outermost=at.is_outermost,
            is_recorded=at.is_recorded,
        )
        self.parts.append(part)


def _is_only_ands(script: syntax.Script) -> bool:
    return len(script) <= 1 and not any(
        statement.in_background or link.operator == "||"
        for statement in script
        for link in statement.links
    )


def _always_fails(pipeline: syntax.Pipeline) -> bool:
    """Whether what follows `||` keeps the failure, as `exit $?` and `{ echo no; exit 1; }` do."""
    match pipeline:
        case syntax.Pipeline((syntax.Simple(words),), False):
            return words in _KEEPING_A_FAILURE or _exits_with_failure(words)
        case syntax.Pipeline((syntax.Group(script),), False) if script:
            *messages, last = _plain_commands(script) or [()]
            only_talks = all(words[:1] in (("echo",), ("printf",)) for words in messages)
            return only_talks and (last == ("false",) or _exits_with_failure(last))
    return False


def _plain_commands(script: syntax.Script) -> list[tuple[str, ...]] | None:
    """The words of each command, if the script is only simple commands joined by `;` and `&&`."""
    commands = []
    for statement in script:
        for link in statement.links:
            match link:
                case syntax.Link("&&", syntax.Pipeline((syntax.Simple(words),), False)) if (
                    not statement.in_background
                ):
                    commands.append(words)
                case _:
                    return None
    return commands


def _exits_with_failure(words: tuple[str, ...]) -> bool:
    match words:
        case ("exit", status):
            return status in {str(failure) for failure in range(1, 256)}
    return False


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
            shell.moves += (SOMEWHERE,)
        case ("set", *flags):
            if "pipefail" in flags[1:]:
                turns_on = flags[flags.index("pipefail") - 1].startswith("-")
                shell.has_pipefail = turns_on and (is_certain or shell.has_pipefail)
            # With -n, the shell only reads what follows.
            shell.is_derailed |= any(flag == "noexec" or _has_option(flag, "n") for flag in flags)
        case (program, *_) if program in _DERAILING:
            shell.is_derailed |= not _exits_with_failure(command.words)


def _has_option(flag: str, letter: str) -> bool:
    return flag.startswith("-") and letter in flag
