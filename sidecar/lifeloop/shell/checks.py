"""Finds the test and check programs in a call, and tells how they went and how much they check.

This only decides what a brief mentions. What proves a step is decided in `proof`.
"""

import os
from collections.abc import Iterator
from itertools import dropwhile

from msgspec.structs import replace

from lifeloop.project.locate import is_within
from lifeloop.shell import outputs
from lifeloop.shell.call import Call, Check, Verdict
from lifeloop.shell.parts import Part, folder_after, parts_of
from lifeloop.shell.programs import EXPANDS, program_name, script_in, unwrap
from lifeloop.shell.runners import SHORT_TEST, run_of
from lifeloop.system.paths import join_path, normpath
from lifeloop.system.shell import Shell, from_bash

_TEST_PROGRAMS = {
    *("pytest", "py.test", "unittest", "tox", "nox", "jest", "vitest", "mocha", "rspec", "phpunit"),
    *("ctest", "bats", "gotestsum"),
}
_CHECK_PROGRAMS = {
    *("mypy", "pyright", "flake8", "pylint", "eslint", "tsc", "shellcheck", "golangci-lint"),
    *("rubocop", "pre-commit", "lint-imports"),
}
# These check something when they are given a task such as `test` or `lint:css`.
_TASK_RUNNERS = {
    *("make", "gmake", "just", "task", "rake", "npm", "pnpm", "yarn", "bun", "deno", "node", "go"),
    *("cargo", "mvn", "mvnw", "gradle", "gradlew", "dotnet", "swift", "mix", "bazel", "sbt", "zig"),
    *("ruff", "biome", "playwright", "manage.py", "rails", "composer", "flutter", "dart", "meson"),
}
_SCRIPTED = {"make", "gmake", "just", "task", "rake", "npm", "pnpm", "yarn", "bun", "composer"}
_TASKS = {"check", "lint", "typecheck", "clippy", "vet", "verify", "build"}
_TEST_TASKS = {"test", "tests", "spec", "nextest", "unittest"}
# These run the command that follows their own arguments.
_WRAPPERS = {
    *("env", "time", "timeout", "nice", "nohup", "stdbuf", "command", "exec", "sudo", "xvfb-run"),
    *("uv", "uvx", "poetry", "pipenv", "pdm", "hatch", "pixi", "conda", "coverage", "lifeloop"),
    *("npx", "bunx", "bundle", "docker", "docker-compose", "podman", "python", "py", "sh", "bash"),
    *("zsh", "npm", "pnpm", "yarn"),
}
_PACKAGE_RUNNERS = ("npx", "bunx", "pnpm", "yarn", "exec", "uvx")
# After a wrapper, these show that a program is only being named.
_NOT_RUNNING = {"install", "add", "remove", "uninstall", "i", "pip", "show", "echo", "grep", "cat"}
# These show or handle text and files, so a failure in their output is none of theirs.
_NOT_LAUNCHERS = {
    *("git", "gh", "rg", "sed", "awk", "head", "tail", "less", "ls", "find", "diff", "jq", "curl"),
    *("printf", "tee", "sort", "wc", "mkdir", "rm", "cp", "mv", "touch", "which"),
    *("type", "get-content", "select-string", "bat", "nl", "uniq", "cut", "xargs", "read", "logs"),
    *_NOT_RUNNING,
}
_ONLY_ASKING = {"--version", "--help", "-h", "--collect-only", "--co", "--list", "--no-run"}
# In a program that `runners` does not know, these change only how it talks.
_COSMETIC = ("-q", "-v", "--quiet", "--verbose", "--silent", "--color", "--reporter=")
_FILTERS_WITH_VALUE = {"-k", "-m", "-t", "-e", "-run", "--ignore", "--deselect", "--filter"}
_MAX_NESTING = 3
# A line with none of these runs no check, and is not parsed.
_HINTS = (SHORT_TEST, *_TEST_PROGRAMS, *_CHECK_PROGRAMS, *_TASKS, *_TEST_TASKS)


