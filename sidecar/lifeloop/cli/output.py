"""The CLI's streams. They are unbuffered, so a failed write is seen where it happens."""

import time
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from lifeloop.system.streams import is_terminal, read_some, write_stream
from lifeloop_protocol.errors import LifeloopError, printable
from lifeloop_protocol.limits import MIB

STDIN, STDOUT, STDERR = 0, 1, 2
MAX_TEXT_CHARS = 60
# For programs, or of no news to whoever has just made the call.
_LEFT_OUT = {
    "changes",
    "created_at",
    "fence",
    "problems",
    "revision",
    "slug",
    "updated_at",
    "warnings",
}


def read_stdin(max_bytes: int) -> bytes:
    """All of stdin, but never more than one byte past the limit."""
    chunks, room = [], max_bytes + 1
    while room and (chunk := read_some(STDIN, min(room, MIB))):
        chunks.append(chunk)
        room -= len(chunk)
    return b"".join(chunks)


def print_bytes(data: bytes, stream: int = STDOUT) -> None:
    write_stream(stream, data)


def print_json(value: object, stream: int = STDOUT) -> None:
    print_bytes(json_line(value, for_terminal=is_terminal(stream)), stream)


def json_line(value: object, *, for_terminal: bool) -> bytes:
    encoded = msgspec.json.encode(value)
    if for_terminal and not encoded.isascii():
        # JSON escapes the low controls only, and terminals obey the high ones too.
        for control in range(0x80, 0xA0):
            encoded = encoded.replace(chr(control).encode(), b"\\u%04x" % control)
    return encoded + b"\n"


def print_result(result: object, *, readable: bool, prose: str | None = None) -> None:
    """Print JSON, or if `readable` and on a terminal, a view of the result or of its `prose`."""
    if readable and is_terminal(STDOUT):
        from lifeloop.cli.readable import print_prose, print_view

        if prose:
            print_prose(getattr(result, prose))
        else:
            print_view(result)
    else:
        print_json(result)


def print_error(error: LifeloopError) -> None:
    print_json(error.envelope, STDERR)
    if is_terminal(STDERR):
        mistakes = error.envelope.get("mistakes", ())
        lines = [printable(f"Line {each['line']}: {each['message']}") for each in mistakes]
        print_bytes("\n".join([*lines, error.next_step, ""]).encode(), STDERR)


def print_field(result: object, path: str) -> None:
    """Text is printed bare, a list one item a line, null as nothing, and the rest as JSON."""
    value = _pick(result, path.split("."))
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str):
            lines = map(printable, item.split("\n")) if is_terminal(STDOUT) else [item]
            print_bytes("\n".join([*lines, ""]).encode())
        elif item is not None:
            print_json(item)


def _pick(value: Any, names: list[str]) -> Any:
    if isinstance(value, msgspec.Raw):
        value = msgspec.json.decode(value) if names else value
    if not names:
        return value
    name, *rest = names
    if isinstance(value, list | tuple):
        if not name.isdecimal():
            return [_pick(item, names) for item in value]
        return _pick(value[int(name)], rest) if int(name) < len(value) else None
    if isinstance(value, dict):
        return _pick(value.get(name), rest)
    return _pick(getattr(value, name), rest) if isinstance(value, Struct) else None


def print_one_line(words: list[str], result: Struct, outcome: str | None) -> None:
    """What a write says on a terminal: one line with its ids and its outcome, and any warnings."""
    fields = {name: value for name, value in asdict(result).items() if name not in _LEFT_OUT}
    if outcome:
        fields["status"] = outcome
    phrases = filter(None, (_phrase(name, value) for name, value in fields.items()))
    command = " ".join(words[-2:]).capitalize()
    print_bytes(printable(f"{command}: {', '.join(phrases) or 'done'}").encode() + b"\n")
    for warning in getattr(result, "warnings", ()):
        print_bytes(f"Warning: {printable(warning.message)}\n".encode(), STDERR)


def _phrase(name: str, value: Any) -> str:
    label = name.removesuffix("_epoch_s").replace("_", " ")
    if not value or isinstance(value, Struct):
        return ""
    if value is True:
        return label
    if name.endswith("_epoch_s"):
        return f"{label} {time.strftime('%Y-%m-%d %H:%M', time.localtime(value))}"
    if isinstance(value, dict):
        return ", ".join(f"{count} {kind}" for kind, count in value.items())
    if name == "answers":
        return ", ".join(f"answer {_phrase('note', each.note) or each.decision}" for each in value)
    if name == "kept_aside":
        return f"{label} in {' and '.join(value)}"
    if isinstance(value, list | tuple):
        return " ".join(value[:5]) if name.endswith("_ids") else f"{label}: {len(value)}"
    if name == "status" or name.endswith("_id"):
        return str(value)
    if name in ("body", "note", "plan_note", "text", "title"):
        text = " ".join(value.split())
        return f'"{text}"' if len(text) <= MAX_TEXT_CHARS else f'"{text[:MAX_TEXT_CHARS]}…"'
    return f"{label} {value}"
