"""Compares an actual value with a fixture's pattern, and fills saved values into later steps."""

import base64
import re
import time
from collections.abc import Callable
from typing import Any

# Wide enough for any call that ends in time, and far too narrow for another unit or time zone.
_NOW_WITHIN_S = 600

_KINDS: dict[str, Callable[[Any], bool]] = {
    "<any>": lambda value: True,
    "<string>": lambda value: isinstance(value, str) and value != "",
    "<u64>": lambda value: type(value) is int and 0 <= value < 2**64,
    "<now>": lambda value: type(value) is int and abs(value - int(time.time())) < _NOW_WITHIN_S,
}


def fill(value: Any, saved: dict[str, Any]) -> Any:
    match value:
        case {"$repeat": str(text), "times": int(times)}:
            return base64.b64encode(text.encode() * times).decode()
        case {"$ago_s": int(seconds)}:
            return int(time.time()) - seconds
        case dict():
            return {key: fill(member, saved) for key, member in value.items()}
        case list():
            return [fill(member, saved) for member in value]
        case str() if value[:1] + value[-1:] == "<>" and value[1:-1] in saved:
            return saved[value[1:-1]]
        case str():
            return re.sub(r"<(\w+)>", lambda name: str(saved.get(name[1], name[0])), value)
    return value


def matches(pattern: Any, actual: Any, saved: dict[str, Any]) -> bool:
    match pattern:
        case str() if pattern in _KINDS:
            return _KINDS[pattern](actual)
        case str() if pattern.startswith("<save:"):
            saved[pattern[len("<save:") : -1]] = actual
            return True
        case {"$one_of": list(choices)}:
            return any(matches(choice, actual, saved) for choice in choices)
        case {"$length": int(length)}:
            return isinstance(actual, list) and len(actual) == length
        case {"$contains": str(part)}:
            return isinstance(actual, str) and part in actual
        case {"$contains": member}:
            return isinstance(actual, list) and any(matches(member, a, saved) for a in actual)
        case dict():
            wanted = {key: member for key, member in pattern.items() if key != "..."}
            return (
                isinstance(actual, dict)
                and (
                    wanted.keys() <= actual.keys()
                    if "..." in pattern
                    else wanted.keys() == actual.keys()
                )
                and all(matches(member, actual[key], saved) for key, member in wanted.items())
            )
        case list():
            return (
                isinstance(actual, list)
                and len(pattern) == len(actual)
                and all(matches(p, a, saved) for p, a in zip(pattern, actual, strict=True))
            )
    return type(pattern) is type(actual) and bool(pattern == actual)
