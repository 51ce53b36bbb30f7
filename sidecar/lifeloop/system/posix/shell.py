"""The POSIX shell, as `system.shell` says."""

from typing import Final

USUAL_SHELL: Final = "sh"
ANY_SHELL: Final = "sh"
BASIC_VARIABLES = ("HOME", "PATH", "SHELL", "LANG", "TERM", "TMPDIR")


def quoted(text: str) -> str:
    import shlex  # Most hooks quote nothing.

    return shlex.quote(text)


as_program = quoted


def setting(variable: str, value: str) -> str:
    return f"export {variable}={quoted(value)}"


def in_turn(first: str, second: str) -> str:
    return f"{first} && {second}"


def from_bash(path: str) -> str:
    return path


def safe_from_the_shell(value: object) -> object:
    return value
