"""The CLI's streams. They are unbuffered, so a failed write is seen where it happens."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from lifeloop.system.streams import is_terminal, read_some, write_stream
from lifeloop_protocol.errors import printable
from lifeloop_protocol.limits import MIB

STDIN, STDOUT, STDERR = 0, 1, 2
_USUAL_COLUMNS, _USUAL_ROWS = 100, 40


def read_stdin(max_bytes: int) -> bytes:
    """All of stdin, but never more than one byte past the limit."""
    chunks, room = [], max_bytes + 1
    while room and (chunk := read_some(STDIN, min(room, MIB))):
        chunks.append(chunk)
        room -= len(chunk)
    return b"".join(chunks)


def screen_columns() -> int:
    return (is_terminal(STDOUT) and os.get_terminal_size(STDOUT).columns) or _USUAL_COLUMNS


def screen_rows() -> int:
    return (is_terminal(STDOUT) and os.get_terminal_size(STDOUT).lines) or _USUAL_ROWS


def print_bytes(data: bytes, stream: int = STDOUT) -> None:
    write_stream(stream, data)


def print_lines(lines: Iterable[str], stream: int = STDOUT) -> None:
    """Print for a person. Nothing in the lines can drive the terminal."""
    print_bytes("".join(f"{printable(line)}\n" for line in lines).encode(), stream)


def print_json(value: object, stream: int = STDOUT) -> None:
    print_bytes(json_line(value, for_terminal=is_terminal(stream)), stream)


def json_line(value: object, *, for_terminal: bool) -> bytes:
    encoded = msgspec.json.encode(value)
    if for_terminal and not encoded.isascii():
        # JSON escapes the low controls only, and terminals obey the high ones too.
        for control in range(0x80, 0xA0):
            encoded = encoded.replace(chr(control).encode(), b"\\u%04x" % control)
    return encoded + b"\n"


def print_warning(name: str, message: str) -> None:
    if is_terminal(STDERR):
        print_lines([f"Warning: {message}"], STDERR)
    else:
        print_json({"warning": name, "message": message}, STDERR)


def _print_field(result: object, path: str) -> None:
    """Text is printed bare, a list one item a line, null as nothing, and the rest as JSON."""
    value = _pick(result, path.split("."))
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str) and is_terminal(STDOUT):
            print_lines(item.split("\n"))
        elif isinstance(item, str):
            print_bytes(f"{item}\n".encode())
        elif item is not None:
            print_json(item)
    for warning in getattr(result, "warnings", ()):
        print_json(warning, STDERR)


def _pick(value: Any, names: list[str]) -> Any:
    if not names:
        return value
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value)
    name, *rest = names
    if isinstance(value, list | tuple):
        if not name.isdecimal():
            return [_pick(item, names) for item in value]
        return _pick(value[int(name)], rest) if int(name) < len(value) else None
    if isinstance(value, dict):
        return _pick(value.get(name), rest)
    return _pick(getattr(value, name), rest) if isinstance(value, Struct) else None


def print_result(result: object, given: dict[str, Any], view: Callable[[], list[str]]) -> None:
    """Print one field or the JSON, as the flags or a pipe ask, or else the view for a person."""
    if "field" in given:
        _print_field(result, given["field"])
    elif "json" in given or not is_terminal(STDOUT):
        print_json(result)
    else:
        print_lines(view())
