"""Changes a settings file, in JSON or TOML, and keeps all that the change does not touch.

A change is a function that alters the parsed document in place. Every function here raises
ValueError for a text that it cannot change safely.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit

Change = Callable[[Any], None]

_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_TOML_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def change_json(change: Change, text: str) -> str:
    """The new text, in the file's own indentation. It is empty if no setting is left."""
    wanted = _load_json(text)
    change(wanted)
    if wanted == _load_json(text):
        return text
    if not wanted:
        return ""
    indent = _INDENT.search(text)
    written = json.dumps(
        wanted, indent=indent[0] if indent else 2, ensure_ascii=False, allow_nan=False
    )
    return written.encode(errors="backslashreplace").decode() + "\n"


def _load_json(text: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("An object has a key twice, and one would be lost")
        return dict(pairs)

    return json.loads(text, object_pairs_hook=once_each) if text.strip() else {}


def change_toml(change: Change, own_table: re.Pattern[str], text: str) -> str:
    """The new text, with its comments. `own_table` matches what `change` wrote on an earlier run.

    A table in the wrong place takes over the keys below it, so each attempt is read back.
    """
    wanted = tomllib.loads(text)
    change(wanted)
    if wanted == tomllib.loads(text):
        return text
    try:
        in_place, only_ours = _edited_toml(change, text), _edited_toml(change, "")
    except tomlkit.exceptions.TOMLKitError as error:
        raise ValueError(str(error)) from None
    at_the_end = f"{own_table.sub('', text).rstrip()}\n\n{only_ours}"
    for attempt in (in_place, at_the_end):
        # A comment below our table belongs to it, as far as the library can tell.
        lost = Counter(_TOML_COMMENT.findall(text)) - Counter(_TOML_COMMENT.findall(attempt))
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(attempt) == wanted:
                return ("\n".join([attempt.rstrip(), *lost.elements()]) + "\n").lstrip("\n")
    raise ValueError("Its layout cannot be changed safely; give each table a [heading] of its own")


def _edited_toml(change: Change, text: str) -> str:
    document = tomlkit.parse(text)
    change(document)
    return tomlkit.dumps(document)


def member(owner: Any, key: str, kind: type[dict[str, Any]] | type[list[Any]]) -> Any:
    """The object or list under `key`. If it is absent, an empty one that `put` can add."""
    if not isinstance(owner, MutableMapping):
        raise ValueError(f"Expected an object around {key}")
    value = owner.get(key, kind())
    if not isinstance(value, kind):
        raise ValueError(f"Expected {key} to be {'a list' if kind is list else 'an object'}")
    return value


def put(owner: Any, key: str, value: Any) -> None:
    """Set a member, or remove it if it is empty."""
    if value:
        owner[key] = value
    else:
        owner.pop(key, None)
