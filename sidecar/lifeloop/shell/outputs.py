"""Reads what test and check programs print, whichever launched them: failures and totals."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from lifeloop.formats.secrets import blank_secrets
from lifeloop.shell.call import Totals

_MAX_FAILING_LINES = 10
MAX_LINE_CHARS = 200
# Test programs sum up at the end.
READ_CHARS = 128_000

# How test programs start a line that names a failing test.
_NAMING_STARTS = (
    *("FAILED ", "FAIL ", "FAIL:", "FAIL\t", "--- FAIL:", "not ok ", "rspec ./", "(fail) "),
    *("✕ ", "✖ ", "✗ ", "\u00d7 ", "● "),
)
_COMPLAINING_STARTS = (
    *("error[", "error: could not compile", "error: test failed", "FAILED (", "make: ***"),
    *("npm error", "BUILD FAIL", "ERROR task failed"),
)
# How shells and task runners say that a command was mistyped, and so checked nothing.
_MISTYPED = (
    r"(?i)command not found|: not found$|is not recognized as|no rule to make target|missing script"
    r"|no (?:such )?task|task .* (?:not found|does not exist)|does not contain recipe"
    r"|(?:unknown|unrecognized|invalid|unexpected) (?:command|flag|option|argument|subcommand)"
    r"|flag provided but not defined|file or directory not found|no such (?:sub)?command"
    r"|^Exit code 127|^\S*sh: .*no such file|directory not found"
    r"|^could not find '|no module named (?:pytest|mypy)"
)
_COUNTED = ("failed", "failing", "failure", "failures", "error", "errors")
_PASSING = r"passed|passing|^(?:ok|OK|0 issues)|: ok|PASS|Success| successful, |fail 0"
# A line with which a test program sums up, or names a test that failed.
_TOTALS = (
    r"\b\d+ (?:passed|failed|passing|failing)\b|Ran \d+ tests? in|test result: |--- FAIL: "
    r"|(?:ok  |FAIL)\t\S+\s+[\d(]|FAILED \S+::|[#\u2139] fail \d| \d+ fail\n"
    r"|Tests run: \d|\d examples?, \d+ failure"
)
# What a runner of many tasks puts before each line: `[test] `, `web:test: ` or `db-1  | `.
_TASK_PREFIX = r"^(?:\[[a-z][\w:.-]*\]|[\w@/.-]+:[a-z][\w:-]*:|[a-z][\w-]* +\|) "

_MAX_SUMMARY_CHARS = 300
# Each pattern is of a whole line, whose group holds counts such as `2 failed, 7 passed`.
_PYTEST = r"=* ?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+ ?s\S*(?: \([\d:]+\))? ?=*"
_SUMMARIES = (
    _PYTEST,
    r"Tests:? +(\d+ (?:passed|failed|skipped|todo|total)\b.*)",  # jest and vitest
    r"(?:Test Suites:|Test Files) +(\d+ failed).*",  # One that failed to load ran no test.
    r"(No tests? (?:files )?found)\b.*",
    # A folder of that name hides make's recipe.
    r"g?make: (Nothing to be done for |(?=.* is up to date))\W(?:tests?|check)\W.*",
    r"(\d+ (?:passing|failing|pending))(?: \(\w+\))?",  # mocha, under npm
)
_CARGO = r"test result: \w+\. (\d+ passed; .*)"
_NODE = r"[#\u2139] (pass|fail|cancelled|skipped|todo) (\d+)"
_GO_TEST = r"--- (PASS|FAIL|SKIP): .*"
_GO_PACKAGE = r"(ok|FAIL|\?) +\t\S+\s+(?:[\d.]+s|\(cached\)|\[).*|(FAIL)\t\S+\s.*"
_KINDS = {
    **dict.fromkeys(("passed", "passing", "pass", "xpassed", "ok"), "passed"),
    **dict.fromkeys(("failed", "failing", "fail", "error", "errors", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "skip", "pending", "ignored", "todo", "xfailed"), "skipped"),
    **dict.fromkeys(("deselected", "filtered"), "skipped"),
}


def without_colours(output: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", output) if "\x1b" in output else output


def has_totals(output: str) -> bool:
    ending = without_colours(output[-4000:])
    # Much quicker than the pattern.
    hints = "pass", "fail", "FAIL", "ok  \t", "Ran ", "Tests run"
    return any(hint in ending for hint in hints) and bool(re.search(_TOTALS, ending))


def plain_lines(output: str) -> list[str]:
    """The output's last whole lines, without colours or a task's prefix."""
    if len(output) > READ_CHARS:
        output = output[-READ_CHARS:].partition("\n")[2]
    plain = re.sub(f"(?m){_TASK_PREFIX}", "", without_colours(output))
    return [line.strip() for line in plain.splitlines()]


def says_mistyped(lines: list[str]) -> bool:
    """A long output is that of a program which ran, whatever it mentions."""
    return len(lines) < 40 and any(re.search(_MISTYPED, line) for line in lines[:6] + lines[-4:])


def shows_a_pass(lines: list[str]) -> bool:
    return any(re.search(_PASSING, line) for line in lines)


def names_a_test(line: str) -> bool:
    if line.startswith(("ERROR ", "ERROR: ")):  # pytest's and unittest's, and not a logger's.
        return line.startswith(("ERROR test", "ERROR: test")) or ".py::" in line
    if line.startswith(("FAILED (", "● Console")) or line.endswith("[setup failed]"):
        return False
    return line.startswith(_NAMING_STARTS) or line.endswith(" FAILED")


def complains(line: str) -> bool:
    """Whether it is a compiler's error, or a summary such as `2 failed, 7 passed`."""
    if re.match(r"[\w./-]+\.\w+:\d+:\d+: (?!warning|note)", line):
        return True
    if "fail" not in line and "rror" not in line and "FAIL" not in line:
        return False
    if line.startswith(_COMPLAINING_STARTS) or ": error" in line:
        return True
    words = line[:MAX_LINE_CHARS].replace(",", " ").replace(";", " ").replace(".", " ").split()
    return any(
        (count.isdecimal() and count != "0" and word in _COUNTED)
        or (count == "fail" and word.isdecimal() and word != "0")
        for count, word in pairwise(words)
    )


