"""Cuts a byte stream into frames, and wraps payloads to go the other way.

Invariant: the frames do not depend on how the stream was split, and no input holds more than
one frame's limit in memory.
"""

import re
from codecs import BOM_UTF8

from msgspec import Struct

__all__: list[str] = []  # All of this is for Lifeloop's own use.

# How much of each end of an unusable frame is kept, so that its id can be recovered.
END_BYTES = 4096
MAX_HEADER_LINE_BYTES = 8192

_HEADER_NAME = re.compile(rb"([A-Za-z][A-Za-z0-9-]{0,63})?(:?)")
# Unanchored at the front: after a wrong length, the next header follows leftovers on one line.
_CONTENT_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})\s*\Z", re.IGNORECASE)


class Oversized(Struct, frozen=True):
    head: bytes
    tail: bytes

    def __len__(self) -> int:
        return len(self.head) + len(self.tail)


class Malformed(Struct, frozen=True):
    reason: str
    head: bytes = b""

    def __len__(self) -> int:
        return len(self.head)


Frame = bytes | bytearray | Oversized | Malformed


class _Body:
    """One frame as it arrives. Past the limit, only its two ends are kept."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._data = bytearray()
        self._head: bytes | None = None

    def add(self, data: bytes) -> None:
        self._data += data
        if self._head is None and len(self._data) > self._max_bytes:
            self._head = bytes(self._data[: min(END_BYTES, self._max_bytes)])
        if self._head is not None:
            self._data = self._data[-END_BYTES:]

    def take(self, last: bytes = b"") -> bytes | bytearray | Oversized:
        if not self._data and len(last) <= self._max_bytes:
            return last
        self.add(last)
        data, head = self._data, self._head
        self._data, self._head = bytearray(), None
        return data if head is None else Oversized(head, bytes(data))


class LineFraming:
    """One JSON value a line. Blank lines are passed over."""

    def __init__(self, max_bytes: int) -> None:
        self._body = _Body(max_bytes)

    def feed(self, data: bytes) -> list[Frame]:
        frames: list[Frame] = []
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = self._body.take(end)
            if isinstance(line, Oversized) or (line and not line.isspace()):
                frames.append(line)
        if rest:
            self._body.add(rest)
        return frames

    def finish(self) -> list[Frame]:
        return self.feed(b"\n")

    def wrap(self, payload: bytes) -> tuple[bytes, bytes]:
        if not payload.isascii():
            # JSON allows these raw, but some clients split lines on them.
            for separator in "\x85\u2028\u2029":
                payload = payload.replace(separator.encode(), b"\\u%04x" % ord(separator))
        return payload, b"\n"


class HeaderFraming:
    """`Content-Length` frames, as in the Language Server Protocol."""

    def __init__(self, max_bytes: int) -> None:
        self._body = _Body(max_bytes)
        self._line = b""
        self._in_headers = False
        self._length: int | None = None
        self._remaining = 0
        self._lost = False

    def feed(self, data: bytes) -> list[Frame]:
        frames: list[Frame] = []
        position = 0
        while position < len(data):
            if self._remaining:
                piece = data[position : position + self._remaining]
                position += len(piece)
                self._remaining -= len(piece)
                if self._remaining:
                    self._body.add(piece)
                else:
                    frames.append(self._body.take(piece))
                continue
            end = data.find(b"\n", position) + 1 or len(data)
            self._line = (self._line + data[position:end])[-MAX_HEADER_LINE_BYTES:]
            position = end
            if self._line.endswith(b"\n"):
                line, self._line = self._line.strip(), b""
                frames += self._read_header(line) if line else self._end_headers()
        return frames

    def _read_header(self, line: bytes) -> list[Frame]:
        if found := _CONTENT_LENGTH.search(line):
            self._length, self._lost = int(found[1]), False
        elif line.startswith((b"{", b"[")) and not self._lost:
            return [Malformed("This connection needs a Content-Length header on each frame", line)]
        self._in_headers = True
        return []

    def _end_headers(self) -> list[Frame]:
        length, had_headers = self._length, self._in_headers
        self._length, self._in_headers = None, False
        if length is not None:
            self._remaining = length
            return [] if length else [b""]
        if not had_headers or self._lost:
            return []
        self._lost = True  # Complain once, then pass over everything up to the next length.
        return [Malformed("The headers hold no valid Content-Length")]

    def finish(self) -> list[Frame]:
        if not self._remaining:
            return []
        body = self._body.take()
        head = body.head if isinstance(body, Oversized) else bytes(body[:END_BYTES])
        return [Malformed("The input ended in the middle of a frame", head)]

    def wrap(self, payload: bytes) -> tuple[bytes, bytes]:
        return b"Content-Length: %d\r\n\r\n" % len(payload), payload


class DetectedFraming:
    """Whichever framing the first line uses: headers if it is a header, and otherwise lines."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._framing: LineFraming | HeaderFraming = LineFraming(max_bytes)
        self._undecided: bytes | None = b""

    def feed(self, data: bytes) -> list[Frame]:
        if self._undecided is not None:
            data = (self._undecided + data).lstrip()
            while data.startswith(BOM_UTF8):
                data = data.removeprefix(BOM_UTF8).lstrip()
            start = _HEADER_NAME.match(data)
            assert start  # Both groups are optional.
            if all(start.groups()):
                self._framing = HeaderFraming(self._max_bytes)
            elif BOM_UTF8.startswith(data) or start[1] == data:
                self._undecided = data
                return []
            self._undecided = None
        return self._framing.feed(data)

    def finish(self) -> list[Frame]:
        return self._framing.feed(self._undecided or b"") + self._framing.finish()

    def wrap(self, payload: bytes) -> tuple[bytes, bytes]:
        return self._framing.wrap(payload)
