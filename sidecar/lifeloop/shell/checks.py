"""Finds the test and check programs in a call, and tells how they went and how much they check.

This only decides what a brief mentions. What proves a step is decided in `proof`.
"""

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from lifeloop.formats.secrets import blank_secrets
from lifeloop.project.locate import is_within
from lifeloop.shell.call import Call, Check, Verdict
from lifeloop.shell.parts import Part, folder_after, parts_of
from lifeloop.shell.programs import EXPANDS, program_name, script_in, unwrap
from lifeloop.system.paths import join_path, normpath
from lifeloop.system.shell import Shell, from_bash

MAX_FAILING_LINES = 10
MAX_LINE_CHARS = 200
# Test programs sum up at the end.
_READ_CHARS = 128_000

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
# After a wrapper, these show that a program is only being named.
_NOT_RUNNING = {"install", "add", "remove", "uninstall", "i", "pip", "show", "echo", "grep", "cat"}
_ONLY_ASKING = {"--version", "--help", "-h", "--collect-only", "--co", "--list", "--no-run"}
# Options that change how a program talks or how soon it gives up, and not what it checks.
_COSMETIC_WITH_VALUE = {"-n", "-j", "-p", "--tb", "--color", "--maxfail", "--reporter", "--timeout"}
_COSMETIC = (
    *("-q", "-v", "-x", "-s", "-ra", "-rA", "-rf", "-n", "-j", "--quiet", "--verbose", "--silent"),
    *("--tb", "--color", "--no-header", "--maxfail", "--durations", "--cov", "--reporter"),
    *("--nocapture", "--no-fail-fast", "--runInBand", "--timeout", "-count", "--disable-warnings"),
)
_FILTERS_WITH_VALUE = {"-k", "-m", "-t", "-e", "-run", "--ignore", "--deselect", "--filter"}
_MAX_NESTING = 3
# A line with none of these runs no check, and is not parsed.
_HINTS = (*_TEST_PROGRAMS, *_CHECK_PROGRAMS, *_TASKS, *_TEST_TASKS)

# How test programs start a line that names a failing test.
_NAMING_STARTS = (
    *("FAILED ", "FAIL ", "FAIL:", "FAIL\t", "--- FAIL:", "not ok ", "rspec ./", "(fail) "),
    *("✕ ", "✖ ", "✗ ", "\u00d7 ", "● "),
)
_COMPLAINING_STARTS = (
    *("error[", "error: could not compile", "error: test failed", "FAILED (", "make: ***"),
    *("npm error", "BUILD FAIL"),
)
_COUNTED = ("failed", "failing", "failure", "failures", "error", "errors")
_SIGNS_OF_PASSING = ("passed", "passing", "\nok", "\nOK", ": ok", "PASS", "Success", "fail 0")


def verdict_of(call: Call, command: str, folder: str) -> Verdict | None:
    """None if the call ran no check, or hides how it went. `command` is its line less secrets."""
    if not any(hint in command for hint in _HINTS):
        return None
    shell = "sh" if call.is_run else call.shell
    found = [
        (_check_in(part.words, there), part.is_decisive)
        for part, there in _programs_in(command, shell, folder)
    ]
    checks = [check for check, _ in found if check]
    if not checks:
        return None
    is_masked = not all(is_decisive for check, is_decisive in found if check)
    is_last = found[-1][0] is not None and found[-1][1]
    if call.outcome == "succeeded" and not (is_masked or call.hid_failure):
        return Verdict(tuple(checks), passed=True)

    output = _plain_end(call.output)
    lines = [line.strip() for line in output.splitlines()]
    naming = [line for line in lines if _names_a_test(line)]
    complaints = naming or [line for line in lines if _complains(line)]
    if not (complaints or call.hid_failure or (call.outcome == "failed" and is_last)):
        # The status may be another command's, so only the output can tell.
        if any(sign in f"\n{output}" for sign in _SIGNS_OF_PASSING):
            return Verdict(tuple(checks), passed=True)
        if is_masked or call.outcome != "failed":
            return None
    blamed = [check for check in checks if check.is_test] if naming else []
    return Verdict(tuple(blamed or checks), False, _kept(complaints))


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
    rest = iter(arguments)
    for word in rest:
        if word in ("-C", "--prefix", "--cwd"):
            folder = normpath(join_path(folder, next(rest, "")))
        elif word in _FILTERS_WITH_VALUE or (word == "-p" and name.startswith("cargo")):
            options.append(f"{word}={next(rest, '')}")
        elif word in _COSMETIC_WITH_VALUE:
            next(rest, "")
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


def _plain_end(output: str) -> str:
    """The output's last whole lines, without colours."""
    if len(output) > _READ_CHARS:
        output = output[-_READ_CHARS:].partition("\n")[2]
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", output) if "\x1b" in output else output


def _names_a_test(line: str) -> bool:
    if line.startswith(("ERROR ", "ERROR: ")):  # pytest's and unittest's, and not a logger's.
        return line.startswith(("ERROR test", "ERROR: test")) or ".py::" in line
    if line.startswith(("FAILED (", "● Console")):
        return False
    return line.startswith(_NAMING_STARTS) or line.endswith(" FAILED")


def _complains(line: str) -> bool:
    """Whether it is a compiler's error, or a summary such as `2 failed, 7 passed`."""
    if "fail" not in line and "rror" not in line and "FAIL" not in line:
        return False
    if line.startswith(_COMPLAINING_STARTS):
        return True
    if ": error" in line:
        return True
    words = line[:MAX_LINE_CHARS].replace(",", " ").replace(";", " ").replace(".", " ").split()
    return any(
        (count.isdecimal() and count != "0" and word in _COUNTED)
        or (count == "fail" and word.isdecimal() and word != "0")
        for count, word in zip(words, words[1:], strict=False)  # noqa: RUF007
    )


def _kept(lines: list[str]) -> tuple[str, ...]:
    lines = list(dict.fromkeys(lines))
    kept = [blank_secrets(line)[:MAX_LINE_CHARS] for line in lines[:MAX_FAILING_LINES]]
    if len(lines) > len(kept):
        kept.append(f"and {len(lines) - len(kept)} more")
    return tuple(line.encode(errors="replace").decode() for line in kept)
