"""Tells whether the checks in a command line passed, from its status and its output."""

import re

from lifeloop.formats.secrets import blank_secrets
from lifeloop.hosts.hook_contract import ShellCall
from lifeloop.journal.checks import check_in, commands_in
from lifeloop.journal.details import Check, Verdict
from lifeloop.system.paths import join_path, normpath
from lifeloop.system.shell import from_bash

MAX_FAILING_LINES = 10
MAX_LINE_CHARS = 200
# Test programs sum up at the end.
_READ_CHARS = 128_000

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


def verdict_of(command: str, call: ShellCall, folder: str) -> Verdict | None:
    """None if the line runs no check, or hides how it went. `command` has no secrets."""
    if call.shell != "sh":
        command = command.replace("\\", "/")  # There it parts folders, and escapes nothing.
    checks: list[Check] = []
    # The operators from the first check on, but for the line's end.
    operators: list[str] = []
    is_last = False
    for words, operator in commands_in(command):
        if words[0].lower() in ("cd", "pushd", "set-location") and len(words) > 1:
            folder = normpath(join_path(folder, from_bash(words[-1])))
        check = check_in(words, folder)
        is_last = check is not None
        checks += [check] if check else []
        operators += [operator] if checks else []
    if not checks:
        return None
    passing_on = {"&&", ")", "|"} if "pipefail" in command else {"&&", ")"}
    is_masked = not passing_on.issuperset(operators[:-1]) or operators[-1] == "&"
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
