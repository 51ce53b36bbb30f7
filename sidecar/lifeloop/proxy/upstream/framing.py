"""Reads a backend's answer by what it holds, whatever its Content-Type says.

It may be an event stream, one JSON value, or a value on each line. Sizes count after decompression.
"""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import cast

import httpx
import msgspec

from lifeloop.proxy.errors import bad_backend
from lifeloop.proxy.options import MAX_BODY_BYTES
from lifeloop.responses import Json, decode
from lifeloop_protocol.limits import KIB
from lifeloop_protocol.opaque import without_half_pairs

# Stands for the `[DONE]` with which some streams end.
DONE: Json = {"type": "[DONE]"}
_UNREADABLE = (msgspec.DecodeError, RecursionError)


class _InSlices(httpx.AsyncByteStream):
    """Stands in for a compressed body, and gives it in slices that inflate to 1 MiB at most."""

    def __init__(self, answer: httpx.Response) -> None:
        self._body = cast(httpx.AsyncByteStream, answer.stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            for start in range(0, len(chunk), KIB):
                yield chunk[start : start + KIB]

    async def aclose(self) -> None:
        await self._body.aclose()


def _chunks(answer: httpx.Response) -> aclosing[AsyncGenerator[bytes]]:
    if encoding := answer.headers.get("content-encoding", "").lower():
        if encoding in ("br", "zstd") or "," in encoding:  # These can inflate without a bound.
            raise bad_backend(f"was asked for no compression, and used {encoding}")
        answer.stream = _InSlices(answer)
    return aclosing(cast(AsyncGenerator[bytes], answer.aiter_bytes()))


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise bad_backend(f"sent over {MAX_BODY_BYTES} bytes in one piece")


async def read_whole(answer: httpx.Response) -> bytes:
    body = bytearray()
    async with _chunks(answer) as chunks:
        async for chunk in chunks:
            body += chunk
            check_size(len(body))
    return bytes(body)


async def read_objects(answer: httpx.Response) -> AsyncGenerator[Json]:
    """Each JSON object of an answer, as soon as it is whole."""
    parser = Parser()
    try:
        async with _chunks(answer) as chunks:
            async for chunk in chunks:
                for value in parser.feed(chunk):
                    yield value
    except httpx.TransportError:
        # The last object may be whole, although the connection broke before its line ended.
        with suppress(*_UNREADABLE):
            for value in parser.finish():
                yield value
        raise
    try:
        for value in parser.finish():
            yield value
    except _UNREADABLE:
        raise bad_backend("ended its answer in JSON that cannot be read") from None


class Parser:
    """Splits bytes into JSON objects. One that fills a line needs no blank line after it."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._follows_cr = False
        # Unknown until the first line that is not blank.
        self._is_event_stream: bool | None = None
        self._event_name = b""
        # The lines so far of an object that is spread over several.
        self._data = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Json]:
        if self._follows_cr:
            chunk = chunk.removeprefix(b"\n")
        self._follows_cr = chunk.endswith(b"\r")
        check_size(len(self._line) + len(self._data) + len(chunk))
        for line in chunk.splitlines(keepends=True):
            if not line.endswith((b"\n", b"\r")):
                self._line += line
            elif value := self._take_line(line):
                yield value

    def finish(self) -> Iterator[Json]:
        """What the last bytes held. Raises a decoding error if they end within an object."""
        if value := self._take_line(b"") or self._take_data():
            yield value

    def _take_line(self, line: bytes) -> Json | None:
        if self._line:
            line, self._line = bytes(self._line + line), bytearray()
        line = line.strip()
        if self._is_event_stream is None and (line := line.removeprefix(BOM_UTF8).lstrip()):
            self._is_event_stream = not line.startswith(b"{")
        if not self._is_event_stream:
            return self._add_data(line)
        field, _, value = line.partition(b":")
        if field == b"data":
            return self._add_data(value.lstrip())
        if field == b"event":
            self._event_name = value.strip()
        elif not line:
            try:
                return self._take_data()
            except _UNREADABLE:
                raise bad_backend("sent an event that cannot be read") from None
            finally:
                self._event_name = b""
        return None

    def _add_data(self, data: bytes) -> Json | None:
        is_first = not self._data
        if is_first and not data.startswith(b"{"):  # Other words only keep a stream alive.
            return DONE if data == b"[DONE]" else None
        self._data += data
        if is_first:
            try:
                return self._take_data()
            except _UNREADABLE:
                pass  # More lines of it may follow.
        return None

    def _take_data(self) -> Json | None:
        if not self._data:
            return None
        value: Json = decode(without_half_pairs(bytes(self._data)).decode(errors="replace"))
        self._data.clear()
        if self._event_name and "type" not in value:
            value["type"] = self._event_name.decode(errors="replace")
        return value
