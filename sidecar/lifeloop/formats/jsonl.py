"""A JSONL log as a stream of typed records, in bounded memory.

A line that is torn, too long or of another shape is passed over: logs are written while we read.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from lifeloop.storage.files import open_regular
from lifeloop_protocol.evidence import MAX_LOG_LINE_BYTES
from lifeloop_protocol.opaque import SURROGATE_ESCAPE

T = TypeVar("T")
_BLOCK_BYTES = 2**16
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

# JavaScript cuts strings between surrogates, and msgspec refuses the half that is left. Such a
# half travels as a noncharacter and its four digits, until `load` puts it back.
_MASK = rb"\ufdd0"


def _mask(escape: re.Match[bytes]) -> bytes:
    return _MASK + escape[1] if escape[1] else escape[0]


def load(raw: Raw) -> Any:
    """Part of a record, with numbers as JavaScript reads them. Absent is None."""
    with suppress(ValueError, RecursionError):
        text = re.sub(rb"\\ufdd0(?=[dD])", rb"\\u", bytes(raw)).decode(errors="replace")
        return json.loads(text, parse_int=float)
    return None


def read_records(path: str, kind: type[T]) -> Iterator[list[T]]:
    """The records, a block at a time: decoding line by line would take twice as long."""
    decoder = msgspec.json.Decoder(kind)
    for block in _blocks(path):
        try:
            records = decoder.decode_lines(block)
        except _UNREADABLE:
            records = []
            for line in block.splitlines():
                with suppress(*_UNREADABLE):
                    mended = SURROGATE_ESCAPE.sub(_mask, line) if b"\\ud" in line.lower() else line
                    records.append(decoder.decode(mended))
        yield records


def each_record(path: str, kind: type[T]) -> Iterator[T]:
    return chain.from_iterable(read_records(path, kind))


def first_record(path: str, kind: type[T]) -> T | None:
    return next(each_record(path, kind), None)


def _blocks(path: str) -> Iterator[bytes]:
    """Runs of whole lines. Of a line that is too long, only a torn start is given."""
    with open_regular(path) as file:
        block = file.read(_BLOCK_BYTES).removeprefix(BOM_UTF8)
        while block:
            rest = file.readline(MAX_LOG_LINE_BYTES)
            if len(rest) == MAX_LOG_LINE_BYTES:
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(_BLOCK_BYTES)
                rest = b""
            yield block + rest
            block = file.read(_BLOCK_BYTES)
