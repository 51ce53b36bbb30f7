"""Changes a settings file, in JSON or TOML. What the change does not touch stays byte for byte.

A change is a function that alters the parsed document in place. Every function here raises
ValueError for a text that it cannot change safely.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import tomlkit
from msgspec import Struct

from lifeloop.formats.json_edits import plain_json, rewrite_json

Change = Callable[[Any], None]

_TOML_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


class Syntax(Struct, frozen=True):
    load: Callable[[str], Any]
    # Gives the new text, which is empty if neither a setting nor a comment is left.
    change: Callable[[Change, str], str]


def _load_json(text: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("An object has a key twice, and one would be lost")
        return dict(pairs)

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not JSON")

    if not text.strip():
        return {}
    return json.loads(text, object_pairs_hook=once_each, parse_constant=refuse)


def _load_commented_json(text: str) -> Any:
    return _load_json(plain_json(text))


def _change_json(load: Callable[[str], Any], change: Change, text: str) -> str:
    wanted = load(text)
    change(wanted)
    if wanted == load(text):
        return text
    if not plain_json(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    written = rewrite_json(text, wanted)
    return "" if "".join(written.split()) == "{}" else written


JSON = Syntax(_load_json, partial(_change_json, _load_json))
# With comments and trailing commas.
JSONC = Syntax(_load_commented_json, partial(_change_json, _load_commented_json))


def toml_syntax(table: str, keys: tuple[str, ...]) -> Syntax:
    """For changes to one table, in which we write these keys."""
    own_table = rf"^\[{re.escape(table)}\](?:\r?\n(?:{'|'.join(keys)}) = [^\r\n]*)*"
    return Syntax(tomllib.loads, partial(_change_toml, own_table))


def _change_toml(own_table: str, change: Change, text: str) -> str:
    """A table in the wrong place takes over the keys below it, so each attempt is read back."""
    wanted = tomllib.loads(text)
    change(wanted)
    if wanted == tomllib.loads(text):
        return text
    with suppress(tomlkit.exceptions.TOMLKitError):
        for attempt in _toml_attempts(own_table, change, text):
            with suppress(tomllib.TOMLDecodeError):
                if tomllib.loads(attempt) == wanted:
                    return attempt if attempt.strip() else ""
    raise ValueError("Its layout cannot be changed safely; give each table a [heading] of its own")


def _toml_attempts(own_table: str, change: Change, text: str) -> Iterator[str]:
    """Texts that may have the wanted meaning, with the gentlest first."""
    ours = _edited_toml(change, "").strip()
    if not ours:
        yield re.sub(rf"\n\n{own_table}|{own_table}\n?", "", text, flags=re.MULTILINE)
    elif found := re.search(own_table, text, re.MULTILINE):
        yield text[: found.start()] + ours + text[found.end() :]
    elif text.endswith("\n"):
        yield f"{text}\n{ours}\n"
    else:
        yield f"{text}\n\n{ours}" if text else f"{ours}\n"
    edited = _edited_toml(change, text)
    # A comment below our table belongs to it, as far as the library can tell.
    lost = Counter(_TOML_COMMENT.findall(text)) - Counter(_TOML_COMMENT.findall(edited))
    yield "\n".join([edited.rstrip(), *lost.elements(), ""]).lstrip("\n") if lost else edited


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
