"""The little that we read of PowerShell and cmd: one program with literal arguments.

Neither is ever read as Bash. A backslash escapes nothing there, a quoted name by itself is only
printed, and hosts differ in which command of several gives a line its status.
"""

import re

from lifeloop.shell.runners import Words
from lifeloop.system.shell import Shell

_BARE = r"[\w./\\:=+*?~-]+"
# Without what either shell expands or takes for a quote. A last backslash may escape the quote.
_IN_DOUBLE_QUOTES = r'"[^"$`%!\r\n\0\u201c-\u201e]+(?<!\\)"'
_IN_SINGLE_QUOTES = r"'(?:[^'\"\r\n\0\u2018-\u201b]|'')+(?<!\\)'"
_WORDS = {
    "cmd": f"(?:{_BARE}|{_IN_DOUBLE_QUOTES})",
    "powershell": f"(?:{_BARE}|{_IN_DOUBLE_QUOTES}|{_IN_SINGLE_QUOTES})",
}
_MOVE = (
    r"(?i:cd|chdir|pushd|sl|set-location|push-location) +(?i:-(?:literal)?path +)?"
    rf"(?!-)({_WORDS['powershell']}) *(?:;|&&|\r?\n)\s*"
)
_PIECE = r"""(?:2>&1|"[^"]*"|'[^']*'|[^;|&(){}\r\n])+"""


def plain_command(line: str, shell: Shell) -> tuple[Words, Words] | None:
    """The program's words, and the targets of the `cd` commands before it in PowerShell.

    None if the line is anything more than that.
    """
    line, moves, word = line.strip(), [], _WORDS[shell]
    program, start = _BARE, 0
    if shell == "powershell":  # In cmd, `cd` to another drive succeeds and goes nowhere.
        while move := re.compile(_MOVE).match(line, start):
            moves.append(_unquoted(move[1]).replace("\\", "/"))
            start = move.end()
        program = f"(?:{_BARE}|& *{word})"
    found = re.fullmatch(rf"({program}(?:[ \t]+{word})*)(?: +2>&1)?", line[start:])
    return (tuple(map(_unquoted, re.findall(word, found[1]))), tuple(moves)) if found else None


def commands_within(line: str, shell: Shell) -> list[tuple[Words, Words]]:
    """Roughly, the plain commands among a line's operators. They may not have run, or passed."""
    pieces = (re.sub(r"\s[\d*]?>.*", "", piece).strip() for piece in re.findall(_PIECE, line))
    called = (f"& {piece}" if piece[:1] in "'\"" else piece for piece in pieces)
    return [command for piece in called if (command := plain_command(piece, shell))]


def _unquoted(word: str) -> str:
    if word[0] == "'":
        return word[1:-1].replace("''", "'")
    return word.strip('"')