def kept(lines: list[str]) -> tuple[str, ...]:
    lines = list(dict.fromkeys(lines))
    kept = [blank_secrets(line)[:MAX_LINE_CHARS] for line in lines[:_MAX_FAILING_LINES]]
    if len(lines) > len(kept):
        kept.append(f"and {len(lines) - len(kept)} more")
    return tuple(line.encode(errors="replace").decode() for line in kept)


def last_summary(output: str) -> str:
    """The line with which pytest last summed up; empty if there is none."""
    summaries = (line for line in reversed(plain_lines(output)) if len(line) < _MAX_SUMMARY_CHARS)
    return next((line for line in summaries if re.fullmatch(_PYTEST, line)), "")


def totals_of(output: str, *, is_whole: bool) -> Totals | None:
    """The sum of all that an output tells, or None if it tells none.

    Go and cargo sum up each package apart. So unless the output `is_whole`, the lack of a pass in
    it shows nothing.
    """
    lines = plain_lines(output)
    summed, piecewise = list(_summed_up(lines)), list(_piece_by_piece(lines))
    summed = summed or list(_by_progress(lines, is_whole=is_whole))
    counts: Counter[str] = Counter()
    for word, count in summed + piecewise:
        counts[_KINDS.get(word.lower(), "")] += count
    if summed or counts["passed"] or counts["failed"] or (piecewise and is_whole):
        return Totals(counts["passed"], counts["failed"], counts["skipped"])
    return None


def _counts_in(text: str) -> list[tuple[str, int]]:
    return [(word, int(count)) for count, word in re.findall(r"(\d{1,9}) (\w+)", text)] or [("", 0)]


def _summed_up(lines: list[str]) -> Iterator[tuple[str, int]]:
    summary, ran = re.compile("|".join(_SUMMARIES)), None
    for line in (line for line in lines if len(line) < _MAX_SUMMARY_CHARS):
        if found := re.fullmatch(r"Ran (\d{1,9}) tests? in [\d.]+s", line):
            ran = int(found[1])
        elif ran is not None and line.startswith(("OK", "FAILED (", "NO TESTS RAN")):
            yield from _of_unittest(ran, line)
            ran = None
        elif found := re.fullmatch(_NODE, line):
            yield found[1], int(found[2][:9])
        elif found := summary.fullmatch(line):
            counts = _counts_in(found[found.lastindex or 0])
            # Any program may say `3 files in 2s`.
            if counts[0][0] in (*_KINDS, "", "total") or re.search(r"\bwarnings? in .*=$", line):
                yield from counts


def _by_progress(lines: list[str], *, is_whole: bool) -> Iterator[tuple[str, int]]:
    """With `-qq`, pytest prints only a mark for each test."""
    found = (re.fullmatch(r"([.sxXFE]+) +\[ *\d+%\]", line) for line in lines)
    marks = "".join(each[1] for each in found if each)
    if marks and is_whole:
        for kind, its in (("passed", ".X"), ("failed", "FE"), ("skipped", "sx")):
            yield kind, sum(map(marks.count, its))


def _of_unittest(ran: int, line: str) -> Iterator[tuple[str, int]]:
    told = {word: int(count) for word, count in re.findall(r"([a-z][a-z ]*)=(\d{1,9})", line)}
    failed = sum(told.get(word, 0) for word in ("failures", "errors", "unexpected successes"))
    yield from (("failed", failed), ("skipped", sum(told.values()) - failed))
    yield "passed", max(ran - sum(told.values()), 0)


def _piece_by_piece(lines: list[str]) -> Iterator[tuple[str, int]]:
    """Without `-v`, Go names no test that passed, and so each package counts as one."""
    go_tests = [(found[1], 1) for line in lines if (found := re.fullmatch(_GO_TEST, line))]
    is_verbose = any(word != "FAIL" for word, _ in go_tests)
    yield from go_tests
    for line in lines:
        if found := re.fullmatch(_CARGO, line):
            yield from _counts_in(found[1])
        elif found := re.fullmatch(_GO_PACKAGE, line):
            word = found[1] or found[2]
            is_told = is_verbose if word == "ok" else ("FAIL", 1) in go_tests
            yield word, int(not (is_told or "[no test" in line))
