"""The CLI's streams. They are unbuffered, so a failed write is seen where it happens."""

import msgspec

from lifeloop.system.streams import is_terminal, read_some, write_stream
from lifeloop_protocol.errors import LifeloopError, printable
from lifeloop_protocol.limits import MIB

STDIN, STDOUT, STDERR = 0, 1, 2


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
    encoded = msgspec.json.encode(value)
    if is_terminal(stream) and not encoded.isascii():
        # JSON escapes the low controls only, and terminals obey the high ones too.
        for control in range(0x80, 0xA0):
            encoded = encoded.replace(chr(control).encode(), b"\\u%04x" % control)
    print_bytes(encoded + b"\n", stream)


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
