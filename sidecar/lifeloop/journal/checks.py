"""Finds the test and check programs in a command line, and compares how much they check.

This only decides what a brief mentions, so it reads a line roughly and quickly. What proves a step
is decided by `evidence`, with a real parser that is too slow to load for every event.
"""

import os
import re
from collections.abc import Iterator

from lifeloop.journal.details import Check
from lifeloop.project.locate import is_within
from lifeloop.system.paths import join_path, normpath

_TOKEN = r"""[0-9&]?[<>]+&?|[|&]+|[;\n()]|(?:[^\s|&;()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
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
    *("zsh", "if", "then", "do", "!", "{", "npm", "pnpm", "yarn"),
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


def commands_in(line: str, depth: int = 0) -> Iterator[tuple[list[str], str]]:
    """Each simple command's words, and the operator after it. `sh -c` is looked into."""
    words: list[str] = []
    is_redirected = False
    for token in [*re.findall(_TOKEN, _without_documents(line).replace("\\\n", " ")), ";"]:
        if token.lstrip("0123456789&").startswith(("<", ">")):
            is_redirected = True
        elif is_redirected:
            is_redirected = False
        elif token[0] not in "|&;\n()":
            words.append(token[1:-1] if token[0] == token[-1] in "'\"" else token)
        elif words:
            script = _script_in(words) if depth < _MAX_NESTING else None
            inner = list(commands_in(script, depth + 1)) if script else []
            yield from inner[:-1]
            yield inner[-1][0] if inner else words, token
            words = []


def _without_documents(line: str) -> str:
    """The line without the bodies of its here-documents, which are text and not commands."""
    kept = []
    end = None
    for row in line.strip().split("\n"):
        if end is None:
            kept.append(row)
            after = row.partition("<<")[2].lstrip("- ").split()
            end = after[0].strip("'\"\\") if after and after[0][0] != "<" else None
        elif row.strip() == end:
            end = None
    return "\n".join(kept)


def _script_in(words: list[str]) -> str | None:
    if _program(words[0]) in _WRAPPERS or "=" in words[0]:
        for shell, flag, script in zip(words, words[1:], words[2:], strict=False):
            if _program(shell) in ("sh", "bash", "zsh") and flag[:1] + flag[-1:] == "-c":
                return script
    return None


def _program(word: str) -> str:
    name = os.path.basename(word).removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")
    return "python" if name.startswith("python") else name


def check_in(words: list[str], folder: str) -> Check | None:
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
        if not is_wrapped or word in _NOT_RUNNING or words[at - 1 : at + 1] == ["command", "-v"]:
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


def _task(runner: str, arguments: list[str], folder: str) -> Check | None:
    for at, word in enumerate(arguments):
        if word in _NOT_RUNNING or (word == "run" and runner in ("cargo", "go", "dotnet")):
            break
        parts = set(_name_parts(word)) if "." not in word and "/" not in word else set()
        is_option = word.startswith("-") and word not in ("--test", "--check")
        if parts & (_TASKS | _TEST_TASKS) and not is_option and "=" not in word:
            others = [each for each in arguments[:at] if each != "run"] + arguments[at + 1 :]
            return _check(f"{runner} {word}", others, folder, is_test=bool(parts & _TEST_TASKS))
    return None


def _check(name: str, arguments: list[str], folder: str, *, is_test: bool) -> Check:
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
