"""Reads the totals that the well-known test runners print."""

import re
from collections import Counter
from collections.abc import Iterator

from lifeloop.shell.call import Totals
from lifeloop.shell.outputs import plain_lines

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
