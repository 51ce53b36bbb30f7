"""Turns the families' SQL, which is written as for SQLite, into PostgreSQL's.

Invariant: SQL is read token by token, so nothing in quotes or in a comment is ever changed.
"""

import re
from collections.abc import Iterator
from functools import cache

_TOKEN = re.compile(
    r"""
      (?P<blank>  \s+ | --[^\n]* | /\*.*?\*/ )
    | (?P<string> [eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | (?P<tag>\$(?!\d)\w*\$).*?(?P=tag) )
    | (?P<name>   \w[\w$]* | "(?:[^"]|"")*" )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def split_script(script: str) -> Iterator[str]:
    """A script's statements, leaving out any that is only blanks and comments."""
    start = 0
    has_code = False
    for token in _code_tokens(script):
        if token[0] != ";":
            has_code = True
            continue
        if has_code:
            yield script[start : token.start()]
        start = token.end()
        has_code = False
    if has_code:
        yield script[start:]


@cache
def translate(statement: str) -> bytes:
    """One statement as PostgreSQL takes it.

    Each `?` becomes `$1`, `$2` and so on. In a definition, `WITHOUT ROWID` goes, and a column of
    the type `TEXT` (in capitals) is ordered by its bytes, as on SQLite.
    """
    tokens = list(_code_tokens(statement))
    is_definition = bool(tokens) and tokens[0][0].upper() in ("CREATE", "ALTER")
    parts = []
    copied_to = 0
    placeholders = 0
    for index, token in enumerate(tokens):
        if token[0] == "?":
            placeholders += 1
            # The spaces keep it from joining a word, as in `LIMIT?`.
            replacement = f" ${placeholders} "
        elif is_definition and _is_text_type(tokens, index):
            replacement = 'TEXT COLLATE "C"'
        elif is_definition and _is_in_without_rowid(tokens, index):
            replacement = ""
        else:
            continue
        parts += [statement[copied_to : token.start()], replacement]
        copied_to = token.end()
    return "".join([*parts, statement[copied_to:]]).encode()


def _code_tokens(sql: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(sql) if not token["blank"])


def _is_text_type(tokens: list[re.Match[str]], index: int) -> bool:
    """Whether the token is `TEXT` after a column's name, and not in `CAST(x AS TEXT)`."""
    before = tokens[index - 1]
    return tokens[index][0] == "TEXT" and bool(before["name"]) and before[0].upper() != "AS"


def _is_in_without_rowid(tokens: list[re.Match[str]], index: int) -> bool:
    """Whether the token is either word of `WITHOUT ROWID`."""
    with_next = [token[0].upper() for token in tokens[index : index + 2]]
    with_previous = [token[0].upper() for token in tokens[index - 1 : index + 1]]
    return ["WITHOUT", "ROWID"] in (with_next, with_previous)