def verdict_of(call: Call, command: str, folder: str) -> Verdict | None:
    """None if the call ran no check, or hides how it went. `command` is its line less secrets."""
    has_totals = outputs.has_totals(call.output)
    # With the changes stashed, a check says nothing of them.
    if not (has_totals or any(hint in command for hint in _HINTS)) or "git stash" in command:
        return None
    parts = list(_programs_in(command, call.written_for, folder))
    known = [_check_in(part.words, there) for part, there in parts]
    for by_output in (False, True)[: 1 + has_totals]:
        found = [
            (check or _launched(part.words, there, by_output=by_output), part.is_decisive)
            for check, (part, there) in zip(known, parts, strict=True)
        ]
        if checks := [check for check, _ in found if check]:
            break
    else:
        return None
    is_masked = not all(is_decisive for check, is_decisive in found if check)
    has_passed = call.outcome == "succeeded" and not (is_masked or call.went_wrong)
    passed = Verdict(tuple(checks), passed=True)
    # A launcher that we do not know may swallow the status.
    if has_passed and all(check in known for check in checks):
        return passed

    lines = outputs.plain_lines(call.output)
    naming = [line for line in lines if outputs.names_a_test(line)]
    complaints = naming or [line for line in lines if outputs.complains(line)]
    if not naming and outputs.says_mistyped(lines):
        return None
    is_last = found[-1][0] is not None and found[-1][1]
    if has_passed and not (has_totals and complaints):
        return passed
    if not (complaints or call.hid_failure or (call.outcome == "failed" and is_last)):
        # The status may be another command's, so only the output can tell.
        if outputs.shows_a_pass(lines):
            return passed
        if is_masked or call.outcome != "failed":
            return None
    blamed = [check for check in checks if check.is_test] if naming else []
    return Verdict(tuple(blamed or checks), False, outputs.kept(complaints))


def _launched(words: tuple[str, ...], folder: str, *, by_output: bool) -> Check | None:
    """The check behind a program that we do not know, which its words or its output betray."""
    words = tuple(dropwhile(lambda word: "=" in word or word in _PACKAGE_RUNNERS, words))
    if not (words and _ONLY_ASKING.isdisjoint(words)):
        return None
    program, arguments = _program(words[0]), tuple(word for word in words[1:] if word != "run")
    if program in ("test", "[") or not _NOT_LAUNCHERS.isdisjoint([program.lower(), *arguments[:1]]):
        return None
    # Without totals in the output, only the next word counts: `rtk pytest`, `mise run lint`.
    places = range(len(arguments) if by_output else 1)
    if inner := next(filter(None, (_check_in(arguments[at:], folder) for at in places)), None):
        return inner
    if by_output or _task(program, arguments[:1], folder):
        whole = Check(" ".join(words)[: outputs.MAX_LINE_CHARS], folder, (), (), is_test=True)
        return _task(program, arguments, folder) or whole
    return None


def runs_any_suite(check: Check) -> bool:
    """Whether it is a whole task of the project's own, which may run a check of any program."""
    program = check.name.partition(" ")[0]
    is_one_program = program in (*_TEST_PROGRAMS, *_CHECK_PROGRAMS, *(_TASK_RUNNERS - _SCRIPTED))
    return not (is_one_program or check.targets or check.options)


def _programs_in(
    line: str, shell: Shell, folder: str, depth: int = 0
) -> Iterator[tuple[Part, str]]:
    """Each program that a line seems to run, with plain words, and the folder that it runs in."""
    for part in parts_of(line, shell, roughly=True) or ():
        words = tuple(word.replace(EXPANDS, "") for word in part.words)
        if shell != "sh":  # There a backslash parts folders.
            words = tuple(word.replace("\\", "/") for word in words)
        there = folder_after(folder, part.moves) or " ".join(part.moves).replace(EXPANDS, "$")
        if not part.is_program or (shell == "sh" and unwrap(part.words)):
            continue  # What is inside it is a part too.
        if words[0].lower() in ("cd", "pushd", "set-location"):  # Only in a rough Windows line.
            folder = normpath(join_path(folder, from_bash(words[-1])))
        elif depth < _MAX_NESTING and (script := _script_within(words)):
            for inner, inside in _programs_in(*script, there, depth + 1):
                yield replace(inner, is_decisive=inner.is_decisive and part.is_decisive), inside
        else:
            yield replace(part, words=words), there


