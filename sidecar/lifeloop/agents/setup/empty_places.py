"""Empty objects and lists that `setup` fills, such as `"hooks": {}`, which `--undo` must leave.

Once filled, they look like those that `setup` made. So its record on this machine lists them.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lifeloop.agents.setup.edits import EditedFile
from lifeloop.formats.json_edits import rewrite_json
from lifeloop.formats.settings_text import JSONC

# By a file's path, the keys that lead to each place. No keys is the whole document.
EmptyPlaces = dict[str, list[list[str]]]


def with_newly_filled(known: EmptyPlaces, files: list[EditedFile]) -> EmptyPlaces:
    places = dict(known)
    for file in files:
        with suppress(ValueError):  # It is not JSON.
            if file.old and (filled := [*_filled(JSONC.load(file.old), JSONC.load(file.new))]):
                before = known.get(file.path, [])
                places[file.path] = before + [keys for keys in filled if keys not in before]
    return places


def _filled(old: Any, new: Any) -> Iterator[list[str]]:
    if old in ({}, []) and new:
        yield []
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if old[key] != new.get(key):
                yield from ([key, *keys] for keys in _filled(old[key], new.get(key)))


def keep_empty(places: EmptyPlaces, files: list[EditedFile]) -> None:
    """Amend the files that `--undo` has planned, so that these places stay."""
    for file in files:
        if file.path not in places:
            continue
        installed, wanted = JSONC.load(file.old), JSONC.load(file.new)
        for keys in places[file.path]:
            source, target = installed, wanted
            for key in keys:
                if not (isinstance(source, dict) and isinstance(source.get(key), dict | list)):
                    break
                source = source[key]
                target = target.setdefault(key, type(source)())
        file.new = rewrite_json(file.old, wanted)
