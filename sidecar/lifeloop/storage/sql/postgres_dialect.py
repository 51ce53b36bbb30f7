"""Turns the families' SQL, which is written as for SQLite, into PostgreSQL's.

Invariant: SQL is read token by token, so nothing in quotes or in a comment is ever changed.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count, groupby

_TOKEN = re.compile(
    r"""
      (?P<blank>  \s+ | --[^\n]* | /\*.*?\*/ )
    | (?P<string> [eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | (?P<tag>\$(?!\d)\w*\$).*?(?P=tag) )
    | (?P<rowid>  (?i:WITHOUT\s+ROWID)\b )
    | (?P<name>   \w[\w$]* | "(?:[^"]|"")*" )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def split_script(script: str) -> Iterator[str]:
    """A script's statements, leaving out any that is only blanks and comments."""
    for is_end, run in groupby(_TOKEN.finditer(script), lambda token: token[0] == ";"):
        tokens = list(run)
        if not is_end and not all(token["blank"] for token in tokens):
            yield "".join(token[0] for token in tokens)


@cache
def translate(statement: str) -> bytes:
    """One statement as PostgreSQL takes it.

    Each `?` becomes `$1`, `$2` and so on. In a definition, `WITHOUT ROWID` goes, and a column of
    the type `TEXT` (in capitals) is ordered by its bytes, as on SQLite.
    """
    parts, numbers = [], count(1)
    code: list[re.Match[str]] = []  # The tokens so far, but for blanks.
    for token in _TOKEN.finditer(statement):
        text = token[0]
        if text == "?":
            text = f" ${next(numbers)} "  # The spaces keep it from joining a word, as in `LIMIT?`.
        elif code and code[0][0].upper() in ("CREATE", "ALTER"):
            if token["rowid"]:
                text = ""
            # After a column's name, and not in `CAST(x AS TEXT)`.
            elif text == "TEXT" and code[-1]["name"] and code[-1][0].upper() != "AS":
                text = 'TEXT COLLATE "C"'
        parts.append(text)
        if not token["blank"]:
            code.append(token)
    return "".join(parts).encode()
