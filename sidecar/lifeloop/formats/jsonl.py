"""A JSONL log as a stream of typed records, in bounded memory.

Logs are written while we read them, so a line may be torn. One that is torn, too long or of
another shape yields no record, but a reader can ask to be told where such a line stood.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, TypeVar

import msgspec
from msgspec import Raw, Struct

from lifeloop.storage.files import open_regular
from lifeloop_protocol.evidence import MAX_LOG_LINE_BYTES
from lifeloop_protocol.opaque import SURROGATE_ESCAPE

T = TypeVar("T")
# How many lines at a log's start may be searched for a sign of whose log it is.
_OPENING_LINES = 100

_BLOCK_BYTES = 2**16
_NOTHING = re.compile(rb"\A(?!)")

# JavaScript cuts strings between surrogates, and msgspec refuses the half that is left. Such a
# half travels as a noncharacter and its four digits, until `load` puts it back.
_MASK = rb"\ufdd0"


class Gap(Struct, frozen=True):
    """Stands for a line that could not be read, and that may have mattered."""


def load(part: Raw | str) -> Any:
    """Part of a record, or JSON in a string, with numbers as JavaScript reads them; or None."""
    text = part if isinstance(part, str) else bytes(part).decode(errors="replace")
    with suppress(ValueError, RecursionError):
        return json.loads(re.sub(r"\\ufdd0(?=[dD])", r"\\u", text), parse_int=float)
    return None


def text_field(part: Raw, name: str) -> str:
    """The string that an object has under a name, or else an empty one."""
    value = load(part)
    return text if isinstance(value, dict) and isinstance(text := value.get(name), str) else ""


def records_and_gaps(
    path: str, kind: type[T], matters: re.Pattern[bytes], start: int = 0
) -> Iterator[T | Gap]:
    """The records from the first whole line at or after the offset `start`.

    A torn line is always a gap. One that is too long, or of another shape, is a gap only if
    `matters` is found in it.
    """
    return chain.from_iterable(_decoded_blocks(path, msgspec.json.Decoder(kind), matters, start))


def each_record(path: str, kind: type[T]) -> Iterator[T]:
    return (each for each in records_and_gaps(path, kind, _NOTHING) if not isinstance(each, Gap))


def opening_records(path: str, kind: type[T]) -> Iterator[T]:
    """The records among the first few lines."""
    lines = islice(records_and_gaps(path, kind, re.compile(b"")), _OPENING_LINES)
    return (each for each in lines if not isinstance(each, Gap))


def _decoded_blocks(
    path: str, decoder: "msgspec.json.Decoder[T]", matters: re.Pattern[bytes], start: int
) -> Iterator[Sequence[T | Gap]]:
    """A block of lines at a time, since decoding line by line would take twice as long."""
    with open_regular(path) as file:
        if start:
            file.seek(start - 1)
            _rest_of_line_holds(_NOTHING, file, b"")
        block = file.read(_BLOCK_BYTES).removeprefix(BOM_UTF8)
        while block:
            block += file.readline(MAX_LOG_LINE_BYTES)
            too_long = b""
            if len(block) >= MAX_LOG_LINE_BYTES and not block.endswith(b"\n"):
                block, _, too_long = block.rpartition(b"\n")
            try:
                yield decoder.decode_lines(block)
            except (ValueError, RecursionError):
                yield list(_line_by_line(block, decoder, matters))
            if too_long and _rest_of_line_holds(matters, file, too_long):
                yield [Gap()]
            block = file.read(_BLOCK_BYTES)


def _line_by_line(
    block: bytes, decoder: "msgspec.json.Decoder[T]", matters: re.Pattern[bytes]
) -> Iterator[T | Gap]:
    for line in filter(bytes.strip, block.splitlines()):
        mended = SURROGATE_ESCAPE.sub(_mask, line) if b"\\ud" in line.lower() else line
        try:
            yield decoder.decode(mended)
        except (msgspec.ValidationError, UnicodeError, RecursionError):
            if matters.search(line):
                yield Gap()
        except msgspec.DecodeError:
            yield Gap()


def _mask(escape: re.Match[bytes]) -> bytes:
    return _MASK + escape[1] if escape[1] else escape[0]


def _rest_of_line_holds(pattern: re.Pattern[bytes], file: BinaryIO, piece: bytes) -> bool:
    """Read to the end of the line that begins with `piece`, searching it on the way."""
    is_found = bool(pattern.search(piece))
    while not piece.endswith(b"\n") and (more := file.readline(_BLOCK_BYTES)):
        piece = piece[-64:] + more  # What we look for may straddle two pieces.
        is_found = is_found or bool(pattern.search(piece))
    return is_found