def _script_within(words: tuple[str, ...]) -> tuple[str, Shell] | None:
    """The script in a command such as `pwsh -c SCRIPT`, or `docker exec app sh -c SCRIPT`."""
    if _program(words[0]) in _WRAPPERS and (script := script_in(words[-3:])):
        return script
    return script_in(words)


def _program(word: str) -> str:
    name = program_name(word).removesuffix(".cmd").removesuffix(".bat")
    return "python" if name.startswith("python") else name


def _check_in(words: tuple[str, ...], folder: str) -> Check | None:
    """The check that a simple command runs, under whatever wrappers."""
    if not _ONLY_ASKING.isdisjoint(words):
        return None
    is_wrapped = False
    for at, word in enumerate(words):
        program, arguments = _program(word), words[at + 1 :]
        if "=" in word:
            continue
        if program in _TEST_PROGRAMS or program in _CHECK_PROGRAMS:
            return _check(program, arguments, folder, is_test=program in _TEST_PROGRAMS)
        if program in _TASK_RUNNERS and (check := _task(program, arguments, folder)):
            return check
        is_options_value = at > 0 and words[at - 1].startswith("-") and words[at - 1] != "--"
        if _is_test_script(word) and not is_options_value:
            return _check(normpath(word), arguments, folder, is_test=True)
        is_wrapped = is_wrapped or program in _WRAPPERS
        if not is_wrapped or word in _NOT_RUNNING or words[at - 1 : at + 1] == ("command", "-v"):
            break
    return None


def _name_parts(name: str) -> list[str]:
    return name.replace(":", " ").replace("-", " ").replace("_", " ").replace(".", " ").split()


def _is_test_script(word: str) -> bool:
    """Such as `./run_tests.sh`, `scripts/check` and `tests/run`."""
    folder, name = os.path.split(word)
    parts = _name_parts(name)
    if not (folder or name.endswith((".sh", ".py", ".js", ".ps1"))) or word.endswith("bin/test"):
        return False
    is_named = not {"test", "tests", "runtests", "check", "lint"}.isdisjoint(parts)
    return is_named or (os.path.basename(folder) in _TEST_TASKS and parts[:1] == ["run"])


def _task(runner: str, arguments: tuple[str, ...], folder: str) -> Check | None:
    if runner.endswith("npm") and arguments[:1] == ("t",):
        arguments = "test", *arguments[1:]
    for at, word in enumerate(arguments):
        if word in _NOT_RUNNING or (word == "run" and runner in ("cargo", "go", "dotnet")):
            break
        parts = set(_name_parts(word)) if "." not in word and "/" not in word else set()
        is_option = word.startswith("-") and word not in ("--test", "--check")
        if parts & (_TASKS | _TEST_TASKS) and not is_option and "=" not in word:
            others = arguments[:at] + arguments[at + 1 :]
            return _check(f"{runner} {word}", others, folder, is_test=bool(parts & _TEST_TASKS))
    return None


def _check(name: str, arguments: tuple[str, ...], folder: str, *, is_test: bool) -> Check:
    targets, options = [], []
    program, _, task = name.partition(" ")
    if run := run_of((program, *task.split(), *arguments)):
        arguments = tuple(word for word in run.arguments if word != task)
    rest = iter(arguments)
    for word in rest:
        if word in ("-C", "--prefix", "--cwd"):
            folder = normpath(join_path(folder, next(rest, "")))
        elif word in _FILTERS_WITH_VALUE or (word == "-p" and name.startswith("cargo")):
            options.append(f"{word}={next(rest, '')}")
        elif word.startswith("-"):
            if word != "--" and not word.startswith(_COSMETIC):
                options.append(word)
        elif word != "run":
            targets.append(normpath(join_path(folder, word.removesuffix("..."))))
    return Check(name, folder, tuple(targets), tuple(options), is_test)


def covers(wide: Check, narrow: Check) -> bool:
    """Whether `wide` checks all that `narrow` does."""
    if wide.name != narrow.name or not set(wide.options) <= set(narrow.options):
        return False
    # Each folder may have a Makefile or a package.json of its own.
    if wide.name.partition(" ")[0] in _SCRIPTED and wide.folder != narrow.folder:
        return False
    return all(
        any(
            is_within(target, each) or target.startswith((f"{each}::", f"{each}["))
            for each in wide.targets or (wide.folder,)
        )
        for target in narrow.targets or (narrow.folder,)
    )
