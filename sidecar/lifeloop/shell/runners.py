"""The well-known test runners, and the ways to spell a run of one that change nothing it checks.

Invariant: a word that this table does not know is kept, so it must be the same in both commands.
"""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

Words = tuple[str, ...]
# The one spelling of a test run that lacks the word `test`.
SHORT_TEST = "npm t"


class Runner(NamedTuple):
    """Patterns for flags, each with its value if it takes one."""

    # These change only how it talks, or how soon it gives up.
    quiet: str
    # These may be added, since they select nothing. If the required command has one, it is needed.
    harmless: str = "(?!)"


# Not one that the shell would still expand, which may become any words.
_VALUE = r"[= ][^\s\0]+"
_JAVASCRIPT = (
    r"--(?:silent|verbose|(?:no-)?colou?rs?|ci|run|runInBand|bail(?:=\d+)?|no-watch"
    rf"|watch(?:All)?=false|(?:test-)?reporters?{_VALUE}|maxWorkers{_VALUE})"
)
_SCRIPTS = Runner(rf"-s|--quiet|--loglevel{_VALUE}|{_JAVASCRIPT}", "--coverage")
_RUNNERS = {
    "pytest": Runner(
        r"-[qvxsl]+|-r[a-zA-Z]+|-p no:(?:cacheprovider|warnings)"
        r"|--(?:quiet|verbose|exitfirst|showlocals|no-header|no-summary|disable-warnings)"
        rf"|--(?:tb|color|capture|maxfail|durations|junit-?xml|cov-report){_VALUE}",
        r"-n ?(?:\d+|auto)|--cov(?:=[^\s\0]+)?|--strict-markers|-W ?error|--timeout[= ]\d+",
    ),
    "unittest": Runner(r"-[vqfb]+|--(?:verbose|quiet|failfast|buffer|locals)|discover|-s"),
    "npm": _SCRIPTS,
    "jest": Runner(rf"-i|{_JAVASCRIPT}", "--coverage"),
    "vitest": Runner(rf"run|{_JAVASCRIPT}", "--coverage"),
    # Its other reporters print no totals.
    "node": Runner(r"--no-warnings|--test-reporter[= ](?:spec|tap)|--test-concurrency[= ]\d+"),
    "go": Runner(
        rf"--?(?:v|json|failfast|count[= ][1-9]\d*|(?:timeout|p|parallel){_VALUE})",
        rf"--?(?:race|cover|coverprofile{_VALUE}|shuffle=on)",
    ),
    "cargo": Runner(
        rf"-q|-v+|--(?:quiet|verbose|no-fail-fast|no-?capture|show-output|offline)"
        rf"|--(?:color|test-threads){_VALUE}|-j ?\d+",
        "--locked|--frozen|--workspace|--all",
    ),
    "make": Runner(
        r"-[sk]|-C ?\./?|--(?:silent|quiet|keep-going|no-print-directory)", r"-B|-j(?: ?\d+)?"
    ),
}
# What may stand before a runner, a space after each word.
_LAUNCHERS = (
    r"(?:rtk |uv run (?:(?:-q|--(?:quiet|frozen|locked|no-sync|no-project|offline)?) )*"
    r"|(?:poetry|pipenv|pdm|hatch) run |npx (?:(?:-y|--yes|--no-install) )*|bunx "
    r"|(?:npm|pnpm|yarn) exec (?:-- )?|(?:pnpm|yarn) (?=jest |vitest ))*"
)
# The folder of an installed program, as in a virtual environment.
_FOLDER = r"(?:\S+[/\\](?:\.?bin|Scripts)[/\\])?"
_PYTHON = rf"(?:{_FOLDER}py(?:thon(?:3|(?P<python>3\.\d+))?)?(?:\.exe)? (?:-[uB] )*-m )"
_START = (
    rf"{_LAUNCHERS}(?:{_PYTHON}(?=pytest |unittest )|{_FOLDER})(?P<name>[a-z.]+?)(?:\.exe|\.cmd)? "
)
# Each of these runs the same script of `package.json`. Without `run`, it may be a built-in command.
_SCRIPT_START = (
    r"(?:rtk )?(?:(?:npm|pnpm|yarn|bun)(?:\.cmd)? (?:-s |--silent )?run(?:-script)? "
    r"|(?:npm|pnpm|yarn)(?:\.cmd)? (?:-s |--silent )?(?=test )|p?npm (?=t )"
    r"|(?:pnpm|yarn) (?=(?:lint|build|typecheck|\w+:\S+) ))"
)
_OTHER_NAMES = {"py.test": "pytest", "gmake": "make"}
# These take `--` before the flags of what they run in turn.
_PASSING_ON = ("npm", "cargo")
_TAKES_A_VALUE = r"-[kmtC]|--?(?:run|skip|filter|grep)"


class Run(NamedTuple):
    """A runner's command, without its launcher and its quiet flags."""

    runner: str
    arguments: Words
    harmless: frozenset[str]
    # The version of Python, if one is named.
    python: str | None


@lru_cache(maxsize=256)
def run_of(words: Words) -> Run | None:
    """None unless the words run a well-known runner."""
    line = "".join(f"{word.replace(' ', '_') or '_'} " for word in words)
    if start := re.match(_SCRIPT_START, line):
        name, python = "npm", None
    elif start := re.match(_START, line):
        name, python = _OTHER_NAMES.get(start["name"], start["name"]), start["python"]
        if name not in _RUNNERS or name == "npm":
            return None
    else:
        return None
    runner, arguments, harmless = _RUNNERS[name], list[str](), set()
    flags = re.compile(f"(?:(?P<harmless>{runner.harmless})|{runner.quiet}) ")
    at, place = start[0].count(" "), start.end()
    while at < len(words):
        is_value = bool(arguments) and re.fullmatch(_TAKES_A_VALUE, arguments[-1])
        if not is_value and (flag := flags.match(line, place)):
            harmless.add(flag["harmless"])
            at, place = at + flag[0].count(" "), flag.end()
            continue
        if not (words[at] == "--" and name in _PASSING_ON):
            arguments.append(words[at])
        at, place = at + 1, line.index(" ", place) + 1
    if line.startswith(f"{SHORT_TEST} ", start.end() - len("npm ")):
        arguments[0] = "test"
    return Run(name, tuple(map(_plain_path, arguments)), frozenset(harmless - {None}), python)


def _plain_path(word: str) -> str:
    is_path = word.startswith("./") or word.endswith("/")
    return posixpath.normpath(word) if is_path and ".." not in word else word


def is_spelling_of(words: Words, required: Words) -> bool:
    """Whether a command checks all that a required one does, and no less."""
    if words == required:
        return True
    ran, needed = run_of(words), run_of(required)
    if not (ran and needed and ran.runner == needed.runner and needed.python in (None, ran.python)):
        return False
    arguments = ran.arguments
    # Make fails unless it makes every target, so others may come first.
    if ran.runner == "make" and all(re.fullmatch(r"\w[\w.-]*", each) for each in arguments):
        arguments = arguments[-len(needed.arguments) :]
    return arguments == needed.arguments and ran.harmless >= needed.harmless


def essential_words(words: Words) -> Words:
    """Those that every spelling of the command has, but for `SHORT_TEST`."""
    run = run_of(words)
    if run is None:
        return words
    return run.arguments if run.runner == "npm" else (run.runner.removeprefix("py"), *run.arguments)
