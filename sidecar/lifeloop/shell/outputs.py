"""Reads what test and check programs print, whichever program launched them."""

import re
from itertools import pairwise

from lifeloop.formats.secrets import blank_secrets

MAX_FAILING_LINES = 10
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
    kept = [blank_secrets(line)[:MAX_LINE_CHARS] for line in lines[:MAX_FAILING_LINES]]
    if len(lines) > len(kept):
        kept.append(f"and {len(lines) - len(kept)} more")
    return tuple(line.encode(errors="replace").decode() for line in kept)
