"""Finds the changes that make a check easier to pass: to its tests, its settings or its recipe.

It reads text by patterns, and runs nothing. What it finds only calls a person, so it aims to be
seldom wrong about ordinary work: writing, moving, renaming and editing tests are all that.
"""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from msgspec import Struct

from lifeloop_protocol.errors import printable

Reader = Callable[[str], str]

MAX_FINDINGS = 5
MAX_FINDING_CHARS = 300
MAX_NAME_CHARS = 100
MAX_SCRIPTS_FOLLOWED = 100
# A new test that has this share of a missing one's words is the same test, renamed.
SAME_TEST_SHARE = 0.7

_is_named_as_test = re.compile(
    r"(^|/)(tests?(_[^/]*)?\.py|[^/]*(_test\.\w+|_spec\.rb|[.-](test|spec)\.\w+|Tests?\.\w+))$"
).search
# Rust keeps tests beside the code. Python's runners go by a file's name alone.
_is_among_tests = re.compile(r"\.rs$|(^|/)(tests?|specs?|__tests__)/.*\.([cm]?[jt]sx?|rb)$").search
_in_test_folder = re.compile(r"(^|/)(tests?|testing|specs?|__tests__)/").search
_TEST = re.compile(
    r"""^[ \t]*(?:
        (?:async\ )?def\ (test\w*)
      | (?:await\ )?(?:[xf]?it|x?test)(?:\.\w+)*[( ]\s*(?:'([^\n]*?)'|"([^\n]*?)"|`([^\n]*?)`)
      | func\ (?:\([^)\n]*\)\ )?((?:Test|Fuzz|Example)\w*)
      | (?:\#\[(?:\w+::)?test\b|@Test\b)[^{]{0,300}?\b(?:fn|void|fun)\ (\w+)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_SKIP = re.compile(
    r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip)\(|@(?:unittest\.)?skip"
    r"|\bexpectedFailure\b|\b[sS]kipTest\b|__test__ *= *False|\bx(?:it|test|describe)\("
    r"|\b(?:it|test|describe|suite|this|t)\.(?:skip|todo|fails|failing)|\b(?:skip|todo): *[t'\"]"
    r"|\.Skip(?:f|Now)?\(|//go:build ignore|#\[ignore|@(?:Disabled|Ignore)\b"
)
_ONLY = re.compile(r"\b(?:it|test|describe|suite)\.only\b|^\s*f(?:it|describe)\(", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?:#(?!\[)|//(?!go:)).*", re.MULTILINE)
_VALUE = r"""["']?\s*[:=]\s*(?:\[[^\]]*\]|.*(?:\n[ \t]+[^\s=]+$)*)"""
_SELECTING_FLAG = (
    r"""(?<![\w-])(?:--(?:deselect|ignore(?:-glob)?|collect-only|co|lf)\b(?:["', =]+[^\s"',]+)?"""
    r"""|-[km]["', ]*not\b.*|-k\b.*)"""
)
# By the name of a runner's settings file, what in it chooses among the tests.
_SELECTING = {
    r"pyproject\.toml|setup\.cfg|tox\.ini|\.?pytest\.(ini|toml)": (
        rf"\b(?:testpaths|norecursedirs|python_(?:files|classes|functions)){_VALUE}"
        rf"|{_SELECTING_FLAG}"
    ),
    r"conftest\.py": (
        r"\bcollect_ignore\w*\W+(?:\[[^\]]*\]|.*)|\bpytest_(?:ignore_collect|collection_modifyitems)"
        r"|\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|exit)\(|\bexitstatus *="
    ),
    r"package\.json|jest\.config\.\w+": (
        rf"\btest(?:PathIgnorePatterns|Match|Regex|NamePattern){_VALUE}"
    ),
    r"vitest\.config\.\w+|\.mocharc\.\w+": (
        rf"\b(?:include|exclude|ignore|spec|f?grep|testNamePattern){_VALUE}"
    ),
    r"Cargo\.toml": r"\b(?:test|doctest|autotests) *= *false",
}
_is_interpreter = re.compile(
    r"(.*/)?((ba|da|k|z)?sh|source|\.|python[\d.]*|py|node|tsx|ruby|perl|pwsh|powershell|run|exec)"
).fullmatch
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RECIPE_FILES = {"make": _MAKEFILES, "just": ("justfile", "Justfile"), "nox": ("noxfile.py",)}
_RECIPE_FILES |= dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",))
_RECIPE_FILES |= {"tox": ("tox.ini",)}


class _Test(Struct):
    file: str
    name: str
    words: set[str]
    # Those above it, where a parametrized test has its cases.
    cases: set[str]
    skips: int


def weakenings(
    commands: Sequence[str],
    changed: Sequence[str],
    outside: Collection[str],
    existed: Collection[str],
    old: Reader,
    new: Reader,
) -> list[str]:
    """What was weakened `outside` a todo's files, in words. `existed` are those it did not add."""
    if not (commands and outside):
        return []
    found = [
        *_edited_recipes(commands, set(outside), existed, old, new),
        *_lost_tests(changed, set(outside), old, new),
        *(f"changed which tests run, in {name}" for name in outside if _deselects(name, old, new)),
    ]
    found = list(dict.fromkeys(printable(each)[:MAX_FINDING_CHARS] for each in found))
    more = len(found) - MAX_FINDINGS
    return [*found[:MAX_FINDINGS], f"and {more} more"] if more > 0 else found


def _holds_tests(name: str) -> bool:
    return bool(_is_named_as_test(name) or _is_among_tests(name))


def _tests_in(file: str, text: str) -> list[_Test]:
    found = list(_TEST.finditer(text))
    # What marks a test stands above it, up to an empty line or the test before.
    starts, floor = [], 0
    for match in found:
        above = text.rfind("\n\n", floor, match.start())
        decorator = re.search(r"(?m)^[ \t]*(@|#\[)", text[max(above, floor) : match.start()])
        starts.append(max(above, floor) + decorator.start() if decorator else match.start())
        floor = match.end()
    return [
        _Test(
            file,
            next(filter(None, match.groups()), ""),
            set(re.findall(r"\w+", text[match.end() : end])),
            set(re.findall(r"\w+", text[start : match.start()])),
            len(_SKIP.findall(text[start:end])),
        )
        for match, (start, end) in zip(found, pairwise([*starts, len(text)]), strict=True)
    ]


def _lost_tests(
    changed: Sequence[str], outside: Collection[str], old: Reader, new: Reader
) -> Iterator[str]:
    texts = {
        name: (_COMMENT.sub("", old(name)), _COMMENT.sub("", new(name)))
        for name in filter(_holds_tests, changed)
    }
    before = [test for name, (text, _) in texts.items() for test in _tests_in(name, text)]
    after = [test for name, (_, text) in texts.items() for test in _tests_in(name, text)]
    added, gone = _without(after, before), _without(before, after)
    # A test brings its skips with it when it moves, and a new one hides nothing that ran before.
    allowed_skips = Counter[str]()
    namesakes: dict[str, list[_Test]] = {}
    for test in added:
        allowed_skips[test.file] += test.skips
        namesakes.setdefault(test.name, []).append(test)
    for test in gone:
        heirs = namesakes.get(test.name) or [each for each in added if _is_renamed(test, each)]
        if heirs and min(each.skips for each in heirs) > test.skips:
            allowed_skips[heirs[0].file] = -len(after)
        elif not heirs and test.file in outside:
            yield f"deleted {test.name[:MAX_NAME_CHARS]} from {test.file}"
        elif test.file in outside and all(_has_left(test.file, each.file) for each in heirs):
            yield f"moved tests from {test.file} to {heirs[0].file}"
        allowed_skips[test.file] -= test.skips
    for name, (was, now) in texts.items():
        more_skips = len(_SKIP.findall(now)) - len(_SKIP.findall(was)) if was else 0
        narrows = len(_ONLY.findall(now)) > len(_ONLY.findall(was))
        if name in outside and (narrows or more_skips > allowed_skips[name]):
            yield f"skipped tests in {name}"
        elif name in outside and _is_bare_test(name, was) and not _has_moved(name, texts):
            yield f"deleted {name}"


def _without(tests: list[_Test], others: list[_Test]) -> list[_Test]:
    """Those of `tests` that have no namesake in the same file among the others."""
    left = Counter((each.file, each.name) for each in others)
    unmatched = []
    for test in tests:
        left[test.file, test.name] -= 1
        if left[test.file, test.name] < 0:
            unmatched.append(test)
    return unmatched


def _is_renamed(old: _Test, new: _Test) -> bool:
    return len(old.words & (new.words | new.cases)) >= SAME_TEST_SHARE * len(old.words)


def _is_bare_test(name: str, text: str) -> bool:
    """Whether a file is a test as a whole, such as a script of assertions."""
    return bool(text.strip() and _is_named_as_test(name)) and not _TEST.search(text)


def _has_moved(name: str, texts: dict[str, tuple[str, str]]) -> bool:
    """Whether a file is still there, or another among the tests now has its text."""
    near = (both for other, both in texts.items() if not _has_left(name, other))
    return any(now.strip() and texts[name][0] in (was, now) for was, now in near)


def _has_left(old: str, new: str) -> bool:
    """Whether a move takes a test from a folder of tests to where a runner may not look."""
    was, now = _in_test_folder(old), _in_test_folder(new)
    is_near = now and (now.start() == 0 or old.split("/")[0] == new.split("/")[0])
    return bool(was and not is_near)


def _deselects(name: str, old: Reader, new: Reader) -> bool:
    for file, pattern in _SELECTING.items():
        if re.fullmatch(file, posixpath.basename(name)):
            was, now = (_settings(pattern, read(name)) for read in (old, new))
            return bool(now - was)
    return False


def _settings(pattern: str, text: str) -> Counter[str]:
    """Each in its words alone, so that its layout and its quotes do not matter."""
    found = re.findall(pattern, _COMMENT.sub("", text), re.MULTILINE)
    return Counter(" ".join(re.findall(r"[\w*./-]+", each)) for each in found)


def _edited_recipes(
    commands: Sequence[str],
    outside: Collection[str],
    existed: Collection[str],
    old: Reader,
    new: Reader,
) -> Iterator[str]:
    """Follows each command through the scripts and recipes that it ran at the claim."""
    lines = [(command, "") for command in commands]
    seen = set(lines)
    while lines and len(seen) < MAX_SCRIPTS_FOLLOWED:
        for name, folder, recipe_of in _sources(*lines.pop()):
            was = recipe_of(old(name)) if recipe_of else old(name)
            if name in outside and (name in existed or name.endswith(_MAKEFILES)):
                if recipe_of is None:
                    yield f"edited the check's script {name}"
                elif was != recipe_of(new(name)) and (was or _shadows(name, old)):
                    yield f"edited the check's recipe in {name}"
            is_shell = recipe_of or re.search(r"(^|/)[^./]*$|\.(ba)?sh$", name)
            if was and is_shell and (was, folder) not in seen:
                seen.add((was, folder))
                lines.append((_COMMENT.sub("", was), folder))


def _shadows(name: str, old: Reader) -> bool:
    """Whether make would now read this file in place of one that it read before."""
    others = (posixpath.join(posixpath.dirname(name), each) for each in _MAKEFILES)
    return name.endswith(_MAKEFILES) and any(old(each) for each in others if each != name)


def _sources(line: str, folder: str) -> Iterator[tuple[str, str, Reader | None]]:
    """The files that a line takes its steps from, where they run, and how to read a recipe."""

    def path_of(word: str) -> str:
        return posixpath.normpath(posixpath.join(folder, word.replace("\\", "/")))

    for part in re.split(r"[;&|\n()]+", line):
        every = re.findall(r"""[^\s'"@]+""", part)
        words = [word for word in every if not re.match(r"-|\w+=|(timeout|time|env|\d+)$", word)]
        if words[:1] == ["cd"] and words[1:]:
            folder = path_of(words[1])
            continue
        given = dict(pairwise(every))
        for place, word in enumerate(words):
            if word in _RECIPE_FILES:
                within = given.get("-C") or given.get("--prefix") or "."
                files = [given["-f"]] if "-f" in given else _RECIPE_FILES[word]
                targets = [each for each in words[place + 1 :] if each not in (within, *files)]
                for file in files:
                    yield path_of(f"{within}/{file}"), path_of(within), _reader(word, targets)
            elif place == 0 or _is_interpreter(words[place - 1]):
                is_module = given.get("-m") == word
                name = path_of(word.replace(".", "/") + ".py" if is_module else word)
                if not _holds_tests(name):
                    yield name, folder, None


def _reader(program: str, targets: list[str]) -> Reader:
    if program in ("make", "just"):
        return lambda text: _make_recipe(text, targets)
    if program == "tox":
        return lambda text: "\n".join(re.findall(r"(?m)^commands\w* *=(.*(?:\n[ \t].*)*)", text))
    return str if program == "nox" else lambda text: _package_scripts(text, targets)


def _package_scripts(text: str, targets: list[str]) -> str:
    name = next((each for each in targets if each not in ("run", "run-script")), "")
    name = "test" if name == "t" else name
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        scripts = json.loads(text)["scripts"]
        return "\n".join(scripts.get(when + name, "") for when in ("pre", "", "post")).strip()
    return ""


def _make_recipe(text: str, targets: list[str]) -> str:
    """The steps of these targets and of those that they need, with the variables that they use."""
    text = _COMMENT.sub("", text).replace("\\\n", " ")
    rules = re.findall(r"(?m)^([^\s:=][^:=\n]*):(?!:?=)([^;\n]*);?(.*(?:\n+[ \t].*)*)", text)
    wanted = list(targets) or [names.split()[0] for names, _, _ in rules if names[0] != "."][:1]
    steps = re.findall(r"(?m)^(?:\.IGNORE|MAKEFLAGS|SHELL)\b.*", text)
    for target in wanted:  # It grows as it is read.
        found = re.findall(rf"(?m)^(?:export )?{re.escape(target)} *[:?+]*=(.*)", text)
        for names, needed, recipe in rules:
            if target in names.split():
                found.append(recipe)
                wanted += [each for each in dict.fromkeys(needed.split()) if each not in wanted]
        steps += found
        used = dict.fromkeys(re.findall(r"\$[({](\w+)", "\n".join(found)))
        wanted += [each for each in used if each not in wanted]
    return "\n".join(filter(None, map(str.strip, "\n".join(steps).split("\n"))))
